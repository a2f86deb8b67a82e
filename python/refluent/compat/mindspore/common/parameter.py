"""Parameters. They are not leaves of the tape, since every gradient is taken by a transform."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.mindspore.common.initializer import initializer
from refluent.compat.mindspore.common.tensor import Tensor, as_tensor
from refluent.compat.unsupported import missing_names
from refluent.tensor import tensor as ours

__getattr__ = missing_names(__name__)

UNNAMED = "Parameter"


class Parameter(Tensor, ours.Parameter):
    name: str = UNNAMED
    # An ordinary attribute, which hides the tape's property.
    requires_grad = True

    def __new__(cls, default_input: Any, name: str | None = None, requires_grad: Any = True) -> Any:
        if not isinstance(requires_grad, bool):
            raise TypeError("`requires_grad` must be a bool")
        dtype = np.int32 if type(default_input) is int else None
        parameter = ours.Tensor.__new__(cls, Tensor(default_input, dtype).detach())
        parameter.name, parameter.requires_grad = name or UNNAMED, requires_grad
        return parameter

    @property
    def data(self) -> Any:
        return self

    def value(self) -> Any:
        return self.copy()

    def set_data(self, data: Any) -> Any:
        return assign(self, data)

    def clone(self, init: Any = "same") -> Any:
        is_same = isinstance(init, str) and init == "same"
        value = self if is_same else initializer(init, self.shape, self.dtype)
        return Parameter(value, self.name, self.requires_grad)

    def __repr__(self) -> str:
        described = f"shape={self.shape}, dtype={self.dtype.name.capitalize()}"
        return f"Parameter (name={self.name}, {described}, requires_grad={self.requires_grad})"

    __str__ = __repr__


class ParameterTuple(tuple[Any, ...]):
    __slots__ = ()

    def clone(self, prefix: str, init: Any = "same") -> ParameterTuple:
        clones = ParameterTuple(parameter.clone(init) for parameter in self)
        for clone in clones:
            clone.name = f"{prefix}.{clone.name}"
        return clones


def assign(variable: Any, value: Any) -> Any:
    """Writes `value` into `variable`. No gradient flows into the value."""
    if not isinstance(variable, Tensor):
        raise TypeError("only a Parameter or a Tensor can be assigned to")
    value = (Tensor(value) if isinstance(value, np.ndarray) else as_tensor(value)).detach()
    if value.size == 1 and variable.size == 1:
        value = value.reshape(())
    elif value.shape != variable.shape:
        raise ValueError(f"cannot assign a value of shape {value.shape} to one of {variable.shape}")
    variable.detach()[...] = value
    return variable
