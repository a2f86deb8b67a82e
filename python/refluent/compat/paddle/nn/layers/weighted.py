"""Layers with a weight and a bias."""

from __future__ import annotations

import math
from typing import Any

from refluent.compat.paddle._initializers import Constant, Normal
from refluent.compat.paddle.framework import ParamAttr
from refluent.compat.paddle.nn import _activations, _windows
from refluent.compat.paddle.nn.layers.base import Layer
from refluent.compat.paddle.tensor._core import integers
from refluent.compat.unsupported import require_default
from refluent.nn.functional.windows import per_axis


class Linear(Layer):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name, None)
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Any) -> Any:
        return _activations.linear(input, self.weight, self.bias)


class Embedding(Layer):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        sparse: bool = False,
        weight_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name, None)
        require_default("Embedding", "sparse", sparse, False)
        self._padding_idx = padding_idx
        self.weight = self.create_parameter([num_embeddings, embedding_dim], weight_attr)
        if padding_idx is not None:
            self.weight.detach()[padding_idx] = 0

    def forward(self, x: Any) -> Any:
        return _activations.embedding(x, self.weight, self._padding_idx)


class _Convolution(Layer):
    _data_format: str

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__(None, None)
        if in_channels % groups or out_channels % groups:
            raise ValueError("the numbers of channels must be divisible by `groups`")
        kernel = per_axis(kernel_size, len(self._data_format) - 2, "kernel_size")
        self._settings = stride, padding, dilation, groups, data_format or self._data_format
        self._padding_mode = padding_mode
        usual = Normal(0.0, math.sqrt(2 / (math.prod(kernel) * in_channels)))
        shape = [out_channels, in_channels // groups, *kernel]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=usual)
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Any) -> Any:
        convolve = _windows.conv1d if self._data_format == "NCL" else _windows.conv2d
        return convolve(x, self.weight, self.bias, *self._settings, padding_mode=self._padding_mode)


class Conv1D(_Convolution):
    _data_format = "NCL"


class Conv2D(_Convolution):
    _data_format = "NCHW"


class LayerNorm(Layer):
    def __init__(
        self,
        normalized_shape: Any,
        epsilon: float = 1e-5,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name, None)
        self._normalized_shape, self._epsilon = integers(normalized_shape), epsilon
        shape = [math.prod(self._normalized_shape)]
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=Constant(1.0))
        self.bias = self.create_parameter(shape, bias_attr, is_bias=True)

    def forward(self, input: Any) -> Any:
        shape = self._normalized_shape
        return _activations.layer_norm(input, shape, self.weight, self.bias, self._epsilon)


class _BatchNorm(Layer):
    """The running statistics are parameters that are not trainable."""

    _data_format: str
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str | None = None,
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name, None)
        self._settings = momentum, epsilon, data_format or self._data_format, use_global_stats
        shape, frozen, one = [num_features], ParamAttr(trainable=False), Constant(1.0)
        self.weight = self.create_parameter(shape, weight_attr, default_initializer=one)
        self.bias = self.create_parameter(shape, bias_attr, is_bias=True)
        self._mean = self.create_parameter(shape, frozen, is_bias=True)
        self._variance = self.create_parameter(shape, frozen, default_initializer=one)

    def forward(self, input: Any) -> Any:
        if input.ndim not in self._ranks:
            raise ValueError(f"this batch norm does not take an input of {input.ndim} dimensions")
        state = self._mean, self._variance, self.weight, self.bias
        return _windows.batch_norm(input, *state, self.training, *self._settings)


class BatchNorm1D(_BatchNorm):
    _data_format, _ranks = "NCL", (2, 3)


class BatchNorm2D(_BatchNorm):
    _data_format, _ranks = "NCHW", (4,)
