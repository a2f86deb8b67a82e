"""Batching rules for the ops that compute values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from refluent.ops.graph import Node, Var
from refluent.ops.neural import CONVOLUTIONS
from refluent.ops.values import INT_RANGE
from refluent.transforms.batching import convolutions, products
from refluent.transforms.batching.table import rule
from refluent.transforms.emitter import Size
from refluent.transforms.program import ELEMENTWISE, kind_of

if TYPE_CHECKING:
    from refluent.transforms.batching.batcher import Batcher
    from refluent.transforms.batching.plan import Plan


def shifted(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(axis + 1 for axis in axes)


@rule(*ELEMENTWISE)
def _elementwise(b: Batcher, node: Node) -> Sequence[Var]:
    shape = next((b.shape(x) for x in node.operands if x.type.kind == "tensor"), ())
    (result,) = b.like(node, [b.spread(x, shape) for x in node.operands])
    b.e.shapes[result] = (b.count, *shape)
    return [result]


@rule("rf.overflows")
def _overflows(b: Batcher, node: Node) -> Var:
    e, kind = b.e, kind_of(node) or ""
    x, y = map(b.lifted, node.operands)
    wrapped = e.binary(kind, x, y)
    if kind == "mul":
        is_lost = e.compare("ne", e.binary("div", wrapped, x), y)
        # The quotient itself wraps for this divisor.
        is_lost = e.select(e.compare("eq", x, -1), e.compare("eq", y, INT_RANGE[0]), is_lost)
        return e.binary("bit_and", e.compare("ne", x, 0), is_lost)
    signs = e.binary("bit_xor", x, wrapped), e.binary("bit_xor", y, wrapped if kind == "add" else x)
    return e.compare("lt", e.binary("bit_and", *signs), 0)


@rule("rf.pack")
def _pack(b: Batcher, node: Node) -> Var:
    columns = [b.e.broadcast(b.lifted(x), (b.count, 1), [0]) for x in node.operands]
    return b.e.reshape(b.e.concat(columns, 1), (b.count, *b.e.shape(node.results[0])))


@rule("rf.concat", "rf.scan")
def _along_one_axis(b: Batcher, node: Node) -> Sequence[Var]:
    operands = list(map(b.lifted, node.operands))
    return b.like(node, operands, dimension=node.attributes["dimension"] + 1)


@rule("rf.reduce")
def _reduce(b: Batcher, node: Node) -> Var | Sequence[Var]:
    found = products.contraction_of(b.plan, node)
    if found and b.has(found.own.array) and b.has(found.shared.array):
        return products.contract(b, node, found)
    x, axes = b.get(node.operands[0]), node.attributes["dimensions"]
    return b.like(node, [x], dimensions=shifted(axes)) if axes else x


@rule("rf.gather")
def _gather(b: Batcher, node: Node) -> Var:
    source, *indices = node.operands
    return b.e.gather(b.get(source), with_lanes(b, source, list(map(b.lifted, indices))))


def with_lanes(b: Batcher, array: Var, indices: Sequence[Var]) -> list[Var]:
    """Batched indices into an array, led by each one's lane if the array is batched too."""
    return [b.e.positions(b.e.shape(indices[0]), 0), *indices] if b.varies(array) else [*indices]


def _takes_stacks(plan: Plan, node: Node) -> bool:
    """Flags and sizes are scalars. `nonzero` alone has no batched form."""
    scalars = [var for var in node.operands if var.type.kind == "scalar"]
    return node.attributes["routine"] != "nonzero" and plan.varying.isdisjoint(scalars)


@rule("rf.routine", applies=_takes_stacks)
def _routine(b: Batcher, node: Node) -> Sequence[Var]:
    e, name = b.e, node.attributes["routine"]
    count = node.attributes["operandSegmentSizes"][0]
    inputs, sizes = node.operands[:count], map(b.get, node.operands[count:])
    shapes: list[list[Size]] = [
        [next(sizes) if size is None else size for size in var.type.shape] for var in node.results
    ]
    if name in CONVOLUTIONS:
        return [convolutions.convolve(b, node, shapes[0])]
    if name == "solve" and not b.varies(inputs[0]):
        return products.solve_with_shared_matrix(b, node)
    operands = [b.get(x) if x.type.kind == "scalar" else b.lifted(x) for x in inputs]
    pairs = zip(node.results, shapes, strict=True)
    return e.routine(name, operands, [(x.type.element, (b.count, *shape)) for x, shape in pairs])
