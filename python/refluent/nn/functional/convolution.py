"""Convolutions, which are cross-correlations, on channels-first arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.nn.functional.basic import pad
from refluent.nn.functional.precision import narrowed, widened
from refluent.nn.functional.windows import (
    Padding,
    Sizes,
    margins,
    padding_pairs,
    per_axis,
    require_batch,
    window_count,
)
from refluent.ops.neural import constant, convolve
from refluent.runtime.operations import compiled_operation


def conv1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    padding_mode: str = "zeros",
) -> Any:
    """Of [N, C, L] by a weight [O, C / groups, K]."""
    return _convolve(input, weight, bias, (1, stride, padding, dilation, groups), padding_mode)


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    padding_mode: str = "zeros",
) -> Any:
    """Of [N, C, H, W] by a weight [O, C / groups, KH, KW].

    `padding` may be `((top, bottom), (left, right))`, and "same" works with any stride.
    """
    return _convolve(input, weight, bias, (2, stride, padding, dilation, groups), padding_mode)


@compiled_operation
def _convolve(input: Any, weight: Any, bias: Any, settings: Any, mode: str) -> Any:
    rank, stride, padding, dilation, groups = constant(settings)
    stride, dilation = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
    padding, x, w = padding_pairs(padding, rank), widened(input), widened(weight)
    require_batch(x, rank)
    _require_fit(x, w, bias, rank, groups)
    is_single = x.ndim == rank + 1
    x = x[None] if is_single else x
    if rank == 1:
        x, w, stride, dilation = x[:, :, None], w[:, :, None], (1, *stride), (1, *dilation)
        padding = padding if isinstance(padding, str) else ((0, 0), *padding)
    y = _convolve_planes(x, w, stride, padding, dilation, mode)
    if bias is not None:
        y = y + widened(bias)[:, None, None]
    y = y[:, :, 0] if rank == 1 else y
    return narrowed(y[0] if is_single else y, input, weight, bias)


def _require_fit(x: Any, w: Any, bias: Any, rank: int, groups: int) -> None:
    if w.ndim != rank + 2 or min(w.shape) < 1:
        raise ValueError(f"a weight needs {rank + 2} dimensions and some elements, not {w.shape}")
    if groups < 1 or w.shape[0] % groups or x.shape[-1 - rank] != w.shape[1] * groups:
        raise ValueError(
            f"an input of shape {x.shape} does not fit a weight of shape {w.shape}"
            f" with groups={groups}"
        )
    if bias is not None and np.shape(bias) != w.shape[:1]:
        raise ValueError(f"the bias should have the shape {w.shape[:1]}, not {np.shape(bias)}")


def _convolve_planes(x: Any, w: Any, stride: Any, padding: Any, dilation: Any, mode: str) -> Any:
    height, width = (w.shape[2] - 1) * dilation[0] + 1, (w.shape[3] - 1) * dilation[1] + 1
    top, bottom = margins(padding, 0, x.shape[2], height, stride[0])
    left, right = margins(padding, 1, x.shape[3], width, stride[1])
    rows = window_count(top + x.shape[2] + bottom, height, stride[0])
    columns = window_count(left + x.shape[3] + right, width, stride[1])
    if mode != "zeros":
        x, top, left = pad(x, (left, right, top, bottom), mode), 0, 0
    dtype, shape = np.result_type(x.dtype, w.dtype), (x.shape[0], w.shape[0], rows, columns)
    operands = x.astype(dtype, copy=False), w.astype(dtype, copy=False)
    return convolve("conv", *operands, (*stride, top, left, *dilation), shape)
