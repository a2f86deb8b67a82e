"""How values leave compiled code: as leaves, and a plan that makes Python objects of them."""

from __future__ import annotations

import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from refluent import _native
from refluent.capture import growing
from refluent.capture.context import capture
from refluent.capture.objects import (
    UNREAD,
    Composite,
    Deferred,
    Entries,
    External,
    ExternalFunction,
    Growing,
    Iterator,
    Mutable,
    Opaque,
    Range,
    Symbolic,
    Union,
    is_constant,
    rebuild_tuple,
)
from refluent.ops.builder import Unsupported
from refluent.ops.graph import Block, Location, Var
from refluent.ops.values import Array, Scalar


def box_simply(value: Array | Scalar, result: Any) -> Any:
    """For the host's own use, a tensor needs no history."""
    role = value.tensor if isinstance(value, Array) else None
    return role.cls._holding(result, is_scalar=role.is_scalar) if role else result


@dataclass
class Delivery:
    """One exit of one call."""

    payload: _native.Payload
    objects: Sequence[Any]
    # Given an array or a number and its contents, gives the object that stands for it.
    box: Callable[[Array | Scalar, Any], Any] = box_simply
    # Whether an array is to stay on the GPU that the code ran on.
    stays: Callable[[Array], bool] | None = None
    # Objects made so far, so that one that appears twice is one object.
    made: dict[Any, Any] = field(default_factory=dict)


type Plan = Callable[[Delivery], Any]


@dataclass
class Site:
    """What the host does when compiled code exits, or calls it, with this site's number."""

    kind: Literal["return", "raise", "give up", "call"]
    location: Location
    value: Plan
    # Makes the writes to outside objects that the call has made so far.
    replay: Callable[[Delivery], None] | None = None
    # For giving up: whether the call may have had an effect, and so cannot be run again.
    follows_effect: bool = False


class Exporter:
    def __init__(self, leaves: Sequence[Var] = ()) -> None:
        """`leaves` are given for an item of a list, whose fields are fixed already."""
        self._is_record = bool(leaves)
        self.positions = {var: i for i, var in enumerate(leaves)}
        self._plans: dict[Mutable, Plan] = {}

    @property
    def leaves(self) -> list[Var]:
        return list(self.positions)

    def _position(self, var: Var) -> int:
        return self.positions.setdefault(var, len(self.positions))

    def shortcut(self, value: Any) -> tuple[Any, ...] | None:
        """A plan that the dispatcher can follow without Python, if the value is that simple."""
        if isinstance(value, Scalar):
            return (
                "scalar",
                self._position(value.var),
                value.kind if value.is_python else value.dtype,
            )
        if isinstance(value, Array):
            return (
                "array",
                self._position(value.var),
                value.dtype,
                value.writeable,
                not value.is_view,
            )
        if is_constant(value):
            return "constant", value
        if type(value) is tuple and all(parts := tuple(map(self.shortcut, value))):
            made = [id(item) for item in value if not is_constant(item)]
            return ("tuple", parts) if len(set(made)) == len(made) else None
        return None

    def replay(self) -> Callable[[Delivery], None] | None:
        flow = capture()
        writes = [
            (slot.replay, slot.source.at, self.plan(flow.read(slot)))
            for slot in flow.state
            if isinstance(slot, External) and slot.replay and slot.source
        ]

        def run(delivery: Delivery) -> None:
            for replay, at, plan in writes:
                replay(delivery.objects[at], plan(delivery))

        return run if writes else None

    def plan(self, value: Any) -> Plan:
        value = capture().narrow(value)
        match value:
            case Scalar():
                arguments = (self.shortcut(value) or ())[1:]
                return lambda d: d.box(value, d.payload.scalar(*arguments))
            case Array():
                return self._array(value)
            case Union():
                tag = self._position(value.tag)
                plans = {number: self.plan(option) for number, option in value.options.items()}
                return lambda d: plans[d.payload.scalar(tag, int)](d)
            case External() | Opaque() | ExternalFunction() if value.source:
                at = value.source.at
                return lambda d: d.objects[at]
            case Mutable() if value.cls is not Iterator:
                return self._object(value)
            case Growing():
                return self._records(value)
            case Entries() | Range() | Deferred():
                return self._combined(_constructor(value), value.parts)
            case Symbolic():
                raise Unsupported(
                    "a function or an iterator that was made in compiled code cannot leave it",
                    "Return numbers, arrays, or containers and objects that hold them.",
                )
            case tuple() if not is_constant(value):
                cls = type(value)
                return self._combined(lambda *items: rebuild_tuple(cls, items), value)
            case slice():
                return self._combined(slice, (value.start, value.stop, value.step))
        return lambda _: value

    def _array(self, value: Array) -> Plan:
        (position, dtype, writeable, whole), key = (self.shortcut(value) or ())[1:], id(value)
        # The plan outlives this call's tensors, and must not keep them.
        if value.tensor:
            value = replace(value, tensor=value.tensor._replace(owner=None))

        def make(delivery: Delivery) -> Any:
            if key not in delivery.made:
                stays = delivery.stays is not None and delivery.stays(value)
                contents = delivery.payload.array(position, dtype, writeable, whole, stays)
                delivery.made[key] = delivery.box(value, contents)
            return delivery.made[key]

        return make

    def _combined(self, combine: Callable[..., Any], parts: Sequence[Any]) -> Plan:
        plans = list(map(self.plan, parts))
        return lambda d: combine(*(plan(d) for plan in plans))

    def _object(self, value: Mutable) -> Plan:
        if value in self._plans:
            return self._plans[value]
        if value.is_frozen and not self._is_record:
            raise growing.frozen_error()
        cls: Any = value.cls
        key = id(value)

        def make(delivery: Delivery) -> Any:
            # It exists before its contents do, since they may refer to it.
            if key not in delivery.made:
                _fill(delivery.made.setdefault(key, cls.__new__(cls)), contents(delivery))
            return delivery.made[key]

        self._plans[value] = make
        contents = self.plan(capture().read(value))
        return make

    def _records(self, value: Growing) -> Plan:
        flow = capture()
        records, length = value.parts
        position, count = self._position(records.var), self.plan(length)
        prefix = [UNREAD] if value.static else []
        plans = {}
        # The items are rebuilt only to be described, so the ops that this makes are dropped.
        outer, flow.block = flow.block, Block(flow.block)
        for kind in records.kinds:
            fields = [Var(type_) for type_ in growing.field_types(kind)]
            plans[kind] = Exporter(fields).plan(growing.item_from(kind, fields))
        flow.block = outer

        def make(delivery: Delivery) -> list[Any]:
            items = (delivery.payload.item(position, i) for i in range(count(delivery)))
            deliveries = (replace(delivery, payload=item, made={}) for item in items)
            return prefix + [plans[d.payload.scalar(0, int)](d) for d in deliveries]

        return make


def _constructor(value: Composite) -> Callable[..., Any]:
    if isinstance(value, Entries):
        keys = value.static
        return lambda *values: dict(zip(keys, values, strict=True))
    function: Callable[..., Any] = range if isinstance(value, Range) else value.static[1]
    return function


def _fill(target: Any, contents: Any) -> None:
    if isinstance(target, list):
        target.extend(contents)
    elif isinstance(target, dict):
        target.update(contents)
    else:
        for name, value in contents.items():
            if isinstance(getattr(type(target), name, None), types.MemberDescriptorType):
                object.__setattr__(target, name, value)
            else:
                vars(target)[name] = value
