"""Starting a backward pass from tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from refluent.tensor.base import TensorBase, elements_of, is_tracked
from refluent.tensor.operations import leaves_of
from refluent.tensor.tape import Seed, sweep

NOT_TRACKED = "this tensor does not depend on any tensor that requires a gradient"
NEEDS_COTANGENT = "`backward` needs a `gradient` for a tensor with more than one element"
WRONG_SHAPE = "a gradient of shape {} is given for a tensor of shape {}"


class Variable:
    """The pullback of a tensor that stands for an argument of `grad`, outside compiled code."""

    __slots__ = ("_original",)

    def __init__(self, original: Any) -> None:
        self._original = weakref.ref(original) if isinstance(original, TensorBase) else None

    @property
    def original(self) -> TensorBase | None:
        return self._original() if self._original else None

    def __call__(self, cotangents: list[Any]) -> Sequence[Any]:
        return cotangents


def reaching(weights: Any, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function that reaches some tensors by itself, as if it had been given `weights`.

    So `grad(lambda ws, x: reaching(ws, model, x))(model.parameters(), x)` is by the parameters.
    """
    replaced = {}
    for weight in leaves_of(weights):
        node = weight._history.node if isinstance(weight, TensorBase) else None
        original = (
            node.pullback.original if node and isinstance(node.pullback, Variable) else weight
        )
        if not isinstance(original, TensorBase):
            raise TypeError("a weight must be a tensor")
        if id(original) in replaced:
            raise ValueError("a weight is listed twice")
        replaced[id(original)] = original, original._history, weight._history
    try:
        for original, _, history in replaced.values():
            original._history = history
        return function(*args, **kwargs)
    finally:
        for original, history, _ in replaced.values():
            original._history = history


def _seed(tensor: TensorBase, cotangent: Any) -> tuple[Seed, Any]:
    data = tensor._data
    if not is_tracked(tensor):
        raise RuntimeError(NOT_TRACKED)
    if cotangent is None:
        if data.size != 1:
            raise ValueError(NEEDS_COTANGENT)
        cotangent = np.ones_like(data)
    given = np.asarray(cotangent._data if isinstance(cotangent, TensorBase) else cotangent)
    if given.shape != data.shape:
        raise ValueError(WRONG_SHAPE.format(given.shape, data.shape))
    return Seed.of(elements_of(tensor)), given.astype(data.dtype, casting="same_kind", copy=False)


def backward(tensor: TensorBase, cotangent: Any, *, retain_graph: bool) -> None:
    sweep([_seed(tensor, cotangent)], None, retain=retain_graph)


def gradients(
    outputs: Sequence[TensorBase],
    inputs: Sequence[TensorBase],
    cotangents: Sequence[Any] | None = None,
    *,
    retain_graph: bool = False,
) -> list[Any]:
    """The gradient by each input, leaf or not, or None if it is unused. No `grad` changes."""
    if not all(map(is_tracked, inputs)):
        raise RuntimeError("a tensor to differentiate by does not require a gradient")
    given = [None] * len(outputs) if cotangents is None else cotangents
    seeds = [_seed(output, cotangent) for output, cotangent in zip(outputs, given, strict=True)]
    found = sweep(seeds, [Seed.of(elements_of(x)) for x in inputs], retain=retain_graph)
    return [
        None if gradient is None else x._result_class._holding(gradient)
        for x, gradient in zip(inputs, found, strict=True)
    ]
