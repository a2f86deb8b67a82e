"""Activations, losses and the like, over `refluent.nn.functional`."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.mindspore.common.tensor import Tensor
from refluent.compat.mindspore.context import require_device
from refluent.compat.unsupported import require_default
from refluent.nn import functional as ours
from refluent.optim import clipping


def checked(input: Any) -> Any:
    require_device()
    if not isinstance(input, Tensor):
        raise TypeError("the input must be a Tensor")
    return input


def relu(input: Any, inplace: bool = False) -> Any:
    result = ours.relu(checked(input))
    if inplace:
        input[...] = result
    return input if inplace else result


def sigmoid(input: Any) -> Any:
    return ours.sigmoid(checked(input))


def gelu(input: Any, approximate: str = "none") -> Any:
    return ours.gelu(checked(input), approximate)


def leaky_relu(input: Any, alpha: float = 0.2) -> Any:
    return ours.leaky_relu(checked(input), alpha)


def hardshrink(input: Any, lambd: float = 0.5) -> Any:
    return ours.hardshrink(checked(input), lambd)


def softshrink(input: Any, lambd: float = 0.5) -> Any:
    return ours.softshrink(checked(input), lambd)


def softmax(input: Any, axis: Any = -1, *, dtype: Any = None) -> Any:
    if isinstance(axis, (tuple, list)):
        require_default("softmax", "axis", len(axis), 1)
        axis = axis[0]
    return ours.softmax(checked(input) if dtype is None else input.astype(dtype), axis)


def log_softmax(logits: Any, axis: int = -1) -> Any:
    return ours.log_softmax(checked(logits), axis)


def dropout(input: Any, p: float = 0.5, training: bool = True, seed: int | None = None) -> Any:
    require_default("dropout", "seed", seed, None)
    return ours.dropout(checked(input), p, training)


def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Any:
    return ours.cross_entropy(
        checked(input),
        checked(target),
        weight,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )


def _broadcast(input: Any, target: Any) -> Any:
    if checked(input).shape == checked(target).shape:
        return input, target
    return np.broadcast_arrays(input, target)


def mse_loss(input: Any, target: Any, reduction: str = "mean") -> Any:
    input, target = _broadcast(input, target)
    return ours.mse_loss(input, target, reduction)


def l1_loss(input: Any, target: Any, reduction: str = "mean") -> Any:
    input, target = _broadcast(input, target)
    return ours.l1_loss(input, target, reduction)


def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, pos_weight: Any = None, reduction: str = "mean"
) -> Any:
    return ours.binary_cross_entropy_with_logits(
        checked(input), checked(target), weight, reduction, pos_weight
    )


def clip_by_global_norm(x: Any, clip_norm: float = 1.0, use_norm: None = None) -> Any:
    require_default("clip_by_global_norm", "use_norm", use_norm, None)
    if clip_norm <= 0:
        raise ValueError("`clip_norm` must be positive")
    if isinstance(x, Tensor):
        return clip_by_global_norm((x,), clip_norm)[0]
    return tuple(clipping.clip_by_global_norm([checked(item) for item in x], clip_norm)[0])
