"""Batching rules for checks, and for control flow that takes one path in every lane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from refluent.ops.graph import Block, Node, Subroutine, Type, Var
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


def _with_regions(
    b: Batcher, node: Node, operands: Sequence[Var], *regions: Block
) -> Sequence[Var]:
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
    callee = node.attributes["callee"]
    operands = [*_boxed(b, b.passed(node.operands, callee.body.arguments)), *b.count_operand]
    types = [_box_type(b.type(var)) for var in node.results]
    call = b.e.add(node.name, operands, types, callee=_batched_function(b, callee))
    return _unboxed(b, call.results, node.results)


def _batched_function(b: Batcher, callee: Subroutine) -> Subroutine:
    """If the number of lanes is not a constant, it is the last argument."""
    e, body = b.e, callee.body
    assert body

    def run(*arguments: Var) -> Sequence[Var]:
        inner = type(b)(e, b.plan, 0, arguments[-1] if b.count_operand else b.count, b.functions)
        values = _unboxed(b, arguments[: len(body.arguments)], body.arguments)
        inner.values.update(zip(body.arguments, values, strict=True))
        inner.block(body)
        return _boxed(b, list(map(inner.get, body.nodes[-1].operands)))

    if callee not in b.functions:
        function = b.functions[callee] = e.program.new_function(callee, "batched", Block(None))
        types = [*map(b.type, body.arguments), *(var.type for var in b.count_operand)]
        function.body = e.region(list(map(_box_type, types)), run, "func.return")
    return b.functions[callee]


def _box_type(type_: Type) -> Type:
    """A function neither takes nor gives tensors, which is what the lanes' scalars become."""
    return type_._replace(kind="ref") if type_.kind == "tensor" else type_


def _boxed(b: Batcher, values: Sequence[Var]) -> list[Var]:
    return [b.e.ref(var) if var.type.kind == "tensor" else var for var in values]


def _unboxed(b: Batcher, boxes: Sequence[Var], originals: Sequence[Var]) -> list[Var]:
    pairs = zip(boxes, originals, strict=True)
    return [b.read(box) if b.type(var).kind == "tensor" else box for box, var in pairs]


@rule("rf.custom_vjp")
def _custom_vjp(b: Batcher, node: Node) -> Sequence[Var]:
    """A shared input is repeated, so that its lanes' cotangents are summed."""
    operands = list(map(b.lifted, node.operands))
    return _with_regions(b, node, operands, b.region(node.regions[0]))
