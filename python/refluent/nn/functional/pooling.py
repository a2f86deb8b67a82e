"""Pooling, along one axis at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.functional.overrides import stop_gradient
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
from refluent.ops.neural import constant
from refluent.runtime.operations import compiled_operation

# A longer window is a loop, not one fused kernel.
_LONGEST_UNROLLED = 8


def max_pool1d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Any:
    return _pool(input, "max", (1, kernel_size, stride, padding, dilation, ceil_mode))


def max_pool2d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Any:
    """The first of equal maxima gets the whole gradient."""
    return _pool(input, "max", (2, kernel_size, stride, padding, dilation, ceil_mode))


def avg_pool1d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Any:
    kind = "mean with padding" if count_include_pad else "mean"
    return _pool(input, kind, (1, kernel_size, stride, padding, 1, ceil_mode))


def avg_pool2d(
    input: Any,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    settings = 2, kernel_size, stride, padding, 1, ceil_mode
    if divisor_override is not None:
        return np.divide(_pool(input, "sum", settings), divisor_override)
    return _pool(input, "mean with padding" if count_include_pad else "mean", settings)


def adaptive_avg_pool1d(input: Any, output_size: Sizes) -> Any:
    return _adapt(input, "mean", 1, output_size)


def adaptive_avg_pool2d(input: Any, output_size: Any) -> Any:
    """A size of None leaves that axis as it is."""
    return _adapt(input, "mean", 2, output_size)


def adaptive_max_pool1d(input: Any, output_size: Sizes) -> Any:
    return _adapt(input, "max", 1, output_size)


def adaptive_max_pool2d(input: Any, output_size: Any) -> Any:
    return _adapt(input, "max", 2, output_size)


@compiled_operation
def _pool(input: Any, kind: str, settings: Any) -> Any:
    rank, kernel, stride, padding, dilation, rounds_up = constant(settings)
    kernel, dilation = per_axis(kernel, rank, "kernel_size"), per_axis(dilation, rank, "dilation")
    stride = kernel if stride is None else per_axis(stride, rank, "stride")
    padding, x = (
        padding_pairs(padding, rank),
        np.asarray(input) if kind == "max" else widened(input),
    )
    require_batch(x, rank)
    # Rows come before columns, so that "first" means first in row-major order.
    for place in (1, 0)[2 - rank :]:
        axis, extent = place - rank, (kernel[place] - 1) * dilation[place] + 1
        before, after = margins(padding, place, x.shape[axis], extent, stride[place])
        window = kernel[place], stride[place], dilation[place], before, after, rounds_up
        x = _pool_along(x, kind, axis, *window)
    return narrowed(x, input)


def _along(x: Any, axis: int, part: Any) -> Any:
    return x[..., part] if axis == -1 else x[..., part, :]


def _pool_along(
    x: Any,
    kind: str,
    axis: int,
    kernel: int,
    stride: int,
    dilation: int,
    before: int,
    after: int,
    rounds_up: bool,
) -> Any:
    size, extent = x.shape[axis], (kernel - 1) * dilation + 1
    if max(before, after) >= extent:
        raise ValueError("padding must be smaller than the window")
    count = window_count(before + size + after + (stride - 1) * rounds_up, extent, stride)
    if rounds_up:
        count = min(count, (before + size - 1) // stride + 1)
    span = (count - 1) * stride + 1
    if rounds_up or before + after:
        x = _padded(x, axis, before, max(span + extent - 1, before + size), kind)
    result = _along(x, axis, slice(0, span, stride)).copy()
    for tap in range(1, kernel):
        first = (constant(tap) if kernel <= _LONGEST_UNROLLED else tap) * dilation
        values = _along(x, axis, slice(first, first + span, stride))
        result = _larger(result, values) if kind == "max" else result + values
    if kind in ("max", "sum"):
        return result
    starts = np.arange(count) * stride - before
    low, high = (0, size) if kind == "mean" else (-before, size + after)
    terms = (np.minimum(starts + kernel, high) - np.maximum(starts, low)).astype(x.dtype)
    return result / (terms if axis == -1 else terms[:, None])


def _padded(x: Any, axis: int, before: int, length: int, kind: str) -> Any:
    shape = (*x.shape[:-1], length) if axis == -1 else (*x.shape[:-2], length, x.shape[-1])
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    padded, end = np.empty(shape, x.dtype), before + x.shape[axis]
    _along(padded, axis, slice(0, before))[...] = lowest if kind == "max" else 0
    _along(padded, axis, slice(before, end))[...] = x
    _along(padded, axis, slice(end, length))[...] = lowest if kind == "max" else 0
    return padded


def _larger(first: Any, second: Any) -> Any:
    return np.where((second > first) | (second != second), second, first)


@compiled_operation
def _adapt(input: Any, kind: str, rank: int, output_size: Any) -> Any:
    rank, sizes = constant((rank, output_size))
    sizes = tuple(sizes) if isinstance(sizes, (tuple, list)) else (sizes,) * rank
    x = np.asarray(input) if kind == "max" else widened(input)
    require_batch(x, rank)
    if len(sizes) != rank:
        raise ValueError(f"output_size needs one number, or {rank} of them")
    if min(x.shape[-rank:]) < 1:
        raise ValueError("an empty axis cannot be pooled")
    if kind == "mean" and sizes == (1,) * rank:
        return narrowed(x.mean((-2, -1)[-rank:], keepdims=True), input)
    for axis in (-1, -2)[:rank]:
        if sizes[axis] is not None:
            x = _adapt_along(x, kind, axis, per_axis(sizes[axis], 1, "output_size")[0])
    return narrowed(x, input)


def _adapt_along(x: Any, kind: str, axis: int, count: int) -> Any:
    """Window i is from floor(i * size / count) to ceil((i + 1) * size / count)."""
    rows = x if axis == -1 else x.swapaxes(-1, -2)
    size, places = rows.shape[-1], np.arange(count)
    starts, ends = places * size // count, ((places + 1) * size + count - 1) // count
    taps = starts[:, None] + np.arange((size + count - 2) // count + 1)
    windows = np.take(rows, np.minimum(taps, ends[:, None] - 1), -1)
    if kind == "max":
        first = np.argmax(stop_gradient(windows), -1, keepdims=True)
        pooled = np.take_along_axis(windows, first, -1)[..., 0]
    else:
        pooled = np.where(taps < ends[:, None], windows, 0).sum(-1) / (ends - starts).astype(
            x.dtype
        )
    return pooled if axis == -1 else np.ascontiguousarray(pooled.swapaxes(-1, -2))
