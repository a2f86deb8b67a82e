"""Items of lists, tuples, dicts and arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from refluent.capture import (
    calls,
    functions,
    growing,
    index_tricks,
    instances,
    iteration,
    lists,
    operators,
    ranges,
    text,
)
from refluent.capture.context import capture
from refluent.capture.flow import Target
from refluent.capture.loops import Counter
from refluent.capture.objects import (
    UNREAD,
    Entries,
    External,
    Growing,
    Mutable,
    Range,
    Recipe,
    Symbolic,
    Union,
    describe_type,
    is_a,
    is_constant,
    new_dict,
    new_list,
)
from refluent.ops import integers, registry
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.values import Array, Numeric, Scalar, is_number, is_python_number, is_tensor
from refluent.tensor.size import Size

type Items = tuple[Any, ...] | Growing


def with_items(target: Mutable, use: Callable[[Items], Any]) -> Any:
    """Calls `use` with a list's items, once for each length that it may have."""
    flow = capture()

    def expand(items: Items) -> Any:
        if isinstance(items, Growing):
            return use(growing.complete(items))
        if items and items[0] is UNREAD:
            assert isinstance(target, External)
            assert target.source
            items = (*flow.outside.items(target.source), *items[1:])
        return use(items)

    return flow.split(flow.read(target), expand)


def with_entries(target: Mutable, use: Callable[[dict[Any, Any]], Any]) -> Any:
    """Calls `use` with a copy of a dict's entries, once for each set of keys that it may have."""
    return capture().split(capture().read(target), lambda entries: use(entries.as_dict()))


def static_items(target: Mutable) -> tuple[Any, ...]:
    items = None if isinstance(capture().read(target), Union) else with_items(target, lambda x: x)
    if not isinstance(items, tuple):
        raise Unsupported(
            "this list's length must be known when compiling, but it depends on run-time data",
            "Loop over the list, or make an array of it.",
        )
    return items


def static_entries(value: Any) -> dict[Any, Any]:
    value = capture().narrow(value)
    entries = capture().read(value) if is_a(value, dict) else None
    if not isinstance(entries, Entries):
        raise Unsupported("this must be a dict whose keys are known when compiling")
    return entries.as_dict()


def as_key(value: Any) -> Any:
    value = capture().narrow(value)
    if isinstance(value, tuple):
        return tuple(map(as_key, value))
    key = capture().concrete(value, "a dict's key")
    if not is_constant(key):
        raise Unsupported(
            f"a dict's key must be known when compiling, and this `{describe_type(key)}` is not"
        )
    return key


def length(value: Any) -> Any:
    value = capture().narrow(value)
    if isinstance(value, Union):
        return capture().split(value, length)
    if method := instances.special_method(value, "__len__"):
        return calls.call(method, [])
    if isinstance(value, Array) and value.ndim:
        return value.shape[0]
    if is_a(value, list):
        return with_items(value, count_of)
    if is_a(value, dict):
        return with_entries(value, len)
    if isinstance(value, Recipe):
        return length(value.parts[0])
    if isinstance(value, Range):
        return ranges.length(value)
    if isinstance(value, Numeric):
        raise Throw(TypeError(f"object of type '{describe_type(value)}' has no len()"))
    if isinstance(value, Symbolic):
        raise Unsupported(f"the length of a `{describe_type(value)}` is not known to compiled code")
    return text.evaluate_constant(len, [value], {})


def count_of(items: Items) -> Any:
    return growing.length(items) if isinstance(items, Growing) else len(items)


def _is_worth_fixing(index: Scalar, count: int) -> bool:
    causes = index.origin.causes if index.origin else ()
    if not index.origin or any(isinstance(c, Counter) and not c.can_unroll for c in causes):
        return False
    # In `buffers[step % 2]`, a branch for each item is less code than a copy for each step.
    low, high = integers.bounds_of(index)
    cycles = -count <= low and high < count
    return not cycles or all(isinstance(c, Counter) and c.most_trips <= count for c in causes)


def position_in(index: Any, count: Any, problem: str) -> Any:
    """An index as a position that is checked, and constant if unrolling or a guard makes it so."""
    flow = capture()
    index = operators.apply(operator.index, index)
    if isinstance(index, Scalar) and isinstance(count, int) and _is_worth_fixing(index, count):
        index = flow.concrete(index, "this index")
    from_end = integers.wrapping("add", index, count)
    position = integers.choose(integers.compare("lt", index, 0), from_end, index)
    inside = integers.compare("ge", position, 0), integers.compare("lt", position, count)
    flow.require(integers.logical("and_", *inside), IndexError, problem)
    return integers.within(position, 0)


def for_position(position: Any, count: int, use: Callable[[int], Any]) -> Any:
    """`use(position)`, captured for each value that a checked position may have."""
    if not isinstance(position, Scalar):
        return use(position)

    def search(low: int, high: int) -> Any:
        if high - low <= 1:
            return use(low)
        middle = (low + high) // 2
        is_below = integers.compare("lt", position, middle)
        return capture().branch(is_below, lambda: search(low, middle), lambda: search(middle, high))

    return search(0, count) if count else capture().unreachable()


def constant_slice(index: slice) -> slice:
    parts = (index.start, index.stop, index.step)
    indices = [None if part is None else operators.apply(operator.index, part) for part in parts]
    return slice(*(capture().concrete(part, "a slice of a list or a tuple") for part in indices))


def item_of(items: Items, position: Any) -> Any:
    if isinstance(items, Growing):
        return growing.item_at(items, position)
    return for_position(position, len(items), items.__getitem__)


def _index_items(items: Items, index: Any, kind: str) -> Any:
    if not isinstance(index, slice):
        return item_of(items, position_in(index, count_of(items), f"{kind} index out of range"))
    if isinstance(items, Growing):
        return functions.enter(
            _slice_growing, [Mutable(list, items), index.start, index.stop, index.step], {}
        )
    selected = text.evaluate_constant(operator.getitem, [items, constant_slice(index)], {})
    return new_list(selected) if kind == "list" else selected


def _slice_growing(items: list[Any], start: Any, stop: Any, step: Any) -> list[Any]:
    return [items[position] for position in np.arange(len(items))[start:stop:step]]


def _is_numpy(value: Any) -> bool:
    return isinstance(value, Numeric | np.generic) and not is_python_number(value)


def get_item(owner: Any, index: Any) -> Any:
    flow = capture()
    owner, index = flow.narrow(owner), flow.narrow(index)
    if isinstance(owner, Union):
        return flow.split(owner, lambda option: get_item(option, index))
    if _is_numpy(owner) and not is_tensor(owner):
        return calls.call_library(
            registry.implementation(operator.getitem), [owner, index], {}, operator.getitem
        )
    if method := instances.special_method(owner, "__getitem__"):
        return calls.call(method, [index])
    if trick := index_tricks.subscripted(owner):
        return trick(index)
    if isinstance(owner, tuple):
        return _index_items(owner, index, "tuple")
    if is_a(owner, Size) and isinstance(index, slice):
        return calls.call(Size, [_index_items(static_items(owner), index, "list")])
    if is_a(owner, list):
        return with_items(owner, lambda items: _index_items(items, index, "list"))
    if is_a(owner, dict):
        return _look_up(owner, index, lambda: flow.throw(text.deferred(KeyError, KeyError, index)))
    if isinstance(owner, Range) and not isinstance(index, slice):
        return ranges.item(
            owner, position_in(index, ranges.length(owner), "range object index out of range")
        )
    if isinstance(owner, str | bytes):
        index = constant_slice(index) if isinstance(index, slice) else as_key(index)
        return text.evaluate_constant(operator.getitem, [owner, index], {})
    raise _no_items(owner, "is not subscriptable")


def _no_items(owner: Any, problem: str) -> Exception:
    if owner is None or is_number(owner):
        return Throw(TypeError(f"'{describe_type(owner)}' object {problem}"))
    return Unsupported(f"this use of the items of a `{describe_type(owner)}` is not compiled")


def is_view_of(owner: Any, index: Any, item: Any) -> bool:
    """Whether `item`, which `owner[index]` gave, is those very elements and not a copy."""
    parts = index if isinstance(index, tuple) else (index,)
    is_basic = all(
        part is None or part is ... or isinstance(part, slice) or _is_integer(part)
        for part in parts
    )
    return isinstance(owner, Array) and isinstance(item, Array) and is_basic


def _is_integer(value: Any) -> bool:
    return type(value) is int or (
        isinstance(value, Scalar | np.generic) and value.dtype.kind in "iu"
    )


def set_item(owner: Any, index: Any, value: Any) -> None:
    flow = capture()
    owner, index = flow.narrow(owner), flow.narrow(index)
    if isinstance(owner, Union):
        flow.split(owner, lambda option: set_item(option, index, value))
    elif isinstance(owner, Array) and not is_tensor(owner):
        calls.call_library(
            registry.implementation(operator.setitem), [owner, index, value], {}, operator.setitem
        )
    elif method := instances.special_method(owner, "__setitem__"):
        calls.call(method, [index, value])
    elif is_a(owner, list):
        lists.set_item(owner, index, value)
    elif is_a(owner, dict):
        flow.split(index, lambda key: update_entries(owner, {as_key(key): value}))
    elif isinstance(owner, tuple):
        raise Throw(TypeError("'tuple' object does not support item assignment"))
    else:
        raise _no_items(owner, "does not support item assignment")


def update_entries(target: Mutable, new: dict[Any, Any]) -> None:
    with_entries(target, lambda old: capture().write(target, Entries.of(old | new)))


def edit_entries(target: Mutable, edit: Callable[[dict[Any, Any]], Any]) -> Any:
    """Applies a method of `dict` that does not look at the values."""

    def run(entries: dict[Any, Any]) -> Any:
        result = text.evaluate_constant(edit, [entries], {})
        capture().write(target, Entries.of(entries))
        return result

    return with_entries(target, run)


def delete_item(owner: Any, index: Any) -> None:
    if method := instances.special_method(owner, "__delitem__"):
        calls.call(method, [index])
    elif is_a(owner, dict):
        key = as_key(index)
        edit_entries(owner, lambda entries: entries.pop(key))
    elif is_a(owner, list) and isinstance(index, slice):
        span = constant_slice(index)
        lists.edit(owner, lambda items: items.__delitem__(span))
    elif is_a(owner, list):
        lists.pop(owner, index)
    else:
        raise _no_items(owner, "does not support item deletion")


def contains(container: Any, item: Any) -> Any:
    flow = capture()
    container, item = flow.narrow(container), flow.narrow(item)
    if isinstance(container, Union):
        return flow.split(container, lambda option: contains(option, item))
    if method := instances.special_method(container, "__contains__"):
        return operators.truth(calls.call(method, [item]))
    if is_constant((container, item)):
        return text.evaluate_constant(operator.contains, [container, item], {})
    if isinstance(container, Array):
        return operators.truth(calls.call(np.any, [operators.apply(operator.eq, container, item)]))
    if is_a(container, dict):
        return with_entries(container, lambda entries: contains(tuple(entries), item))
    if isinstance(container, str | bytes):
        raise Unsupported("searching text for a run-time value is not compiled")
    return functions.enter(_search, [container, item], {})


def _search(container: Any, item: Any) -> bool:
    for candidate in container:  # noqa: SIM110
        if operators.same_or_equal(candidate, item):
            return True
    return False


def string_method(method: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if method.__name__ == "join" and len(args) == 1:
        return text.deferred(str, method, iteration.collect(args[0]))
    if method.__name__ == "format":
        return text.deferred(str, method, *args, **kwargs)
    raise Unsupported(f"`str.{method.__name__}` of run-time values is not compiled")


def _look_up(target: Mutable, key: Any, missing: Callable[[], Any]) -> Any:
    flow = capture()

    def search(key: Any, entries: dict[Any, Any]) -> Any:
        if not isinstance(key, Scalar) or key.origin:
            name = as_key(key)
            return entries[name] if name in entries else missing()

        def compare_each(found: Target) -> Any:
            for name in filter(is_number, entries):
                is_it = operators.same_or_equal(name, key)
                flow.branch(is_it, functools.partial(flow.jump, found, entries[name]), lambda: None)
            return missing()

        return flow.scope(compare_each)

    return flow.split(key, lambda option: with_entries(target, functools.partial(search, option)))


def _get(target: Mutable, key: Any, default: Any = None, /) -> Any:
    return _look_up(target, key, lambda: default)


def _pop(target: Mutable, key: Any, /, *default: Any) -> Any:
    name = as_key(key)
    return edit_entries(target, lambda entries: entries.pop(name, *default))


def _set_default(target: Mutable, key: Any, default: Any = None, /) -> Any:
    name = as_key(key)
    return edit_entries(target, lambda entries: entries.setdefault(name, default))


def update(target: Mutable, other: Any = (), /, **kwargs: Any) -> None:
    if is_a(other, dict):
        with_entries(other, lambda entries: update_entries(target, entries))
    else:
        iteration.iterate(other, lambda pair, _: set_item(target, *iteration.unpack(pair, 2)))
    update_entries(target, kwargs)


DICT_METHODS: dict[str, Callable[..., Any]] = {
    "get": _get,
    "pop": _pop,
    "setdefault": _set_default,
    "update": update,
    "copy": lambda target: with_entries(target, new_dict),
    "clear": lambda target: edit_entries(target, dict.clear),
    "keys": lambda target: Recipe("keys", (target,)),
    "values": lambda target: Recipe("values", (target,)),
    "items": lambda target: Recipe("items", (target,)),
}
