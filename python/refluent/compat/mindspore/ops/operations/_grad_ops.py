"""The backward operators, which programs import as `G`. Each is the formula that defines it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from refluent.compat.mindspore.common.tensor import Tensor, run
from refluent.compat.mindspore.ops.primitive import Primitive
from refluent.compat.unsupported import missing_names, require_default

__getattr__ = missing_names(__name__)


class _Elementwise(Primitive):
    dtypes: tuple[Any, ...] = (np.float16, np.float32, np.float64)
    settings: tuple[Any, ...] = ()
    formula: Any

    def __call__(self, *inputs: Any) -> Any:
        for x in inputs:
            if not isinstance(x, Tensor):
                raise TypeError(f"the inputs of `{self.name}` must be tensors")
            if x.dtype not in self.dtypes:
                raise TypeError(f"`{self.name}` does not take {x.dtype}")
            if x.dtype != inputs[0].dtype:
                raise TypeError(f"the inputs of `{self.name}` must have one dtype")
            if x.shape != inputs[0].shape:
                raise ValueError(f"the inputs of `{self.name}` must have one shape")
        # So that a threshold is not rounded to float16.
        wide = [x.astype(np.float32) if x.dtype == np.float16 else x for x in inputs]
        with np.errstate(all="ignore"):
            return run(self.formula, *wide, *self.settings).astype(inputs[0].dtype, copy=False)


class _AlsoOfIntegers(_Elementwise):
    dtypes = (*_Elementwise.dtypes, np.int8, np.int16, np.int32, np.int64, np.uint8)


class HShrinkGrad(_Elementwise):
    dtypes = (np.float16, np.float32)

    def __init__(self, lambd: float = 0.5) -> None:
        if not isinstance(lambd, (int, float)):
            raise TypeError("`lambd` must be a number")
        self.lambd, self.settings = lambd, (lambd,)

    @staticmethod
    def formula(dy: Any, x: Any, lambd: Any) -> Any:
        return np.where(np.abs(x) <= lambd, 0, dy)


class SqrtGrad(_Elementwise):
    @staticmethod
    def formula(y: Any, dy: Any) -> Any:
        return dy / (2 * y)


class RsqrtGrad(_Elementwise):
    @staticmethod
    def formula(y: Any, dy: Any) -> Any:
        return -0.5 * dy * y * y * y


class ReciprocalGrad(_Elementwise):
    @staticmethod
    def formula(y: Any, dy: Any) -> Any:
        return -dy * y * y


class SigmoidGrad(_Elementwise):
    @staticmethod
    def formula(y: Any, dy: Any) -> Any:
        return dy * y * (1 - y)


class TanhGrad(_Elementwise):
    @staticmethod
    def formula(y: Any, dy: Any) -> Any:
        return dy * (1 - y * y)


class AsinhGrad(_Elementwise):
    @staticmethod
    def formula(y: Any, dy: Any) -> Any:
        return dy / np.cosh(y)


class AcoshGrad(_Elementwise):
    @staticmethod
    def formula(y: Any, dy: Any) -> Any:
        return dy / np.sinh(y)


class AbsGrad(_AlsoOfIntegers):
    @staticmethod
    def formula(x: Any, dy: Any) -> Any:
        return dy * np.sign(x)


class AsinGrad(_Elementwise):
    @staticmethod
    def formula(x: Any, dy: Any) -> Any:
        return dy / np.sqrt(1 - x * x)


class ACosGrad(_Elementwise):
    @staticmethod
    def formula(x: Any, dy: Any) -> Any:
        return -dy / np.sqrt(1 - x * x)


class AtanGrad(_Elementwise):
    @staticmethod
    def formula(x: Any, dy: Any) -> Any:
        return dy / (1 + x * x)


class ReluGrad(_AlsoOfIntegers):
    @staticmethod
    def formula(dy: Any, x: Any) -> Any:
        return np.where(x > 0, dy, 0)


class ReLU6Grad(_Elementwise):
    @staticmethod
    def formula(dy: Any, x: Any) -> Any:
        return np.where((x > 0) & (x <= 6), dy, 0)


class SoftShrinkGrad(HShrinkGrad):
    """Both shrinkings have a slope of 1 outside the gap."""


class SoftplusGrad(_Elementwise):
    @staticmethod
    def formula(dy: Any, x: Any) -> Any:
        return dy / (1 + np.exp(-x))


class HSwishGrad(_Elementwise):
    @staticmethod
    def formula(dy: Any, x: Any) -> Any:
        return np.where(x < -3, 0, np.where(x > 3, dy, dy * (x / 3 + 0.5)))


class HSigmoidGrad(_Elementwise):
    @staticmethod
    def formula(dy: Any, x: Any) -> Any:
        return np.where(np.abs(x) >= 3, 0, dy / 6)


class EluGrad(_Elementwise):
    @staticmethod
    def formula(dy: Any, y: Any) -> Any:
        return np.where(y < 0, dy * (y + 1), dy)


class GeLUGrad(_Elementwise):
    @staticmethod
    def formula(dy: Any, x: Any, _y: Any) -> Any:
        scale = math.sqrt(2 / math.pi)
        gate = np.tanh(scale * (x + 0.044715 * x * x * x))
        slope = scale * (1 + 3 * 0.044715 * x * x)
        return dy * 0.5 * (1 + gate + x * (1 - gate * gate) * slope)


class BiasAddGrad(Primitive):
    def __init__(self, data_format: str = "NCHW") -> None:
        require_default("BiasAddGrad", "data_format", data_format, "NCHW", "NCDHW", "NHWC")
        self.data_format = data_format

    def __call__(self, dout: Any) -> Any:
        if dout.ndim < 2:
            raise ValueError("`BiasAddGrad` needs at least two dimensions")
        kept = dout.ndim - 1 if self.data_format == "NHWC" else 1
        others = [axis for axis in range(dout.ndim) if axis != kept]
        return dout.sum(others).astype(dout.dtype, copy=False)
