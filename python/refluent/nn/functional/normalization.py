"""Normalizations. Each finds the mean first and the variance about it, in at least float32."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from refluent.functional.overrides import stop_gradient
from refluent.nn.functional.precision import narrowed, widened
from refluent.nn.functional.windows import Sizes
from refluent.runtime.operations import compiled_operation, operation


def _require_shapes(shape: tuple[int, ...], *arrays: Any) -> None:
    for array in arrays:
        if array is not None and np.shape(array) != shape:
            raise ValueError(
                f"the input needs weights and statistics of shape {shape}, not {np.shape(array)}"
            )


def _affine(y: Any, weight: Any, bias: Any, shape: tuple[int, ...]) -> Any:
    y = y if weight is None else y * widened(weight).reshape(shape)
    return y if bias is None else y + widened(bias).reshape(shape)


def _standardized(x: Any, axes: tuple[int, ...], eps: float) -> tuple[Any, Any, Any]:
    mean = x.mean(axes, keepdims=True)
    variance = np.square(x - mean).mean(axes, keepdims=True)
    return (x - mean) * (1 / np.sqrt(variance + eps)), mean, variance


@compiled_operation
def batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    unbiased: bool = True,
) -> Any:
    """Normalizes each channel, on axis 1.

    In training, the running statistics move by `momentum` towards the batch's, in place.
    `unbiased` says which variance of the batch that is.
    """
    x = widened(input)
    if x.ndim < 2:
        raise ValueError(f"batch_norm needs an input of shape (N, C, ...), not {x.shape}")
    _require_shapes(x.shape[1:2], running_mean, running_var, weight, bias)
    shape = (x.shape[1], *(1,) * (x.ndim - 2))
    if not training:
        if running_mean is None or running_var is None:
            raise ValueError("batch_norm needs running statistics outside training")
        scale = _affine(1 / np.sqrt(widened(running_var) + eps), weight, None, x.shape[1:2])
        y = _affine(x - widened(running_mean).reshape(shape), scale, bias, shape)
        return narrowed(y, input)
    count = x.shape[0] * math.prod(x.shape[2:])
    if count < 1 + unbiased:
        raise ValueError(f"an input of shape {x.shape} has too few values in a channel to train")
    y, mean, variance = _standardized(x, (0, *range(2, x.ndim)), eps)
    _move(running_mean, mean, momentum)
    _move(running_var, variance * (count / (count - unbiased)), momentum)
    return narrowed(_affine(y, weight, bias, shape), input)


def _move(running: Any, batch: Any, momentum: float) -> None:
    if running is not None:
        target = stop_gradient(batch).reshape(running.shape)
        running[...] = (1 - momentum) * widened(running) + momentum * target


def _last_axes(x: Any, normalized_shape: Any) -> tuple[int, ...]:
    is_several = isinstance(normalized_shape, (tuple, list))
    shape = tuple(normalized_shape) if is_several else (normalized_shape,)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"an input of shape {x.shape} does not end in {shape}")
    return tuple(range(x.ndim - len(shape), x.ndim))


@compiled_operation
def layer_norm(
    input: Any, normalized_shape: Sizes, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    x = widened(input)
    axes = _last_axes(x, normalized_shape)
    _require_shapes(x.shape[axes[0] :], weight, bias)
    return narrowed(
        _affine(_standardized(x, axes, eps)[0], weight, bias, x.shape[axes[0] :]), input
    )


@compiled_operation
def group_norm(
    input: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    x = np.ascontiguousarray(widened(input))
    if x.ndim < 2 or num_groups < 1 or x.shape[1] % num_groups:
        raise ValueError(f"the channels of shape {x.shape} do not make {num_groups} groups")
    _require_shapes(x.shape[1:2], weight, bias)
    groups = x.reshape(x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups)
    y = _standardized(groups, (2,), eps)[0].reshape(x.shape)
    return narrowed(_affine(y, weight, bias, (x.shape[1], *(1,) * (x.ndim - 2))), input)


@operation
def normalize(input: Any, p: float = 2.0, dim: int = 1, eps: float = 1e-12) -> Any:
    """Divides by the `p`-norm along an axis, or by `eps` if that is larger."""
    x = widened(input)
    norm = np.linalg.norm(x, p, dim, keepdims=True)
    return narrowed(x / np.where(norm < eps, eps, norm), input)
