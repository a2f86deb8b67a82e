"""A backward pass that is itself recorded, so that its gradients have gradients.

The rules are the same compiled pullbacks. Only the sums between them are tensors, not arrays.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.devices import arrays
from refluent.tensor.base import TensorBase, elements_of, is_tracked
from refluent.tensor.memory import NDArray
from refluent.tensor.operations import apply
from refluent.tensor.shadows import Place, Shadows, Span
from refluent.tensor.tape import Node, unchanged


def _positions(place: Place) -> NDArray:
    if place.dtype.kind == "c":
        raise NotImplementedError("`create_graph` does not support complex tensors")
    width = place.dtype.itemsize
    everything = np.arange(place.span.size // width)[place.offset // width :]
    steps = [step // width * everything.itemsize for step in place.strides]
    return np.lib.stride_tricks.as_strided(everything, place.shape, steps).copy()


class RecordedShadows(Shadows):
    """Each storage's gradient is a flat tensor of the class `cls`."""

    def __init__(self, cls: Any) -> None:
        self._cls = cls
        self._totals: dict[Span, Any] = {}

    def view(self, place: Place) -> Any:
        if place.span not in self._totals:
            return None
        return apply(np.take, self._totals[place.span], _positions(place))

    def add(self, place: Place, gradient: Any) -> None:
        if place.span not in self._totals:
            zeros = arrays.zeros(
                place.span.device, (place.span.size // place.dtype.itemsize,), place.dtype
            )
            self._totals[place.span] = self._tracked(zeros)
        apply(np.add.at, self._totals[place.span], _positions(place), gradient)

    def take(self, place: Place) -> Any:
        if (gradient := self.view(place)) is None:
            return None
        total, positions = self._totals[place.span], _positions(place)
        is_taken, is_first = np.zeros(total.size, np.bool_), np.zeros(place.shape, np.bool_)
        is_taken[positions] = True
        is_first.reshape(-1)[np.unique(positions, return_index=True)[1]] = True
        self._totals[place.span] = apply(np.where, is_taken, 0, total)
        return apply(np.where, is_first, gradient, 0)

    def drop(self, span: Span) -> None:
        self._totals.pop(span, None)

    def pull(self, node: Node, cotangents: list[Any]) -> Sequence[Any]:
        if node.pullback is unchanged:
            return cotangents
        recorded = getattr(node.pullback, "recorded", None)
        if recorded is None:
            node.pullback([None if c is None else c._data for c in cotangents])
            raise NotImplementedError("`create_graph` cannot go through a custom gradient")
        given = [c if c is None or is_tracked(c) else self._tracked(c._data) for c in cotangents]
        return recorded(given, functools.partial(self._input, node))  # type: ignore[no-any-return]

    def _tracked(self, array: NDArray) -> Any:
        tensor = self._cls._holding(array.view())
        Node(unchanged, made=[elements_of(tensor)])
        return tensor

    def _input(self, node: Node, position: int, value: Any) -> TensorBase:
        """A tensor that stands for one of a node's inputs, as it was then."""
        tensor: TensorBase = self._cls._holding(arrays.copied(value), is_scalar=np.isscalar(value))
        node.read_again(position, elements_of(tensor))
        return tensor
