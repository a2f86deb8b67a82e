"""The parts of `itertools`, `functools`, `copy` and `dataclasses` that captured code may call."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any

from refluent.capture import attributes, calls, containers, iteration, lists
from refluent.capture.builtin_functions import NOTHING, is_nothing
from refluent.capture.context import capture
from refluent.capture.objects import (
    Mutable,
    class_of,
    describe_type,
    is_a,
    is_constant,
    new_dict,
    new_iterator,
    new_list,
)
from refluent.capture.registration import builtin, captured
from refluent.ops import memory
from refluent.ops.builder import Unsupported
from refluent.ops.values import Array, Scalar, is_tensor


@captured(functools.reduce)
def _reduce(function: Any, iterable: Any, total: Any = NOTHING, /) -> Any:
    for item in iterable:
        total = item if is_nothing(total) else function(total, item)
    if is_nothing(total):
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


@captured(functools.wraps)
def _wraps(wrapped: Any) -> Any:
    # It copies only attributes of functions, which captured code cannot read.
    return lambda wrapper: wrapper


@captured(itertools.count)
def _count(start: Any = 0, step: Any = 1) -> Iterable[Any]:
    while True:
        yield start
        start = start + step


@captured(itertools.chain)
def _chain(*iterables: Any) -> Iterable[Any]:
    for iterable in iterables:
        yield from iterable


@captured(itertools.repeat)
def _repeat(item: Any, times: Any = None) -> Iterable[Any]:
    for _ in itertools.count() if times is None else range(times):
        yield item


@captured(itertools.pairwise)
def _pairwise(iterable: Any, /) -> Iterable[Any]:
    previous = NOTHING
    for item in iterable:
        if not is_nothing(previous):
            yield previous, item
        previous = item


@captured(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = operator.add) -> Iterable[Any]:
    total = NOTHING
    for item in iterable:
        total = item if is_nothing(total) else func(total, item)
        yield total


@captured(itertools.islice)
def _first_items(iterable: Any, stop: int, /) -> Iterable[Any]:
    if stop < 0:
        raise ValueError("Stop argument for islice() must be None or a non-negative integer")
    return (item for _, item in zip(range(stop), iterable))  # noqa: B905


@captured(itertools.product)
def _product(*iterables: Any, repeat: int = 1) -> Any:
    pools = tuple(each if isinstance(each, range) else tuple(each) for each in iterables)
    return iteration.nested(pools * repeat)


def _arrangements(function: Any, iterable: Any, r: Any = None) -> Mutable:
    chosen = function(iteration.collect(iterable), capture().concrete(r, "the number to choose"))
    items = tuple(itertools.islice(chosen, iteration.MAXIMUM_UNROLL + 1))
    return new_iterator("iter", items)


for _function in (itertools.combinations, itertools.permutations):
    builtin(_function)(functools.partial(_arrangements, _function))


@builtin(dataclasses.replace)
def _replace(instance: Any, /, **changes: Any) -> Any:
    def rebuilt(old: Any) -> Any:
        cls: Any = class_of(old)
        names = [field.name for field in dataclasses.fields(cls) if field.init]
        kept = {name: attributes.get_attribute(old, name) for name in names if name not in changes}
        return calls.call(cls, [], kept | changes)

    return capture().split(instance, rebuilt)


@builtin(copy.copy)
def _copy(value: Any, /) -> Any:
    def copied(option: Any) -> Any:
        if is_a(option, list):
            return lists.copy(option)
        if is_a(option, dict):
            return containers.with_entries(option, new_dict)
        return option if isinstance(option, tuple) else _copy_leaf(option)

    return capture().split(value, copied)


@builtin(copy.deepcopy)
def _deep_copy(value: Any, /) -> Any:
    seen: list[Any] = []

    def copied(option: Any) -> Any:
        if isinstance(option, Mutable | Array):
            is_ambiguous = isinstance(option, Array) and not capture().outside.is_input(option)
            if any(old is option or (is_ambiguous and _is_alike(old, option)) for old in seen):
                raise Unsupported("`deepcopy` of something that may hold one object twice")
            capture().outside.compares_identity = True
            seen.append(option)
        if type(option) is tuple:
            return tuple(map(copied, option))
        if is_a(option, list):
            return new_list(map(copied, containers.static_items(option)))
        if is_a(option, dict):
            return new_dict({k: copied(v) for k, v in containers.static_entries(option).items()})
        return _copy_leaf(capture().narrow(option))

    return copied(value)


def _is_alike(old: Any, array: Any) -> bool:
    return isinstance(old, Array) and old.var.type == array.var.type


def _copy_leaf(value: Any) -> Any:
    if is_tensor(value):
        raise Unsupported("the `copy` module is not compiled for tensors", "Use `.copy()`.")
    if isinstance(value, Array):
        return memory.stored(memory.copy(value))
    if isinstance(value, Scalar) or is_constant(value):
        return value
    raise Unsupported(f"copying a `{describe_type(value)}` is not compiled")
