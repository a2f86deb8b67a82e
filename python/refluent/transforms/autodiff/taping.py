"""Brings the backward ops of a block the values that they need from its forward ops.

What is stored goes into ordinary refs and lists, so that it can be differentiated and batched.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from refluent.ops.graph import LIST, Block, Node, Var
from refluent.transforms.autodiff.cut import cheapest_cut
from refluent.transforms.autodiff.linear import LinearEmitter
from refluent.transforms.emitter import dtype_for
from refluent.transforms.program import ELEMENTWISE, VIEWS, copy_of, free_in, kind_of, walk

_CHEAP_OPS = (VIEWS - {"rf.watch"}) | ELEMENTWISE
_CHEAP_OPS |= {"rf.iota", "rf.undef", "rf.pack", "rf.extract", "rf.gather"}
_CHEAP_UNARY = {"neg", "abs", "real", "imag", "floor", "ceil", "trunc", "rint"}
_DEAR_BINARY = {"pow", "atan2", "hypot", "nextafter"}
# In bytes: what a size that is not known counts as, and what each stored value costs besides.
_ASSUMED_SIZE, _OVERHEAD, _LIST_OVERHEAD = 256, 8, 256


class Frame(NamedTuple):
    """One of the constructs around a block."""

    kind: Literal["for", "while", "if", "call"]
    trips: Var | None = None
    trip: Var | None = None


class Tape:
    """The storage between one forward pass and its backward passes."""

    def __init__(self, e: LinearEmitter, undefined: set[Var]) -> None:
        self.e, self._undefined = e, undefined
        # The outermost op that is being reversed, and what must come before each such op.
        self.anchor: Node | None = None
        self.allocations: dict[Node | None, list[Node]] = defaultdict(list)
        # What each backward pass begins with.
        self.prologue: list[Node] = []
        self.lists: list[Var] = []
        self.counters = 0
        # The values of the blocks within outermost ops. The backward pass cannot see them.
        self.inner: set[Var] = set()

    def supply(
        self, forward: Block, backward: list[Node], frames: Sequence[Frame], known: dict[Var, Var]
    ) -> None:
        """Edits both blocks. `known` has the values that the backward block has already."""
        made = {result: node for node in forward.nodes for result in node.results}
        own = {*made, *forward.arguments} - known.keys()
        in_branch = bool(frames) and frames[-1].kind == "if"

        def is_candidate(var: Var) -> bool:
            return var in own or (in_branch and var.type.kind == "tensor" and var in self.inner)

        def inputs(var: Var) -> list[Var] | None:
            node = made.get(var)
            return list(filter(is_candidate, node.operands)) if node and _is_cheap(node) else None

        cut = cheapest_cut(filter(is_candidate, free_in(backward)), _cost, inputs)
        # An array may be undefined where it is made, but not in a branch that uses it.
        stored = [v for v in cut if v in own or v in self._undefined] if frames else []
        stored.sort(key=lambda var: var.born)
        opening: list[Node] = []
        fetch = self._store(forward, opening, stored, frames) if stored else {}
        renamed, nodes = dict(known), backward[:]

        def provide(var: Var) -> None:
            pending = [var]
            while pending:
                var = pending.pop()
                if var in renamed or not (var in fetch or (var in own and var not in cut)):
                    continue
                if var in fetch:
                    renamed[var] = fetch[var]()
                elif missing := [v for v in made[var].operands if v not in looked_at]:
                    looked_at.update(missing)
                    pending += [var, *missing]
                else:
                    for operand in made[var].operands:
                        provide(operand)
                    backward.append(copy_of(made[var], renamed))

        looked_at: set[Var] = set()
        backward[:] = opening
        with self.e.into(backward):
            for node in nodes:
                start = len(backward)
                for inner in walk([node]):
                    for operand in inner.operands:
                        provide(operand)
                backward.append(node)
                for inner in walk(backward[start:]):
                    inner.operands = [renamed.get(var, var) for var in inner.operands]

    def _store(
        self, forward: Block, opening: list[Node], stored: list[Var], frames: Sequence[Frame]
    ) -> dict[Var, Callable[[], Var]]:
        """Adds the ops that store these values, and gives a way to fetch each."""
        e, is_recursive = self.e, frames[0].kind == "call"
        anchor = None if is_recursive else self.anchor
        loops = [frame for frame in frames if frame.kind != "if"]
        is_rectangular = all(
            frame.kind == "for" and frame.trips not in self.inner for frame in frames[: len(loops)]
        )
        listed = [v for v in stored if v.type.kind in ("ref", "list") or None in v.type.shape]
        # A branch in a loop may seldom run, so its arrays get no row for every trip.
        dense = {
            var
            for var in stored
            if is_rectangular and (not var.type.shape or len(loops) in (0, len(frames)))
        }.difference(listed)
        first: list[Node] = []
        last: list[Node] = []
        after: dict[Var, list[Node]] = defaultdict(list)
        fetch: dict[Var, Callable[[], Var]] = {}
        if len(dense) < len(stored):
            # Recursive calls end in the reverse of the order in which their backward calls begin.
            pushed, popped = self._count(anchor, last if is_recursive else first, opening)

        def keep(var: Var) -> None:
            type_ = var.type._replace(kind="ref")
            with e.into(self.allocations[anchor]):
                if var in dense:
                    counts = [e.size(frame.trips) for frame in loops if frame.trips]
                    tape = e.alloc(type_.element, [*counts, *e.shape(var)])
                else:
                    tape = e.op("rf.tape", (), type_._replace(shape=(None, *type_.shape)))
            trips = [frame.trip for frame in loops if frame.trip and var in dense]

            def place(*, is_forward: bool) -> tuple[Var, list[Var]]:
                if var not in dense:
                    return e.op("rf.slot", [tape, pushed if is_forward else popped], type_), []
                is_element = var.type.kind == "scalar"
                return (tape, trips) if is_element or not trips else (e.at(tape, trips), [])

            def load() -> Var:
                ref, indices = place(is_forward=False)
                return e.element(ref, indices) if var.type.kind == "scalar" else e.read(ref)

            with e.into(last if is_recursive else after[var]):
                ref, indices = place(is_forward=True)
                e.add("rf.store" if var.type.kind == "scalar" else "rf.write", [var, ref, *indices])
            fetch[var] = load

        for var in stored:
            if var not in listed:
                keep(var)
        if listed:
            with e.into(self.allocations[anchor]):
                self.lists.append(records := e.op("rf.list_new", (), LIST))
            with e.into(last):
                fields = [e.ref(var) if var.type.kind == "tensor" else var for var in listed]
                e.add("rf.list_set", [records, pushed, *fields])
            with e.into(opening):
                got = e.add("rf.list_get", [records, popped], [f.type for f in fields]).results
            for var, field in zip(listed, got, strict=True):
                fetch[var] = _fetcher(e, field, is_tensor=var.type.kind == "tensor")

        *body, end = forward.nodes
        placed = [
            added
            for node in body
            for added in (node, *(n for var in node.results for n in after.pop(var, ())))
        ]
        early = [node for nodes in after.values() for node in nodes]
        forward.nodes = [*first, *early, *placed, *last, end]
        return fetch

    def _count(
        self, anchor: Node | None, forward: list[Node], backward: list[Node]
    ) -> tuple[Var, Var]:
        """Numbers the runs of a block: upwards in the forward pass, and then downwards."""
        e = self.e
        self.counters += 1
        with e.into(self.allocations[anchor]):
            counter = e.ref(e.constant(0))
        with e.into(forward):
            pushed = e.element(counter)
            e.store(e.binary("add", pushed, 1), counter)
        with e.into(self.prologue):
            cursor = e.ref(e.element(counter))
        with e.into(backward):
            popped = e.binary("sub", e.element(cursor), 1)
            e.store(popped, cursor)
        return pushed, popped


def _fetcher(e: LinearEmitter, field: Var, *, is_tensor: bool) -> Callable[[], Var]:
    return lambda: e.read(field) if is_tensor else field


def _is_cheap(node: Node) -> bool:
    if node.name == "rf.unary":
        return kind_of(node) in _CHEAP_UNARY
    is_remainder = kind_of(node) == "rem" and node.results[0].type.element[0] == "f"
    return node.name in _CHEAP_OPS and kind_of(node) not in _DEAR_BINARY and not is_remainder


def _cost(var: Var) -> float:
    type_ = var.type
    if type_.kind in ("ref", "list"):
        return _LIST_OVERHEAD
    count = math.prod(_ASSUMED_SIZE if size is None else size for size in type_.shape)
    # Kernels are no quicker for an operand of bytes among floats.
    width = max(dtype_for(type_.element).itemsize, 4 if type_.shape else 1)
    return count * width + _OVERHEAD
