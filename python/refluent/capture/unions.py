"""Turns captured arguments into the plain ones that the library takes, one type at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from refluent.capture import containers, forms
from refluent.capture.context import capture
from refluent.capture.objects import (
    Growing,
    Mutable,
    Opaque,
    Range,
    Symbolic,
    Union,
    describe_type,
    is_a,
    new_list,
    rebuild_tuple,
)
from refluent.ops.builder import Unsupported
from refluent.ops.operands import var_of
from refluent.ops.values import FLOAT, INT, Array, Scalar, dtype_of, is_number, is_python_number

MAXIMUM_COMBINATIONS = 256

_SHOWS_PYTHON_TYPE = {np.isscalar, np.result_type}


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Union):
        value = tuple(value.options.values())
    elif is_a(value, list):
        value = capture().read(value)
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def simplify(function: Any, values: Sequence[Any]) -> Sequence[Any]:
    """Drops the difference between a Python number and its NumPy twin where it cannot matter.

    That is so if NumPy does the work whichever it is, and nothing narrower is there to be widened.
    """
    flow = capture()
    values = [flow.narrow(value) for value in values]
    is_numpy = isinstance(function, np.ufunc | type(np.sum)) or function in (np.array, np.asarray)
    if (
        not any(isinstance(v, Union) or is_a(v, list) for v in values)
        or function in _SHOWS_PYTHON_TYPE
    ):
        return values
    is_operator = getattr(function, "__module__", None) == "_operator"
    if not is_numpy and not (is_operator and any(isinstance(value, Array) for value in values)):
        return values
    leaves = list(_leaves(values))
    strong = [
        x for x in leaves if isinstance(x, Array) or (is_number(x) and not is_python_number(x))
    ]
    if any(dtype_of(x) not in (INT, FLOAT) for x in strong) or any(
        isinstance(x, type | np.dtype) for x in leaves
    ):
        return values
    return [_as_numpy(value) for value in values]


def _as_numpy(value: Any) -> Any:
    flow = capture()
    if is_a(value, list) and isinstance(items := flow.read(value), tuple):
        is_mixed = any(isinstance(item, Union) or is_a(item, list) for item in items)
        return new_list(map(_as_numpy, containers.static_items(value))) if is_mixed else value
    if not isinstance(value, Union):
        return value
    options = value.options
    if not all(map(is_number, options.values())) or len(set(map(dtype_of, options.values()))) > 1:
        return value
    (_, first), *others = options.items()
    var = var_of(first)
    for tag, option in others:
        if (other := var_of(option)) is not var:
            var = flow.pure("rf.select", [forms.has_tag(value.tag, tag), other, var], var.type)
    return Scalar(var, dtype_of(first))


def resolve(
    values: tuple[Any, ...], use: Callable[[tuple[Any, ...]], Any], on_growing: Callable[[], Any]
) -> Any:
    """Calls `use` with real lists and ranges and no unions, under each combination of tags.

    Where a list's length is known only at run time, calls `on_growing` instead.
    """
    flow, remaining = capture(), MAXIMUM_COMBINATIONS

    def attempt() -> Any:
        nonlocal remaining
        try:
            real = _plain(values)
        except _UndecidedError as undecided:
            union = undecided.union
        else:
            return use(real)
        if union is None:
            return on_growing()
        remaining -= 1
        if remaining < 0:
            raise Unsupported(
                "too many of this call's arguments have a type that depends on the path taken",
                "Give each variable one type, for instance by starting a sum at `np.float64(0)`.",
            )
        return flow.split(union, lambda _: attempt())

    return attempt()


class _UndecidedError(Exception):
    def __init__(self, union: Union | None) -> None:
        self.union = union


def _plain(value: Any) -> Any:
    flow = capture()
    value = flow.narrow(value)
    if isinstance(value, tuple):
        return rebuild_tuple(type(value), [_plain(item) for item in value])
    if isinstance(value, slice):
        return slice(*_plain((value.start, value.stop, value.step)))
    if not isinstance(value, Symbolic):
        return value
    if isinstance(value, Union):
        raise _UndecidedError(value)
    if isinstance(value, Mutable) and is_a(value, list):
        contents = flow.read(value)
        if isinstance(contents, Union | Growing):
            raise _UndecidedError(contents if isinstance(contents, Union) else None)
        return [_plain(item) for item in containers.static_items(value)]
    if isinstance(value, Range):
        return range(*(flow.concrete(part, "this range") for part in value.parts))
    if isinstance(value, Opaque) and isinstance(array := value.source.value, np.ndarray):
        raise Unsupported(
            f"`{value.source.name}` is an unsupported {type(array).__name__} of {array.dtype}",
            "Use a plain, aligned array of bools or numbers in native byte order.",
        )
    raise Unsupported(f"a `{describe_type(value)}` cannot be an argument of this operation")
