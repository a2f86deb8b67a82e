"""Lists whose length is known only at run time.

Each item is a record in an `!rf.list`: the number of its form, and then that form's leaves.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from refluent.capture.context import capture
from refluent.capture.flow import leaf_types
from refluent.capture.forms import Arrival, Form
from refluent.capture.objects import UNREAD, Growing, Iterator, Mutable, Records, Union
from refluent.ops import integers
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.graph import I64, LIST, Type, Var, now
from refluent.ops.operands import var_of
from refluent.ops.sizes import MAXIMUM_SIZE
from refluent.ops.values import INT


def is_growing(target: Mutable) -> bool:
    return isinstance(capture().read(target), Growing)


def holds_only_values(form: Form) -> bool:
    """Whether it has no mutable object that the function made, whose identity a record loses."""
    return all(
        key[0] not in ("object", "same")
        and not (one.fixed and isinstance(one.fixed.value, Mutable) and one.fixed.value.born)
        and all(map(holds_only_values, one.parts))
        for key, one in form.items()
    )


def _freeze(arrival: Arrival) -> None:
    """A record holds a copy of each object, which is right only while nothing can tell."""
    for option in arrival.options:
        if option.key[0] in ("object", "same"):
            if option.value.is_frozen or option.value.cls is Iterator:
                raise frozen_error()
            option.value.is_frozen = True
            capture().frozen[option.value] = now()
        for part in option.parts:
            _freeze(part)


def frozen_error() -> Unsupported:
    return Unsupported(
        "a list, dict or object that is in a list of run-time length is changed or shared",
        "Finish each item before appending it, and append it once.",
    )


def convert(target: Mutable) -> None:
    flow = capture()

    def store(items: tuple[Any, ...] | Growing) -> None:
        if isinstance(items, Growing):
            return
        follows_unread = bool(items) and items[0] is UNREAD
        records = Records(flow.add("rf.list_new", (), [LIST]).results[0], frozenset())
        contents = Growing(follows_unread, (records, 0))
        for item in items[follows_unread:]:
            contents = appended(contents, item)
        flow.write(target, contents)

    flow.split(flow.read(target), store)


def complete(contents: Growing) -> Growing:
    if contents.static:
        raise Unsupported(
            "an outside list is read after a loop of unknown length has appended to it",
            "Collect the items in a new list.",
        )
    return contents


def length(contents: Growing) -> Any:
    return integers.within(contents.parts[1], 0, MAXIMUM_SIZE)


def with_length(contents: Growing, count: Any) -> Growing:
    return Growing(contents.static, (contents.parts[0], count))


def with_item(contents: Growing, index: Any, item: Any) -> Growing:
    flow = capture()
    records, count = contents.parts
    _freeze(flow.survey(flow.here(item), [None], start=0)[None])
    arrival = flow.survey(flow.here(item), [None], start=0)
    form = arrival[None].form
    if form not in flow.record_forms:
        flow.record_forms.append(form)
    kind = flow.record_forms.index(form)
    fields = flow.flatten({None: flow.record_forms[kind]}, arrival)
    flow.add("rf.list_set", [records.var, var_of(index, INT), var_of(kind, INT), *fields])
    return Growing(contents.static, (Records(records.var, records.kinds | {kind}), count))


def appended(contents: Growing, item: Any) -> Growing:
    count = length(contents)
    return with_length(with_item(contents, count, item), integers.wrapping("add", count, 1))


def field_types(kind: int) -> list[Type]:
    return [I64, *leaf_types({None: capture().record_forms[kind]}).values()]


def item_from(kind: int, fields: Sequence[Var]) -> Any:
    return capture().arrive({None: capture().record_forms[kind]}, fields[1:])


def item_at(contents: Growing, index: Any) -> Any:
    """The item at an index that is in range and not negative."""
    flow, records = capture(), contents.parts[0]
    if not records.kinds:
        raise Throw(IndexError("list index out of range"))

    def fetch(types: Sequence[Type]) -> Sequence[Var]:
        return flow.add("rf.list_get", [records.var, var_of(index, INT)], types).results

    kinds = sorted(records.kinds)
    which = Union(fetch([I64])[0], {k: k for k in kinds}) if len(kinds) > 1 else kinds[0]
    return flow.split(which, lambda kind: item_from(kind, fetch(field_types(kind))))
