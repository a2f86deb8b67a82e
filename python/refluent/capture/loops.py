"""Rolled loops: walks a body until the types that it carries stop changing."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from refluent.capture import forms, growing
from refluent.capture.context import capture
from refluent.capture.flow import Slot, Target, join_all, leaf_types
from refluent.capture.forms import Form
from refluent.capture.objects import Mutable, Union, is_a
from refluent.ops.builder import Unsupported
from refluent.ops.graph import I64, Block, Var
from refluent.ops.integers import bounds_of, origin_of
from refluent.ops.operands import var_of
from refluent.ops.values import INT, Origin, Scalar

MAXIMUM_WALKS = 24
MAXIMUM_OPEN_UNROLL = 256
# A loop this short that appends to a list is unrolled, which keeps the list's length known.
SHORT_LOOP = 16

type Trip = Callable[[Target, Any], None]


@dataclass(eq=False)
class Counter:
    """Stands for a rolled loop among the causes of a number."""

    can_unroll: bool
    most_trips: float


class Unroll(BaseException):
    """Something needs a value that would be known if one of these loops were unrolled."""

    def __init__(self, counters: Collection[Counter]) -> None:
        self.counters = counters


def repeat(trip: Trip, dead: Collection[Mutable]) -> NoReturn:
    """Captures a loop that ends only by jumping out."""
    flow = capture()
    roll(trip, None, dead, can_unroll=True)
    entry, jumps = flow.here(), len(flow.jumps)

    def unrolled(_: Target) -> None:
        for number in range(MAXIMUM_OPEN_UNROLL):
            with flow.visiting(number):
                flow.scope(lambda target: trip(target, None), dead)
        raise _EndlessError

    with contextlib.suppress(_EndlessError):
        flow.scope(unrolled)
    take_back(jumps)
    flow.block, flow.state, _, flow.location = entry
    roll(trip, None, dead, can_unroll=False)
    raise AssertionError("a loop with no count does not fall through")


class _EndlessError(Exception):
    """Unrolling a `while` did not reach a trip whose test is known to fail."""


def roll(trip: Trip, count: Any, dead: Collection[Mutable], *, can_unroll: bool) -> bool:
    """Captures a loop that runs `count` times, or until it jumps out if that is None.

    `trip` is given the target that starts the next trip, and the trip's number. Returns False,
    having captured nothing, if the loop has to be unrolled instead.
    """
    flow = capture()
    counter = Counter(can_unroll, math.inf if count is None else bounds_of(count)[1])
    outer, state, location, jumps = flow.block, flow.state, flow.location, len(flow.jumps)
    is_outermost = flow.loop_hints is None
    hints = flow.loop_hints = {} if flow.loop_hints is None else flow.loop_hints
    try:
        _Loop(trip, count, dead, counter, hints.setdefault((flow.path, location), {})).capture()
    except Unroll as request:
        if counter not in request.counters:
            raise
        take_back(jumps)
        flow.block, flow.state, flow.location = outer, state, location
        return False
    finally:
        if is_outermost:
            flow.loop_hints = None
    return True


def take_back(jump_count: int) -> None:
    jumps = capture().jumps
    while len(jumps) > jump_count:
        jumps.pop().edges.pop()


@dataclass
class _Loop:
    trip: Trip
    count: Any
    dead: Collection[Mutable]
    counter: Counter
    # What this loop carried when an enclosing loop was last walked. Starting from that, it needs
    # one walk instead of several, so that nested loops do not cost 2^depth.
    hints: dict[Any, Form]

    def capture(self) -> None:
        flow = capture()
        entry, jumps = flow.here(), len(flow.jumps)
        # A transform may start a loop before any function has been entered.
        frame = getattr(flow, "frame", None)
        known = [*flow.state, *(frame.cells.values() if frame else ())]
        carried: dict[Slot, Form] = {
            slot: self.hints[slot.name or slot]
            for slot in known
            if (slot.name or slot) in self.hints
        }
        target = flow.new_target(self.dead)
        for _ in range(MAXIMUM_WALKS):
            initial = flow.survey(entry, carried, target.start)
            carried = {slot: forms.join(initial[slot].form, form) for slot, form in carried.items()}
            body, header = self._walk(target, entry.block, carried)
            changed = replace(target, entry=header).changed_slots()
            slots = [*carried, *(s for s in changed if s not in carried and s not in self.dead)]
            arrivals = [flow.survey(edge, slots, target.start) for edge in target.edges]
            widened = join_all(carried, arrivals)
            flow.block, flow.state, _, flow.location = entry
            if widened == carried:
                break
            take_back(jumps)
            if self._let_lists_grow(join_all(widened, [flow.survey(entry, slots, target.start)])):
                entry, jumps = flow.here(), len(flow.jumps)
                target, widened = flow.new_target(self.dead), {}
            carried = widened
        else:
            raise self._unstable(carried)

        if any(item.born < target.start < when for item, when in flow.frozen.items()):
            raise growing.frozen_error()
        for slot, form in carried.items():
            if slot and (hint := forms.portable(form)):
                self.hints[slot.name or slot] = hint
        for edge, arrival in zip(target.edges, arrivals, strict=True):
            flow.depart(edge, carried, arrival, "rf.continue", label=target.label)
        inits = flow.flatten(carried, initial)
        if self.count is None:
            flow.add("rf.loop", inits, label=target.label).regions = [body]
            flow.unreachable()
        types = [var.type for var in inits]
        node = flow.add("rf.for", [var_of(self.count, INT), *inits], types, label=target.label)
        node.regions = [body]
        flow.state = dict(entry.state)
        flow.arrive(carried, node.results)
        if arrivals and bounds_of(self.count)[0] > 0:
            self._forget_entry_types(carried, join_all({}, arrivals))

    def _walk(
        self, target: Target, outer: Block, carried: dict[Slot, Form]
    ) -> tuple[Block, dict[Mutable, Any]]:
        flow = capture()
        leaves = [Var(type_) for type_ in leaf_types(carried).values()]
        body, number = Block(outer, list(leaves), is_repeated=True), None
        own = Origin(frozenset([self.counter]))
        if self.count is not None:
            last = max(bounds_of(self.count)[1] - 1, 0)
            number = Scalar(Var(I64), INT, True, (0, last), own)
            body.arguments.insert(0, number.var)
        header: dict[Mutable, Any] = {}

        def run() -> None:
            before = {slot: flow.read(slot) for slot in carried if slot}
            flow.arrive(carried, leaves)
            for slot, first in before.items():
                value = flow.state[slot]
                is_counter = isinstance(value, Scalar) and value.kind is int and value is not first
                if is_counter and isinstance(first, int | Scalar) and origin_of(int, first):
                    flow.write(slot, replace(value, origin=own))
            header.update(flow.state)
            self.trip(target, number)

        flow.run_region(body, target, run)
        return body, header

    def _let_lists_grow(self, carried: dict[Slot, Form]) -> bool:
        """Moves each list whose length changes into run-time storage, ahead of the loop."""
        lists = [s for s, form in carried.items() if s and is_a(s, list) and len(form) > 1]
        lists = [slot for slot in lists if not growing.is_growing(slot)]
        if not lists:
            return False
        is_short = self.count is not None and bounds_of(self.count)[1] <= SHORT_LOOP
        storable = all(growing.holds_only_values(carried[slot]) for slot in lists)
        if self.counter.can_unroll and (is_short or not storable or capture().needs_static_lists):
            raise Unroll([self.counter])
        for slot in lists:
            growing.convert(slot)
        self.hints.clear()
        return True

    @staticmethod
    def _forget_entry_types(carried: dict[Slot, Form], arrived: dict[Slot, Form]) -> None:
        """After a loop that surely ran, a variable has a type that some trip gave it."""
        flow = capture()
        for slot, form in carried.items():
            if slot and isinstance(value := flow.state[slot], Union):
                gone = frozenset(tag for tag, key in enumerate(form) if key not in arrived[slot])
                flow.block.facts["ruled out", value.tag] = gone

    def _unstable(self, carried: dict[Slot, Form]) -> BaseException:
        if self.counter.can_unroll and self.count is not None:
            return Unroll([self.counter])
        slot = max(carried, key=lambda slot: len(carried[slot]))
        what = f"`{slot.name[-1]}`" if slot and slot.name else "a value"
        return Unsupported(
            f"{what} gets a new type on every trip of a loop whose length depends on data",
            "Keep its rank and structure the same. To collect values, append them to a list.",
        )
