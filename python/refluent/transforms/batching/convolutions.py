"""The lanes' convolutions as one: with more images if they share the weights, else more groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from refluent.ops.graph import Node, Var
from refluent.ops.neural import CONVOLUTIONS
from refluent.transforms.emitter import Size

if TYPE_CHECKING:
    from refluent.transforms.batching.batcher import Batcher

# The axis of each array that the lanes join.
_AS_IMAGES = {"x": 0, "y": 0}
_AS_GROUPS = {"x": 1, "y": 1, "w": 0}
_LANES_SECOND = 1, 0, 2, 3, 4


def convolve(b: Batcher, node: Node, shape: Sequence[Size]) -> Var:
    e, name = b.e, node.attributes["routine"]
    first, second, *geometry = node.operands[: node.attributes["operandSegmentSizes"][0]]
    *roles, made = list(CONVOLUTIONS[name])
    axes = _AS_IMAGES if made != "w" and not b.varies(second) else _AS_GROUPS

    def joined(sizes: Sequence[Size], axis: int) -> list[Size]:
        return [*sizes[:axis], e.arithmetic("mul", b.count, sizes[axis]), *sizes[axis + 1 :]]

    def operand(array: Var, role: str) -> Var:
        if role not in axes:
            return b.get(array)
        lanes = e.transpose(b.lifted(array), _LANES_SECOND) if axes[role] else b.lifted(array)
        return e.reshape(lanes, joined(b.shape(array), axes[role]))

    inputs = [*map(operand, (first, second), roles), *map(b.get, geometry)]
    axis = axes[made]
    (result,) = e.routine(name, inputs, [(first.type.element, joined(shape, axis))])
    split = e.reshape(result, [*shape[:axis], b.count, *shape[axis:]])
    return e.transpose(split, _LANES_SECOND) if axis else split
