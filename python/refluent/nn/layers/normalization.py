"""Normalization layers."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from refluent.nn import functional
from refluent.nn.functional.windows import Sizes
from refluent.nn.module import Module
from refluent.tensor.tensor import Parameter


class _Affine(Module):
    def __init__(self, shape: Any, has_weight: bool, has_bias: bool, dtype: Any) -> None:
        self.weight = Parameter(np.ones(shape, dtype)) if has_weight else None
        self.bias = Parameter(np.zeros(shape, dtype)) if has_bias else None


class _BatchNorm(_Affine):
    """With `momentum=None`, the running statistics are the plain averages over all batches."""

    _ranks: ClassVar[tuple[int, ...]]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        dtype: Any = np.float32,
    ) -> None:
        super().__init__(num_features, affine, affine, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        for name, start in (
            ("running_mean", np.zeros(num_features, dtype)),
            ("running_var", np.ones(num_features, dtype)),
            ("num_batches_tracked", np.zeros((), np.int64)),
        ):
            self.register_buffer(name, start if track_running_stats else None)

    def forward(self, input: Any) -> Any:
        if np.ndim(input) not in self._ranks:
            raise ValueError(f"{type(self).__name__} does not take the shape {np.shape(input)}")
        is_counted = self.training and self.num_batches_tracked is not None
        momentum = self.momentum
        if momentum is None:
            momentum = 1 / (self.num_batches_tracked.item() + 1) if is_counted else 0.0
        state = self.running_mean, self.running_var, self.weight, self.bias
        uses_batch = self.training or self.running_mean is None
        output = functional.batch_norm(input, *state, uses_batch, momentum, self.eps)
        if is_counted:
            self.num_batches_tracked[...] += 1
        return output


class BatchNorm1d(_BatchNorm):
    _ranks = 2, 3


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class LayerNorm(_Affine):
    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        *,
        dtype: Any = np.float32,
    ) -> None:
        super().__init__(normalized_shape, elementwise_affine, elementwise_affine and bias, dtype)
        self.normalized_shape, self.eps = np.broadcast_shapes(normalized_shape), eps

    def forward(self, input: Any) -> Any:
        return functional.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class GroupNorm(_Affine):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        *,
        dtype: Any = np.float32,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(f"num_groups={num_groups} must divide num_channels={num_channels}")
        super().__init__(num_channels, affine, affine, dtype)
        self.num_groups, self.num_channels, self.eps = num_groups, num_channels, eps

    def forward(self, input: Any) -> Any:
        return functional.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)
