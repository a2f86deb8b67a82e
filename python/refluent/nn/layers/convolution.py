"""Convolution layers."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from refluent.nn import functional
from refluent.nn.functional.windows import Padding, Sizes, padding_pairs, per_axis
from refluent.nn.layers.basic import scattered
from refluent.nn.module import Module


class _Conv(Module):
    _rank: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        *,
        dtype: Any = np.float32,
    ) -> None:
        if groups < 1 or in_channels % groups or out_channels % groups:
            raise ValueError(f"groups={groups} must divide in_channels and out_channels")
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise ValueError("padding_mode must be 'zeros', 'reflect', 'replicate' or 'circular'")
        padding_pairs(padding, self._rank)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size = per_axis(kernel_size, self._rank, "kernel_size")
        self.stride, self.padding = per_axis(stride, self._rank, "stride"), padding
        self.dilation = per_axis(dilation, self._rank, "dilation")
        self.groups, self.padding_mode = groups, padding_mode
        window = in_channels // groups, *self.kernel_size
        self.weight = scattered((out_channels, *window), math.prod(window), dtype)
        self.bias = scattered((out_channels,), math.prod(window), dtype) if bias else None

    def forward(self, input: Any) -> Any:
        convolve = functional.conv1d if len(self.kernel_size) == 1 else functional.conv2d
        settings = self.stride, self.padding, self.dilation, self.groups, self.padding_mode
        return convolve(input, self.weight, self.bias, *settings)


class Conv1d(_Conv):
    _rank = 1


class Conv2d(_Conv):
    _rank = 2
