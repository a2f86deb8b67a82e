"""Initial values, by Refluent's initialisers."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.mindspore.common.tensor import Tensor
from refluent.compat.unsupported import missing_names, not_supported
from refluent.nn import init as ours

__getattr__ = missing_names(__name__)


class Initializer:
    """A subclass fills an array in `_initialize`."""

    def _initialize(self, arr: Any) -> None:
        raise NotImplementedError

    def __call__(self, arr: Any) -> None:
        self._initialize(arr)


class Constant(Initializer):
    def __init__(self, value: Any) -> None:
        self.value = value

    def _initialize(self, arr: Any) -> None:
        arr[...] = self.value


class Zero(Constant):
    def __init__(self) -> None:
        super().__init__(0)


class One(Constant):
    def __init__(self) -> None:
        super().__init__(1)


class Normal(Initializer):
    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        self.sigma, self.mean = sigma, mean

    def _initialize(self, arr: Any) -> None:
        ours.normal_(arr, self.mean, self.sigma)


class TruncatedNormal(Initializer):
    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        self.sigma, self.mean, self.a, self.b = sigma, mean, a, b

    def _initialize(self, arr: Any) -> None:
        low, high = self.mean + self.a * self.sigma, self.mean + self.b * self.sigma
        ours.trunc_normal_(arr, self.mean, self.sigma, low, high)


class Uniform(Initializer):
    def __init__(self, scale: float = 0.07) -> None:
        self.scale = scale

    def _initialize(self, arr: Any) -> None:
        ours.uniform_(arr, -self.scale, self.scale)


class _Xavier(Initializer):
    def __init__(self, gain: float = 1) -> None:
        self.gain = gain


class XavierUniform(_Xavier):
    def _initialize(self, arr: Any) -> None:
        ours.xavier_uniform_(arr, self.gain)


class XavierNormal(_Xavier):
    def _initialize(self, arr: Any) -> None:
        ours.xavier_normal_(arr, self.gain)


class _He(Initializer):
    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        self.negative_slope, self.mode, self.nonlinearity = negative_slope, mode, nonlinearity


class HeUniform(_He):
    def _initialize(self, arr: Any) -> None:
        ours.kaiming_uniform_(arr, self.negative_slope, self.mode, self.nonlinearity)


class HeNormal(_He):
    def _initialize(self, arr: Any) -> None:
        ours.kaiming_normal_(arr, self.negative_slope, self.mode, self.nonlinearity)


def _named(name: str) -> Initializer:
    kinds = Normal, TruncatedNormal, Uniform, XavierUniform, XavierNormal, HeUniform, HeNormal
    by_name = {kind.__name__.lower(): kind for kind in (*kinds, Zero, One)}
    by_name |= {"zeros": Zero, "ones": One}
    if (key := name.lower().replace("_", "")) not in by_name:
        raise ValueError(not_supported(f"initializer({name!r})"))
    return by_name[key]()


def initializer(init: Any, shape: Any = None, dtype: Any = np.float32) -> Any:
    """`init` is a tensor, a name, an `Initializer` or a number."""
    shape = (
        tuple(shape) if isinstance(shape, (tuple, list)) else None if shape is None else (shape,)
    )
    if isinstance(init, Tensor):
        if shape is not None and shape != init.shape:
            raise ValueError(f"an initial value has the shape {init.shape}, and needs {shape}")
        return init
    if isinstance(init, str):
        init = _named(init)
    elif isinstance(init, (int, float)):
        init = Constant(init)
    if not isinstance(init, Initializer):
        raise TypeError("`init` must be a Tensor, a name, an Initializer or a number")
    if shape is None:
        raise TypeError("`initializer` needs a shape")
    return Tensor(None, dtype, shape, init)
