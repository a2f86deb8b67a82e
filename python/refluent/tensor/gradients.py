"""Starting a backward pass from tensors."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from refluent import devices
from refluent.tensor.base import TensorBase, elements_of, is_tracked, result_class
from refluent.tensor.higher_order import RecordedShadows
from refluent.tensor.operations import leaves_of
from refluent.tensor.placement import IN_USE, settle
from refluent.tensor.tape import Seed, sweep

NOT_TRACKED = "this tensor does not depend on any tensor that requires a gradient"
INPUT_NOT_TRACKED = "a tensor to differentiate by does not require a gradient"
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
    if IN_USE:
        settle([tensor, cotangent])
    data = tensor._data
    if not is_tracked(tensor):
        raise RuntimeError(NOT_TRACKED)
    if cotangent is None:
        if data.size != 1:
            raise ValueError(NEEDS_COTANGENT)
        cotangent = np.ones(data.shape, data.dtype)
    if isinstance(cotangent, TensorBase) and cotangent._data.device != data.device:
        raise devices.mixed(data.device, cotangent._data.device)
    given = cotangent._data if isinstance(cotangent, TensorBase) else np.asarray(cotangent)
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
    create_graph: bool = False,
    allow_untracked: bool = False,
) -> list[Any]:
    """The gradient by each input, leaf or not, or None if it is unused. No `grad` changes.

    With `create_graph`, they are tracked. With `allow_untracked`, such a tensor counts as unused.
    """
    wanted = [x for x in inputs if is_tracked(x)]
    if len(wanted) < len(inputs) and not allow_untracked:
        raise RuntimeError(INPUT_NOT_TRACKED)
    given = [None] * len(outputs) if cotangents is None else cotangents
    seeds = []
    for output, cotangent in zip(outputs, given, strict=True):
        if is_tracked(output) or not allow_untracked:
            seed, array = _seed(output, cotangent)
            is_kept = create_graph and isinstance(cotangent, TensorBase)
            seeds.append((seed, cotangent if is_kept else array))
    shadows = RecordedShadows(result_class(map(type, wanted))) if create_graph and wanted else None
    places = [Seed.of(elements_of(x)) for x in wanted]
    found = iter(sweep(seeds, places, retain=retain_graph or create_graph, shadows=shadows))
    return [_like(x, next(found)) if is_tracked(x) else None for x in inputs]


def _like(variable: TensorBase, gradient: Any) -> Any:
    if isinstance(gradient, TensorBase):
        return variable._result_class._holding(gradient._data, gradient._history)
    return None if gradient is None else variable._result_class._holding(gradient)
