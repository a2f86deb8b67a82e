"""Iterables whose items can be had by position."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from refluent.capture import (
    containers,
    instances,
    lists,
    operators,
    ranges,
)
from refluent.capture.context import capture
from refluent.capture.objects import (
    Growing,
    Mutable,
    Range,
    Recipe,
    describe_type,
    is_a,
)
from refluent.ops import integers
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.sizes import MAXIMUM_SIZE
from refluent.ops.values import Array, Scalar, is_number

ADAPTERS = ("zip", "strict zip", "enumerate", "reversed", "iter")

NOT_ITERATED = "Make a list or an array of it first."


class Sequenced(NamedTuple):
    # Asked again before each unrolled trip, since a list may change while it is iterated.
    length: Callable[[], Any]
    item: Callable[[Any], Any]
    is_rolled: bool
    # Whether the length may change while a rolled loop runs.
    may_change: bool = False


def sequenced(value: Any) -> Sequenced | None:
    flow = capture()
    if isinstance(value, Range):
        count = ranges.length(value)
        return Sequenced(lambda: count, lambda i: ranges.item(value, i), is_rolled=True)
    if isinstance(value, Array) and value.ndim:
        return Sequenced(
            lambda: value.shape[0], lambda i: containers.get_item(value, i), is_rolled=True
        )
    if isinstance(value, enum.EnumType):
        value = tuple(value)
    if isinstance(value, tuple | str | bytes | frozenset):
        items = tuple(value)
        return Sequenced(lambda: len(items), items.__getitem__, is_rolled=False)
    if is_a(value, list):
        is_rolled = isinstance(flow.read(value), Growing)
        return Sequenced(
            lambda: containers.length(value),
            lambda i: lists.item_at(value, i),
            is_rolled,
            is_rolled,
        )
    if is_a(value, dict):
        return _dict_view("keys", value)
    if isinstance(value, Recipe):
        return _combined(value)
    if value is None or is_number(value) or isinstance(value, Array):
        raise Throw(TypeError(f"'{describe_type(value)}' object is not iterable"))
    if instances.special_method(value, "__iter__"):
        return None
    raise Unsupported(
        f"a loop over a `{describe_type(value)}` is not compiled",
        NOT_ITERATED,
    )


def _dict_view(kind: str, mapping: Mutable) -> Sequenced:
    keys = list(containers.static_entries(mapping))

    def length() -> int:
        if list(containers.static_entries(mapping)) != keys:
            raise Unsupported("a dict's keys change while it is iterated")
        return len(keys)

    def item(position: int) -> Any:
        key = keys[position]
        value = containers.static_entries(mapping)[key]
        return {"keys": key, "values": value, "items": (key, value)}[kind]

    return Sequenced(length, item, is_rolled=False)


def _combined(recipe: Recipe) -> Sequenced | None:
    kind, parts = recipe.static, recipe.parts
    if kind in ("keys", "values", "items"):
        return _dict_view(kind, parts[0])
    if kind == "rest" and (whole := sequenced(parts[0])):
        taken = integers.within(parts[1], 0, MAXIMUM_SIZE)
        return whole._replace(
            length=lambda: integers.maximum(integers.wrapping("sub", whole.length(), taken), 0),
            item=lambda i: whole.item(integers.wrapping("add", i, taken)),
        )
    if kind not in ADAPTERS:
        return None
    found = [sequenced(capture().narrow(part)) for part in (parts if "zip" in kind else parts[:1])]
    inner = [sequence for sequence in found if sequence]
    if len(inner) < len(found):
        return None
    if "zip" in kind:
        return _zipped(inner, is_strict=kind != "zip")
    (only,) = inner
    if kind == "enumerate":
        return only._replace(
            item=lambda i: (operators.apply(operator.add, parts[1], i), only.item(i))
        )
    if kind == "reversed":
        count = only.length()
        last = integers.wrapping("sub", count, 1)
        if not only.is_rolled and isinstance(count, Scalar):
            raise Unsupported("a list whose length depends on the path taken is reversed")

        def item(i: Any) -> Any:
            return only.item(integers.within(integers.wrapping("sub", last, i), 0))

        return Sequenced(lambda: count, item, only.is_rolled)
    return only


def _zipped(inner: Sequence[Sequenced], *, is_strict: bool) -> Sequenced:
    def length() -> Any:
        return functools.reduce(integers.minimum, [s.length() for s in inner] or [0])

    for other in inner[1:] if is_strict else ():
        # Python would raise only after the common part, so a mismatch is left to Python.
        is_equal = integers.compare("eq", other.length(), inner[0].length())
        capture().assume(is_equal, "zip() arguments have different lengths", ValueError)
    is_rolled, may_change = all(s.is_rolled for s in inner), any(s.may_change for s in inner)
    return Sequenced(length, lambda i: tuple(s.item(i) for s in inner), is_rolled, may_change)
