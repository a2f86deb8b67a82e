"""Batching rules that make one large product of the lanes' products with a shared operand."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from refluent.ops.graph import Node, Var
from refluent.transforms.autodiff.products import SCALED
from refluent.transforms.batching.table import rule
from refluent.transforms.emitter import Emitter, Shape, Size
from refluent.transforms.program import kind_of

if TYPE_CHECKING:
    from refluent.transforms.batching.batcher import Batcher
    from refluent.transforms.batching.plan import Plan

# In elements. A smaller shared matrix gains more from fusion than from being read only once.
LARGE_MATRIX = 128
# What a size found at run time is taken to be.
_LIKELY_SIZE = 64
_LANES = -1


def elements(shape: Sequence[int | None], unknown: int = _LIKELY_SIZE) -> int:
    return math.prod(unknown if size is None else size for size in shape)


def moved(e: Emitter, x: Var, source: int, target: int) -> Var:
    """`np.moveaxis`"""
    order = [axis for axis in range(len(x.type.shape)) if axis != source]
    return e.transpose(x, [*order[:target], source, *order[target:]])


def regrouped(e: Emitter, x: Var, shape: Shape) -> Var:
    """A reshaped tensor. Unit axes come and go as views, which do not get in fusion's way."""
    old = e.shape(x)
    if [size for size in old if size != 1] != [size for size in shape if size != 1]:
        return e.reshape(x, shape)
    if 1 in old:
        x = e.slice(x, [0] * len(old), old, drop=[a for a, size in enumerate(old) if size == 1])
    return e.broadcast(x, shape, [axis for axis, size in enumerate(shape) if size != 1])


def _volume(e: Emitter, sizes: Sequence[Size]) -> Size:
    sizes = [size for size in sizes if size != 1] or [1]
    return functools.reduce(functools.partial(e.arithmetic, "mul"), sizes)


def _product(e: Emitter, left: Var, right: Var, attributes: dict[str, Any]) -> Var:
    result = e.matmul(left, right)
    e.nodes[-1].attributes.update(attributes)
    return result


@rule("rf.matmul")
def _matmul(b: Batcher, node: Node) -> Var:
    e, (left, right) = b.e, map(b.get, node.operands)
    if all(map(b.varies, node.operands)):
        return _product(e, left, right, node.attributes)
    is_swapped = b.varies(node.operands[1])
    batched, shared = map(e.swap_last, (right, left)) if is_swapped else (left, right)
    *stack, _, columns = e.shape(shared)
    count, *_, rows, inner = e.shape(batched)
    tall = regrouped(
        e, moved(e, batched, 0, len(stack)), (*stack, _volume(e, [count, rows]), inner)
    )
    result = regrouped(
        e, _product(e, tall, shared, node.attributes), (*stack, count, rows, columns)
    )
    result = moved(e, result, len(stack), 0)
    return e.swap_last(result) if is_swapped else result


def solve_with_shared_matrix(b: Batcher, node: Node) -> Sequence[Var]:
    """All the lanes' columns make one right-hand side, so that the matrix is factored once."""
    e, (matrix, sides) = b.e, map(b.get, node.operands[:2])
    count, *stack, rows, columns = e.shape(sides)
    place, shape = len(stack) + 1, (*stack, rows, _volume(e, [count, columns]))
    wide = regrouped(e, moved(e, sides, 0, place), shape)
    solution, info = e.routine(
        "solve", [matrix, wide], [(wide.type.element, shape), ("i32", stack)]
    )
    return [
        moved(e, regrouped(e, solution, (*stack, rows, count, columns)), place, 0),
        e.broadcast(info, (count, *stack), range(1, place)),
    ]


class Factor(NamedTuple):
    array: Var
    # The axis of the elementwise product that each of its own becomes.
    axes: Sequence[int]


class Contraction(NamedTuple):
    """A sum of products of a lane's array and a shared matrix, as `matrix @ vector` is captured."""

    own: Factor
    shared: Factor
    product: Node


def _factor(plan: Plan, var: Var) -> Factor:
    made = plan.definitions.get(var) or plan.around.definitions.get(var)
    if made and made.name == "rf.broadcast" and not made.attributes.get("stretch"):
        source, axes = made.operands[0], made.attributes["dimensions"]
        if source.type.shape == tuple(var.type.shape[axis] for axis in axes):
            return Factor(source, axes)
    return Factor(var, range(len(var.type.shape)))


def contraction_of(plan: Plan, node: Node) -> Contraction | None:
    is_sum = node.name == "rf.reduce" and kind_of(node) == "add"
    product = plan.definitions.get(node.operands[0]) if is_sum else None
    if not product or product.name != "rf.binary" or kind_of(product) not in ("mul", "scale"):
        return None
    factors = [_factor(plan, var) for var in product.operands]
    shared, own = sorted(factors, key=lambda factor: factor.array in plan.varying)
    type_, summed = product.results[0].type, set(node.attributes["dimensions"])
    inner = elements([type_.shape[axis] for axis in summed])
    columns = elements([type_.shape[axis] for axis in shared.axes if axis not in own.axes])
    is_product = (
        shared.array not in plan.varying
        and summed <= set(own.axes) & set(shared.axes)
        and len({*own.axes, *shared.axes}) == len(type_.shape)
    )
    pays = type_.element in ("f32", "f64") and min(inner, columns) > 1
    is_large = inner * columns >= LARGE_MATRIX
    return Contraction(own, shared, product) if is_product and pays and is_large else None


def contract(b: Batcher, node: Node, contraction: Contraction) -> Var:
    e, (own, shared, product) = b.e, contraction
    own = Factor(b.lifted(own.array), [_LANES, *own.axes])
    shared = shared._replace(array=b.get(shared.array))
    sizes = {a: n for f in (own, shared) for a, n in zip(f.axes, e.shape(f.array), strict=True)}
    inner = list(node.attributes["dimensions"])
    stack = [axis for axis in own.axes if axis in shared.axes and axis not in inner]
    rows = [axis for axis in own.axes if axis not in shared.axes]
    columns = [axis for axis in shared.axes if axis not in own.axes]

    def matrices(factor: Factor, *groups: list[int]) -> Var:
        order = [factor.axes.index(axis) for group in (stack, *groups) for axis in group]
        merged = (_volume(e, [sizes[axis] for axis in group]) for group in groups)
        return regrouped(
            e, e.transpose(factor.array, order), (*map(sizes.__getitem__, stack), *merged)
        )

    attributes = {SCALED: True} if kind_of(product) == "scale" else {}
    result = _product(e, matrices(own, rows, inner), matrices(shared, inner, columns), attributes)
    kept = [*stack, *rows, *columns]
    result = regrouped(e, result, tuple(sizes[axis] for axis in kept))
    return e.transpose(result, [kept.index(axis) for axis in sorted(kept)])


def shares_a_matrix(plan: Plan, node: Node) -> bool:
    """Whether batching the op saves each lane from reading a large matrix by itself."""
    if node.name != "rf.matmul" and node.attributes.get("routine") != "solve":
        return bool(contraction_of(plan, node)) and node.operands[0] in plan.varying
    shared = [var for var in node.operands[:2] if var not in plan.varying]
    is_float = node.results[0].type.element[0] != "i"
    return is_float and len(shared) == 1 and elements(shared[0].type.shape) >= LARGE_MATRIX
