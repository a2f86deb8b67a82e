"""Loops over iterables.

Ranges, arrays and lists of run-time length give rolled loops. Tuples, other lists and dicts hold
values of any type, so they are unrolled. A generator runs its own body, and each `yield` runs the
loop's.
"""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from refluent.capture import (
    calls,
    comprehensions,
    containers,
    functions,
    instances,
    lists,
    loops,
    operators,
    ranges,
)
from refluent.capture.context import capture
from refluent.capture.flow import Target
from refluent.capture.objects import (
    CONSUMED,
    Growing,
    Iterator,
    Mutable,
    Range,
    Recipe,
    Union,
    describe_type,
    is_a,
    new_cell,
    new_list,
)
from refluent.ops import integers
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.values import Array, Scalar, is_number

MAXIMUM_UNROLL = 4096

_ADAPTERS = ("zip", "strict zip", "enumerate", "reversed", "iter")

type Trip = Callable[[Any, Target], None]


class Sequenced(NamedTuple):
    """An iterable whose items can be had by position."""

    # Asked again before each unrolled trip, since a list may change while it is iterated.
    length: Callable[[], Any]
    item: Callable[[Any], Any]
    is_rolled: bool
    # Whether the length may change while a rolled loop runs.
    may_change: bool = False


def iterate(iterable: Any, trip: Trip, dead: Collection[Mutable] = ()) -> None:
    """Captures a loop. `trip` is given each item, and the target that `continue` jumps to."""
    flow = capture()
    iterable = flow.narrow(iterable)
    if isinstance(iterable, Union):
        flow.split(iterable, lambda option: iterate(option, trip, dead))
    elif is_a(iterable, Iterator):
        iterate(_take_recipe(iterable), trip, dead)
    elif union := _undecided_source(iterable):
        flow.split(union, lambda _: iterate(iterable, trip, dead))
    elif method := instances.special_method(iterable, "__iter__"):
        iterate(calls.call(method, []), trip, dead)
    elif sequence := _sequenced(iterable):
        _iterate_sequence(sequence, trip, dead)
    else:
        _drive(iterable, trip, dead)


def _undecided_source(value: Any) -> Union | None:
    """What `zip`, `enumerate` or the like draws on, if its type depends on the path taken."""
    value = capture().narrow(value)
    if isinstance(value, Recipe) and value.static in _ADAPTERS:
        return next(filter(None, map(_undecided_source, value.parts)), None)
    return value if isinstance(value, Union) else None


def _take_recipe(iterator: Mutable) -> Recipe:
    flow = capture()
    recipe = flow.read(iterator)
    if not isinstance(recipe, Recipe):
        raise Unsupported("an iterator is used more than once", "Make a list of it first.")
    flow.write(iterator, CONSUMED)
    if recipe.static in ("zip", "strict zip", "enumerate", "iter"):
        return Recipe(
            recipe.static, tuple(_take_recipe(p) if is_a(p, Iterator) else p for p in recipe.parts)
        )
    return recipe


def _iterate_sequence(sequence: Sequenced, trip: Trip, dead: Collection[Mutable]) -> None:
    flow = capture()
    if sequence.is_rolled and sequence.may_change:
        _iterate_changing(sequence, trip, dead)
        return
    if sequence.is_rolled:
        count = sequence.length()
        origin = integers.origin_of(int, count)
        can_unroll = origin is not None and (origin.value or 0) <= MAXIMUM_UNROLL
        if integers.bounds_of(count)[1] <= 0 or loops.roll(
            lambda target, number: trip(sequence.item(number), target),
            count,
            dead,
            can_unroll=can_unroll,
        ):
            return
        trips = flow.concrete(count, "the length of this loop")
        sequence = sequence._replace(length=lambda: trips)

    def unrolled(done: Target) -> None:
        for number in range(MAXIMUM_UNROLL + 1):
            is_over = integers.compare("ge", number, sequence.length())
            flow.branch(is_over, lambda: flow.jump(done), lambda: None)
            with flow.visiting(number):
                flow.scope(lambda target: trip(sequence.item(number), target), dead)  # noqa: B023
        raise Unsupported(f"this loop would have to be unrolled more than {MAXIMUM_UNROLL} times")

    flow.scope(unrolled, dead)


def _iterate_changing(sequence: Sequenced, trip: Trip, dead: Collection[Mutable]) -> None:
    flow, position = capture(), new_cell(0)

    def run(done: Target) -> None:
        def step(target: Target, _: Any) -> None:
            number = flow.read(position)
            flow.branch(
                integers.compare("ge", number, sequence.length()),
                lambda: flow.jump(done),
                lambda: None,
            )
            flow.write(position, integers.wrapping("add", number, 1))
            trip(sequence.item(number), target)

        loops.roll(step, None, dead, can_unroll=False)

    flow.scope(run, {*dead, position})


def _sequenced(value: Any) -> Sequenced | None:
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
        "Make a list or an array of it first.",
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
    if kind not in _ADAPTERS:
        return None
    found = [_sequenced(capture().narrow(part)) for part in (parts if "zip" in kind else parts[:1])]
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


def _drive(recipe: Recipe, trip: Trip, dead: Collection[Mutable]) -> None:
    """Runs an iterator that decides for itself when its items come."""
    flow, kind, parts = capture(), recipe.static, recipe.parts
    consumer = flow.frame, flow.handler, flow.location

    def on_item(item: Any) -> None:
        producer = flow.frame, flow.handler, flow.location
        with flow.visiting(flow.location):
            flow.frame, flow.handler, flow.location = consumer
            try:
                flow.scope(lambda target: trip(item, target), dead)
            finally:
                flow.frame, flow.handler = producer[:2]
        flow.location = producer[2]

    if kind == "generator":
        functions.run_body(functions.open_function(parts[0]), parts[1].as_dict(), on_item)
    elif kind == "comprehension":
        comprehensions.run(parts[0], parts[1], on_item)
    elif kind == "iter":
        iterate(parts[0], trip, dead)
    elif kind == "enumerate":
        counter = new_cell(parts[1])

        def numbered(item: Any, target: Target) -> None:
            number = flow.read(counter)
            flow.write(counter, operators.apply(operator.add, number, 1))
            trip((number, item), target)

        iterate(parts[0], numbered, dead)
    else:
        raise Unsupported(
            f"`{kind}` of a generator is not compiled", "Make a list of the generator first."
        )


def to_list(iterable: Any) -> Mutable:
    result = new_list()
    iterate(iterable, lambda item, _: lists.append(result, item))
    return result


def collect(iterable: Any) -> tuple[Any, ...]:
    """All the items, whose number must be known when compiling."""
    flow = capture()
    iterable = flow.narrow(iterable)
    if isinstance(iterable, tuple):
        return iterable
    if is_a(iterable, list):
        return containers.static_items(iterable)
    if isinstance(iterable, Range | Array) and (sequence := _sequenced(iterable)):
        count = flow.concrete(sequence.length(), "the number of items")
        if count <= MAXIMUM_UNROLL:
            return tuple(map(sequence.item, range(count)))
    flow.needs_static_lists += 1
    try:
        return containers.static_items(to_list(iterable))
    finally:
        flow.needs_static_lists -= 1


def unpack(value: Any, count: int) -> tuple[Any, ...]:
    def exactly(option: Any) -> tuple[Any, ...]:
        is_sized = isinstance(option, Array) or is_a(option, list)
        sequence = _sequenced(option if is_sized else collect(option))
        assert sequence
        length = sequence.length()
        capture().require(
            integers.compare("eq", length, count), ValueError, _unpack_problem, count, length
        )
        return tuple(map(sequence.item, range(count)))

    items: tuple[Any, ...] = capture().split(value, exactly)
    return items


def _unpack_problem(expected: int, length: int) -> str:
    if length > expected:
        return f"too many values to unpack (expected {expected})"
    return f"not enough values to unpack (expected {expected}, got {length})"
