"""The functions of `nn.functional` for images, whose channels may come first or last."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.paddle.tensor._core import checked, integers
from refluent.compat.unsupported import require_default
from refluent.nn import functional as ours


def _is_channels_last(data_format: str) -> bool:
    if data_format not in ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"):
        raise ValueError(f"there is no data format {data_format!r}")
    return data_format[1] != "C"


def _in_format(data_format: str, function: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    if not _is_channels_last(data_format):
        return function(checked(x), *args, **kwargs)
    return np.moveaxis(function(np.moveaxis(checked(x), -1, 1), *args, **kwargs), 1, -1)


def _sizes(setting: Any) -> Any:
    return tuple(setting) if isinstance(setting, (list, tuple)) else setting


def _padding(padding: Any, data_format: str) -> Any:
    """A name, a number, a number or two for each spatial axis, or a pair for every axis."""
    if isinstance(padding, str):
        return padding.lower()
    if not isinstance(padding, (list, tuple)):
        return padding
    rank = len(data_format) - 2
    if isinstance(padding[0], (list, tuple)):
        pairs = [tuple(pair) for pair in padding]
        others = pairs.pop(-1 if _is_channels_last(data_format) else 1), pairs.pop(0)
        if others != ((0, 0), (0, 0)):
            raise ValueError("the batch and the channels cannot be padded")
        return tuple(pairs)
    if len(padding) == 2 * rank:
        return tuple(zip(padding[::2], padding[1::2], strict=True))
    return tuple(padding)


def _convolution(function: Any, usual_format: str) -> Any:
    def convolve(
        x: Any,
        weight: Any,
        bias: Any = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        data_format: str = usual_format,
        *,
        padding_mode: str = "zeros",
    ) -> Any:
        window = _sizes(stride), _padding(padding, data_format), _sizes(dilation)
        return _in_format(data_format, function, x, weight, bias, *window, groups, padding_mode)

    return convolve


conv1d, conv2d = _convolution(ours.conv1d, "NCL"), _convolution(ours.conv2d, "NCHW")


def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
) -> Any:
    require_default("max_pool2d", "return_mask", return_mask, False)
    window = _sizes(kernel_size), _sizes(stride), _padding(padding, data_format)
    return _in_format(data_format, ours.max_pool2d, x, *window, 1, ceil_mode)


def avg_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: Any = None,
    data_format: str = "NCHW",
) -> Any:
    window = _sizes(kernel_size), _sizes(stride), _padding(padding, data_format)
    settings = ceil_mode, not exclusive, divisor_override
    return _in_format(data_format, ours.avg_pool2d, x, *window, *settings)


def adaptive_avg_pool2d(x: Any, output_size: Any, data_format: str = "NCHW") -> Any:
    return _in_format(data_format, ours.adaptive_avg_pool2d, x, _sizes(output_size))


def batch_norm(
    x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
) -> Any:
    uses_batch = training if use_global_stats is None else not use_global_stats
    state = running_mean, running_var, weight, bias
    settings = uses_batch, 1 - momentum, epsilon
    return _in_format(data_format, ours.batch_norm, x, *state, *settings, unbiased=False)


def pad(
    x: Any,
    pad: Any,
    mode: str = "constant",
    value: float = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
) -> Any:
    """Widths for every axis start from the first. Fewer start from the last spatial axis."""
    widths = integers(pad)
    if mode != "constant" or len(widths) != 2 * checked(x).ndim:
        return _in_format(data_format or "NC", ours.pad, x, widths, mode, value)
    if pad_from_left_axis:
        pairs = list(zip(widths[-2::-2], widths[::-2], strict=True))
        widths = integers([width for pair in pairs for width in pair])
    return ours.pad(x, widths, mode, value)
