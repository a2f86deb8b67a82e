"""Batching rules for checks, and for control flow that takes one path in every lane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from refluent.ops.graph import I64, Block, Node, Var
from refluent.transforms.batching.table import rule, shared_from

if TYPE_CHECKING:
    from refluent.transforms.batching.batcher import Batcher
    from refluent.transforms.batching.plan import Plan


@rule("rf.check")
def _check(b: Batcher, node: Node) -> None:
    e, (condition, *payload) = b.e, node.operands
    holds = e.reduce("bit_and", b.get(condition))

    def fail() -> Sequence[Var]:
        failing = e.select(b.lifted(condition), e.var(b.count), e.iota(b.count))
        lane = e.reduce("min", failing)
        e.like(node, [holds, *(b.in_lane(var, lane) for var in payload)])
        return ()

    if any(map(b.varies, payload)):
        e.branch(holds, tuple, fail)
    else:
        e.like(node, [holds, *map(b.get, payload)])


def _with_regions(b: Batcher, node: Node, operands: Sequence[Var], *regions: Block) -> Sequence[Var]:
    b.e.location = node.location
    results = b.like(node, operands)
    b.e.nodes[-1].regions = regions
    return results


@rule("scf.if", applies=shared_from(0))
def _branch(b: Batcher, node: Node) -> Sequence[Var]:
    sides = [b.region(side, node.results) for side in node.regions]
    return _with_regions(b, node, [b.get(node.operands[0])], *sides)


@rule("scf.for", applies=shared_from(0, 3))
def _counted_loop(b: Batcher, node: Node) -> Sequence[Var]:
    state = node.regions[0].arguments[1:]
    operands = [*map(b.get, node.operands[:3]), *b.passed(node.operands[3:], state)]
    return _with_regions(b, node, operands, b.region(node.regions[0], state))


def _ends_alike(plan: Plan, node: Node) -> bool:
    return node.regions[0].nodes[-1].operands[0] not in plan.varying


@rule("scf.while", applies=_ends_alike)
def _loop(b: Batcher, node: Node) -> Sequence[Var]:
    before, after = node.regions
    operands = b.passed(node.operands, before.arguments)
    test = b.region(before, [before.nodes[-1].operands[0], *after.arguments])
    return _with_regions(b, node, operands, test, b.region(after, before.arguments))


@rule("func.call")
def _call(b: Batcher, node: Node) -> Sequence[Var]:
    e, callee = b.e, node.attributes["callee"]
    body = callee.body
    if callee not in b.functions:
        function = b.functions[callee] = e.program.new_function(callee, "batched", Block(None))
        count = [Var(I64) for _ in b.count_operand]
        inner = type(b)(e, b.plan, 0, count[0] if count else b.count, b.functions)
        function.body = inner.region(body, body.nodes[-1].operands)
        function.body.arguments += count
    operands = [*b.passed(node.operands, body.arguments), *b.count_operand]
    return b.like(node, operands, callee=b.functions[callee])


@rule("rf.custom_vjp")
def _custom_vjp(b: Batcher, node: Node) -> Sequence[Var]:
    """A shared input is repeated, so that its lanes' cotangents are summed."""
    operands = list(map(b.lifted, node.operands))
    return _with_regions(b, node, operands, b.region(node.regions[0]))
