"""The functions of `nn.functional` that work on elements or on rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.paddle._dtypes import dtype_or
from refluent.compat.paddle.tensor._core import checked, converted, floating, integers
from refluent.compat.unsupported import require_default
from refluent.nn import functional as ours
from refluent.nn.functional.basic import require_probability


def linear(x: Any, weight: Any, bias: Any = None) -> Any:
    product = checked(x) @ checked(weight)
    return product if bias is None else product + bias


def _plain(function: Any) -> Any:
    def activation(x: Any) -> Any:
        return function(floating(x))

    return activation


relu6, sigmoid, tanh = _plain(ours.relu6), _plain(ours.sigmoid), _plain(ours.tanh)
silu, hardswish, log_sigmoid = _plain(ours.silu), _plain(ours.hardswish), _plain(ours.logsigmoid)


def relu(x: Any) -> Any:
    return ours.relu(checked(x))


def leaky_relu(x: Any, negative_slope: float = 0.01) -> Any:
    return ours.leaky_relu(floating(x), negative_slope)


def elu(x: Any, alpha: float = 1.0) -> Any:
    return ours.elu(floating(x), alpha)


def softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    return ours.softplus(floating(x), beta, threshold)


def hardshrink(x: Any, threshold: float = 0.5) -> Any:
    return ours.hardshrink(floating(x), threshold)


def softshrink(x: Any, threshold: float = 0.5) -> Any:
    return ours.softshrink(floating(x), threshold)


def gelu(x: Any, approximate: Any = False) -> Any:
    form = approximate if isinstance(approximate, str) else "tanh" if approximate else "none"
    return ours.gelu(floating(x), form)


def softmax(x: Any, axis: int = -1, dtype: Any = None) -> Any:
    return ours.softmax(floating(converted(checked(x), dtype_or(dtype, x.dtype))), axis)


def log_softmax(x: Any, axis: int = -1, dtype: Any = None) -> Any:
    return ours.log_softmax(floating(converted(checked(x), dtype_or(dtype, x.dtype))), axis)


def dropout(
    x: Any, p: float = 0.5, axis: Any = None, training: bool = True, mode: str = "upscale_in_train"
) -> Any:
    """With `axis`, there is one choice for each position along those axes."""
    if mode not in ("upscale_in_train", "downscale_in_infer"):
        raise ValueError("mode must be 'upscale_in_train' or 'downscale_in_infer'")
    require_probability(p)
    shape = None
    if axis is not None:
        axes = [a % x.ndim for a in integers(axis)]
        shape = [size if a in axes else 1 for a, size in enumerate(np.shape(x))]
    kept = ours.dropout(checked(x), p, training, shape=shape)
    return kept if mode == "upscale_in_train" else kept * (1 - p)


def one_hot(x: Any, num_classes: int = -1) -> Any:
    return converted(ours.one_hot(checked(x), num_classes), np.float32)


def embedding(x: Any, weight: Any, padding_idx: int | None = None, sparse: bool = False) -> Any:
    """The row at `padding_idx` reads as zeros."""
    require_default("embedding", "sparse", sparse, False)
    rows = ours.embedding(checked(x), weight, padding_idx)
    if padding_idx is None:
        return rows
    return np.where((x == padding_idx % np.shape(weight)[0])[..., None], 0, rows)


def layer_norm(
    x: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, epsilon: float = 1e-5
) -> Any:
    """The weight and the bias are flat."""
    shape = integers(normalized_shape)
    if len(shape) > 1:
        weight = None if weight is None else np.reshape(weight, shape)
        bias = None if bias is None else np.reshape(bias, shape)
    return ours.layer_norm(checked(x), shape, weight, bias, epsilon)
