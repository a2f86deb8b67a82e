"""Convolution and pooling."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.mindspore.nn.layers import new_parameter
from refluent.compat.mindspore.ops.neural import checked
from refluent.compat.unsupported import require_default
from refluent.nn import functional as ours
from refluent.nn.functional.windows import per_axis


def _padding(pad_mode: str, padding: Any) -> Any:
    """As Refluent's functions take it."""
    mode, sizes = pad_mode.lower(), padding if isinstance(padding, (tuple, list)) else (padding,)
    if mode not in ("same", "valid", "pad"):
        raise ValueError(f"`pad_mode` must be 'same', 'valid' or 'pad', not {pad_mode!r}")
    if mode != "pad":
        if any(sizes):
            raise ValueError("`padding` needs pad_mode='pad'")
        return mode
    if len(sizes) == 4:
        return (sizes[0], sizes[1]), (sizes[2], sizes[3])
    return per_axis(sizes[0] if len(sizes) == 1 else sizes, 2, "padding", 0)


class Conv2d(Cell):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Any = None,
        bias_init: Any = None,
        data_format: str = "NCHW",
        dtype: Any = np.float32,
    ) -> None:
        super().__init__()
        require_default("Conv2d", "data_format", data_format, "NCHW")
        if group < 1 or in_channels % group or out_channels % group:
            raise ValueError("`group` must divide `in_channels` and `out_channels`")
        self.in_channels, self.out_channels, self.group = in_channels, out_channels, group
        self.kernel_size = per_axis(kernel_size, 2, "kernel_size")
        self.stride, self.dilation = (
            per_axis(stride, 2, "stride"),
            per_axis(dilation, 2, "dilation"),
        )
        self.pad_mode, self.padding, self.has_bias = pad_mode, padding, has_bias
        self._padding = _padding(pad_mode, padding)
        shape = out_channels, in_channels // group, *self.kernel_size
        fan_in = shape[1] * shape[2] * shape[3]
        self.weight = new_parameter(weight_init, shape, dtype, fan_in)
        self.bias = new_parameter(bias_init, (out_channels,), dtype, fan_in) if has_bias else None

    def construct(self, x: Any) -> Any:
        settings = self.stride, self._padding, self.dilation, self.group
        return ours.conv2d(checked(x), self.weight, self.bias, *settings)


class _Pool(Cell):
    def __init__(
        self, kernel_size: Any, stride: Any, pad_mode: str, padding: Any, ceil_mode: bool
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.ceil_mode = kernel_size, stride, ceil_mode
        self.pad_mode, self._padding = pad_mode, _padding(pad_mode, padding)


class MaxPool2d(_Pool):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Any = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        require_default("MaxPool2d", "return_indices", return_indices, False)
        require_default("MaxPool2d", "data_format", data_format, "NCHW")
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode)
        self.dilation = dilation

    def construct(self, x: Any) -> Any:
        settings = self.kernel_size, self.stride, self._padding, self.dilation, self.ceil_mode
        return ours.max_pool2d(checked(x), *settings)


class AvgPool2d(_Pool):
    def __init__(
        self,
        kernel_size: Any = 1,
        stride: Any = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        require_default("AvgPool2d", "data_format", data_format, "NCHW")
        super().__init__(kernel_size, stride, pad_mode, padding, ceil_mode)
        # What "same" adds never counts.
        self._counts_padding = count_include_pad and self._padding != "same"
        self.divisor_override = divisor_override

    def construct(self, x: Any) -> Any:
        settings = self.kernel_size, self.stride, self._padding, self.ceil_mode
        return ours.avg_pool2d(checked(x), *settings, self._counts_padding, self.divisor_override)
