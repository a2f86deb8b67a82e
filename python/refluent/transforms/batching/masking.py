"""Batches branches and loops whose path differs between lanes.

The lanes that take a path are gathered into a smaller batch, and its results are scattered back.
So a lane that is finished, or on another path, runs nothing at all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from refluent.ops.graph import Block, Node, Var
from refluent.transforms.emitter import Emitter
from refluent.transforms.program import free_in

if TYPE_CHECKING:
    from refluent.transforms.batching.batcher import Batcher


def emit_masked(b: Batcher, node: Node) -> Sequence[Var]:
    e = b.e
    stacks = [e.alloc(var.type.element, (b.count, *e.shape(var))) for var in node.results]
    (_branch if node.name == "scf.if" else _loop)(b, node, stacks)
    return list(map(b.read, stacks))


def _where(e: Emitter, mask: Var) -> Var:
    count = e.reduce("add", e.cast(mask, "i64"))
    return e.routine("nonzero", [mask], [("i64", [count])])[0]


def _negated(e: Emitter, mask: Var) -> Var:
    return e.binary("bit_xor", mask, True)


def _if_any(e: Emitter, lanes: Var, emit: Callable[[], None]) -> None:
    def side() -> Sequence[Var]:
        emit()
        return ()

    e.branch(e.compare("gt", e.shape(lanes)[0], 0), side)


def _branch(b: Batcher, node: Node, stacks: Sequence[Var]) -> None:
    e, taken = b.e, b.get(node.operands[0])
    for side, mask in zip(node.regions, (taken, _negated(e, taken)), strict=True):
        lanes = _where(e, mask)

        def run(side: Block = side, lanes: Var = lanes) -> None:
            active = b.subset(lanes, free_in(side.nodes))
            active.block(side)
            for var, stack in zip(side.nodes[-1].operands, stacks, strict=True):
                e.scatter(active.lifted(var), stack, [lanes])

        _if_any(e, lanes, run)


def _loop(b: Batcher, node: Node, stacks: Sequence[Var]) -> None:
    """The lanes that are left have all made as many trips, so what they share stays shared."""
    e, given, is_counted = b.e, free_in([node]), node.name == "scf.for"
    first, last = node.regions[0], node.regions[-1]

    def entered(lanes: Var, arguments: Sequence[Var], values: Sequence[Var]) -> Batcher:
        active = b.subset(lanes, given)
        active.values.update(zip(arguments, values, strict=True))
        return active

    def test(lanes: Var, *state: Var) -> Sequence[Var]:
        active = entered(lanes, first.arguments, state)
        if is_counted:
            passed = first.arguments
            goes_on = e.compare("lt", state[0], active.get(node.operands[1]))
        else:
            active.block(first)
            condition, *passed = first.nodes[-1].operands
            goes_on = active.get(condition)
        ended, kept = _where(e, _negated(e, goes_on)), _where(e, goes_on)

        def deliver() -> None:
            for var, stack in zip(passed[is_counted:], stacks, strict=True):
                e.scatter(e.gather(active.lifted(var), [ended]), stack, [e.gather(lanes, [ended])])

        _if_any(e, ended, deliver)
        values = active.subset(kept, passed).passed(passed, last.arguments)
        return [e.compare("gt", e.shape(kept)[0], 0), e.gather(lanes, [kept]), *values]

    def trip(lanes: Var, *state: Var) -> Sequence[Var]:
        active = entered(lanes, last.arguments, state)
        active.block(last)
        counter = [e.binary("add", state[0], 1)] if is_counted else []
        values = active.passed(last.nodes[-1].operands, first.arguments[is_counted:])
        return [lanes, *counter, *values]

    everyone = e.iota(e.var(b.count))
    initial = [node.operands[0], *node.operands[3:]] if is_counted else node.operands
    operands = [everyone, *b.subset(everyone, initial).passed(initial, first.arguments)]
    before = e.region([var.type for var in operands], test, "scf.condition")
    types = [var.type for var in before.nodes[-1].operands[1:]]
    after = e.region(types, trip)
    e.add("scf.while", operands, types).regions = [before, after]
