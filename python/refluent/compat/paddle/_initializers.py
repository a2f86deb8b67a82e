"""Initialisers. Calling one on a parameter fills it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from refluent.nn import init


def _fans(shape: list[int]) -> tuple[int, int]:
    """A matrix is [in, out], but a convolution's weight is [out, in, ...]."""
    if len(shape) <= 2:
        return (shape[0], shape[-1]) if shape else (1, 1)
    return math.prod(shape[1:]), shape[0] * math.prod(shape[2:])


class Initializer:
    def __call__(self, param: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not define `__call__`")


@dataclass
class Constant(Initializer):
    value: float = 0.0

    def __call__(self, param: Any) -> None:
        init.constant_(param, self.value)


@dataclass
class Assign(Initializer):
    value: Any
    name: str | None = None

    def __call__(self, param: Any) -> None:
        value = np.asarray(self.value)
        if value.size != param.size:
            raise ValueError(f"a value of shape {value.shape} does not fit the shape {param.shape}")
        init.constant_(param, value.reshape(param.shape))


@dataclass
class Normal(Initializer):
    mean: float = 0.0
    std: float = 1.0
    name: str | None = None

    def __call__(self, param: Any) -> None:
        init.normal_(param, self.mean, self.std)


@dataclass
class Uniform(Initializer):
    low: float = -1.0
    high: float = 1.0
    name: str | None = None

    def __call__(self, param: Any) -> None:
        init.uniform_(param, self.low, self.high)


@dataclass
class _Xavier(Initializer):
    fan_in: float | None = None
    fan_out: float | None = None
    gain: float = 1.0
    name: str | None = None

    def _deviation(self, param: Any) -> float:
        inputs, outputs = _fans(param.shape)
        return self.gain * math.sqrt(2 / ((self.fan_in or inputs) + (self.fan_out or outputs)))


@dataclass
class _Kaiming(Initializer):
    fan_in: float | None = None
    negative_slope: float = 0.0
    nonlinearity: str = "relu"

    def _deviation(self, param: Any) -> float:
        gain = init.calculate_gain(self.nonlinearity, self.negative_slope)
        return gain / math.sqrt(self.fan_in or _fans(param.shape)[0])


def _normal(self: Any, param: Any) -> None:
    init.normal_(param, 0.0, self._deviation(param))


def _uniform(self: Any, param: Any) -> None:
    bound = math.sqrt(3) * self._deviation(param)
    init.uniform_(param, -bound, bound)


class XavierNormal(_Xavier):
    __call__ = _normal


class XavierUniform(_Xavier):
    __call__ = _uniform


class KaimingNormal(_Kaiming):
    __call__ = _normal


class KaimingUniform(_Kaiming):
    __call__ = _uniform
