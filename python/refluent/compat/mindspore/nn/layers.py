"""Dense layers, embeddings and normalizations."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from refluent.compat.mindspore.common.initializer import Uniform, initializer
from refluent.compat.mindspore.common.parameter import Parameter
from refluent.compat.mindspore.common.tensor import normalized
from refluent.compat.mindspore.nn.activations import get_activation
from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.mindspore.ops.neural import checked
from refluent.compat.unsupported import require_default
from refluent.nn import functional as ours


def new_parameter(init: Any, shape: Any, dtype: Any, fan_in: int = 1) -> Any:
    """The default is uniform within `1 / sqrt(fan_in)`."""
    for size in shape:
        if not isinstance(size, (int, np.integer)):
            raise TypeError(f"the size of a layer must be an int, not {size!r}")
        if size <= 0:
            raise ValueError(f"the size of a layer must be positive, not {size}")
    init = Uniform(1 / math.sqrt(fan_in)) if init is None else init
    return Parameter(initializer(init, shape, dtype))


class Dense(Cell):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        activation: Any = None,
        dtype: Any = np.float32,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.has_bias = in_channels, out_channels, has_bias
        self.weight = new_parameter(weight_init, (out_channels, in_channels), dtype, in_channels)
        self.bias = (
            new_parameter(bias_init, (out_channels,), dtype, in_channels) if has_bias else None
        )
        self.activation = get_activation(activation) if isinstance(activation, str) else activation

    def construct(self, x: Any) -> Any:
        y = ours.linear(checked(x), self.weight, self.bias)
        return y if self.activation is None else self.activation(y)


class Embedding(Cell):
    def __init__(
        self,
        vocab_size: int,
        embedding_size: int,
        use_one_hot: bool = False,
        embedding_table: Any = "normal",
        dtype: Any = np.float32,
        padding_idx: int | None = None,
    ) -> None:
        """`use_one_hot` is another way to the same values. The padding row is only made zero."""
        super().__init__()
        self.vocab_size, self.embedding_size = vocab_size, embedding_size
        self.use_one_hot, self.padding_idx = use_one_hot, padding_idx
        self.embedding_table = new_parameter(embedding_table, (vocab_size, embedding_size), dtype)
        if padding_idx is not None:
            self.embedding_table[padding_idx] = 0

    def construct(self, ids: Any) -> Any:
        return ours.embedding(checked(ids), self.embedding_table)


class _BatchNorm(Cell):
    ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: Any = np.float32,
    ) -> None:
        super().__init__()
        require_default("BatchNorm", "data_format", data_format, "NCHW")
        if not 0 <= momentum <= 1:
            raise ValueError("`momentum` must be from 0 to 1")
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.use_batch_statistics = use_batch_statistics
        self.moving_mean = new_parameter(moving_mean_init, (num_features,), dtype)
        self.moving_variance = new_parameter(moving_var_init, (num_features,), dtype)
        self.gamma = new_parameter(gamma_init, (num_features,), dtype)
        self.beta = new_parameter(beta_init, (num_features,), dtype)
        self.moving_mean.name, self.moving_variance.name = "mean", "variance"
        self.moving_mean.requires_grad = self.moving_variance.requires_grad = False
        self.gamma.requires_grad = self.beta.requires_grad = affine

    def construct(self, x: Any) -> Any:
        if checked(x).ndim not in self.ranks:
            raise ValueError(f"`{type(self).__name__}` does not take an input of shape {x.shape}")
        learns = self.training if self.use_batch_statistics is None else self.use_batch_statistics
        state = self.moving_mean, self.moving_variance, self.gamma, self.beta
        has_spread = x.size > x.shape[1]
        return ours.batch_norm(x, *state, learns, 1 - self.momentum, self.eps, unbiased=has_spread)


class BatchNorm1d(_BatchNorm):
    ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    ranks = (4,)


class LayerNorm(Cell):
    def __init__(
        self,
        normalized_shape: Any,
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        epsilon: float = 1e-7,
        dtype: Any = np.float32,
    ) -> None:
        super().__init__()
        if not isinstance(normalized_shape, (tuple, list)):
            raise TypeError("`normalized_shape` must be a tuple or a list of ints")
        self.normalized_shape, self.epsilon = normalized_shape, epsilon
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.gamma = new_parameter(gamma_init, normalized_shape, dtype)
        self.beta = new_parameter(beta_init, normalized_shape, dtype)

    def construct(self, input_x: Any) -> Any:
        shape, rank = checked(input_x).shape, input_x.ndim
        if shape[normalized(self.begin_params_axis, rank) :] != self.gamma.shape:
            raise ValueError("from `begin_params_axis` on, the shape must be `normalized_shape`")
        unit = ours.layer_norm(
            input_x, shape[normalized(self.begin_norm_axis, rank) :], eps=self.epsilon
        )
        return (unit * self.gamma + self.beta).astype(input_x.dtype, copy=False)
