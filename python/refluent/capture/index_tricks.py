"""NumPy's ways of making and walking over indices: `ndindex`, `.flat`, `r_`, `mgrid` and others.

The functions under `@interpreted` or `@captured` are captured, as if the user had written them.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from refluent.capture import iteration
from refluent.capture.context import capture
from refluent.capture.objects import Opaque
from refluent.capture.registration import captured
from refluent.ops.builder import Unsupported
from refluent.ops.registry import interpreted


@captured(np.ndindex)
def _ndindex(*shape: Any) -> Any:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    return iteration.nested(tuple(range(size) for size in sizes))


@captured(np.ndenumerate)
def _ndenumerate(arr: Any) -> Iterable[Any]:
    array = np.asarray(arr)
    return ((index, array[index]) for index in np.ndindex(array.shape))


@interpreted
def flat(array: Any) -> Iterable[Any]:
    for index in np.ndindex(array.shape):
        yield array[index]


def _refuse() -> None:
    raise Unsupported(
        "this form of index for `np.r_`, `np.c_`, `np.mgrid` or `np.ogrid` is not compiled",
        "Use `np.concatenate`, `np.arange`, `np.linspace` or `np.meshgrid`.",
    )


@interpreted
def _integer_range(span: Any) -> Any:
    limits = (span.start or 0, span.stop, 1 if span.step is None else span.step)
    for limit in limits:
        if type(limit) is not int:
            _refuse()
    return np.arange(*limits)


@interpreted
def _pieces(index: Any) -> Any:
    """The parts of an index as arrays of their common dtype, to which Python numbers are weak."""
    parts = []
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, str):
            _refuse()
        is_number = isinstance(part, (int, float, complex))
        parts.append(
            _integer_range(part)
            if isinstance(part, slice)
            else part
            if is_number
            else np.asarray(part)
        )
    dtype = np.result_type(*parts)
    return [np.atleast_1d(np.asarray(part, dtype)) for part in parts]


@interpreted
def _rows(index: Any) -> Any:
    return np.concatenate(_pieces(index))


@interpreted
def _columns(index: Any) -> Any:
    return np.concatenate([p[:, None] if p.ndim == 1 else p for p in _pieces(index)], axis=-1)


@interpreted
def _open_grid(index: Any) -> Any:
    if isinstance(index, slice):
        return _integer_range(index)
    return np.meshgrid(*[_integer_range(span) for span in index], indexing="ij", sparse=True)


@interpreted
def _dense_grid(index: Any) -> Any:
    if isinstance(index, slice):
        return _integer_range(index)
    return np.stack(np.meshgrid(*[_integer_range(span) for span in index], indexing="ij"))


_SUBSCRIPTED: dict[int, Any] = {
    id(np.r_): _rows,
    id(np.c_): _columns,
    id(np.ogrid): _open_grid,
    id(np.mgrid): _dense_grid,
    id(np.s_): lambda index: index,
}


def subscripted(owner: Any) -> Any:
    """What `owner[index]` calls, if the owner is one of NumPy's index objects. Otherwise None."""
    if not isinstance(owner, Opaque) or id(owner.source.value) not in _SUBSCRIPTED:
        return None
    return _SUBSCRIPTED[id(capture().outside.pin(owner.source))]
