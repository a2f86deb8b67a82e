"""Parameters, and the settings of a process."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from refluent.compat.paddle import _initializers as initializers
from refluent.compat.paddle._dtypes import dtype_or
from refluent.compat.paddle._settings import DEVICE, SETTINGS
from refluent.compat.paddle.tensor._core import Tensor, integers
from refluent.compat.unsupported import missing_names
from refluent.tensor import tensor as ours

__getattr__ = missing_names(__name__)

_numbers = itertools.count()


@dataclass
class ParamAttr:
    name: str | None = None
    initializer: Any = None
    learning_rate: float = 1.0
    regularizer: Any = None
    trainable: bool = True
    need_clip: bool = True


class Parameter(Tensor, ours.Parameter):
    persistable = True

    def __new__(cls, value: Any, attr: ParamAttr) -> Any:
        DEVICE.require()
        parameter: Any = ours.Tensor.__new__(cls, value)
        parameter.name, parameter.trainable = attr.name, attr.trainable
        parameter.optimize_attr = {"learning_rate": attr.learning_rate}
        parameter.regularizer, parameter.need_clip = attr.regularizer, attr.need_clip
        return parameter

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self.stop_gradient = not trainable


def _as_attr(attr: Any) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        return attr
    if attr is None or attr is True:
        return ParamAttr()
    if isinstance(attr, str):
        return ParamAttr(name=attr)
    if isinstance(attr, initializers.Initializer):
        return ParamAttr(initializer=attr)
    raise TypeError(f"a ParamAttr, an initializer or a name is needed, not {type(attr).__name__}")


def create_parameter(
    shape: Any,
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Any = None,
) -> Any:
    """None if `attr` is False."""
    if attr is False:
        return None
    attr = _as_attr(attr)
    parameter = Parameter(np.zeros(integers(shape), dtype_or(dtype)), attr)
    parameter.name = attr.name or name or f"create_parameter_{next(_numbers)}.{'wb'[is_bias]}_0"
    initializer = attr.initializer or default_initializer
    if initializer is None and parameter.dtype.kind == "f" and not is_bias:
        initializer = initializers.XavierUniform()
    if initializer is not None:
        initializer(parameter)
    return parameter


def set_default_dtype(d: Any) -> None:
    if dtype_or(d).kind != "f":
        raise TypeError("the default dtype must be float16, float32 or float64")
    SETTINGS.default_dtype = dtype_or(d)


def get_default_dtype() -> str:
    return str(SETTINGS.default_dtype.name)


def in_dynamic_mode() -> bool:
    """Always true: compiled code means what eager code does."""
    return True


def disable_static() -> None:
    """There is no other mode to leave."""
