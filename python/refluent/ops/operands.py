"""From values and constants to the `Var`s that ops take, and back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from refluent.ops import layout
from refluent.ops.builder import Throw, builder
from refluent.ops.graph import DType, Type, Var, element_of
from refluent.ops.kinds import BINARY
from refluent.ops.values import INT, Array, Scalar, Shape, dtype_of, supported


def scalar_type(dtype: DType) -> Type:
    return Type("scalar", element_of(dtype))


def tensor_type(dtype: DType, shape: Shape) -> Type:
    return Type("tensor", element_of(dtype), layout.static_shape(shape))


def constant_of(value: Any, dtype: DType) -> Any:
    """A constant as a NumPy scalar or array of `dtype`."""
    try:
        with np.errstate(all="ignore"):
            return np.array(value, supported(dtype), order="C")[()]
    except OverflowError as error:
        raise Throw(error) from None


def var_of(value: Any, dtype: DType | None = None) -> Var:
    """The scalar or tensor that `value` holds now. A constant is converted to `dtype`."""
    if isinstance(value, Scalar):
        return value.var
    if isinstance(value, Array):
        tensor = value.var.type._replace(kind="tensor")
        if not value.ndim:
            name = "rf.load" if value.is_ref else "rf.extract"
            return builder().add(name, [value.var], [scalar_type(value.dtype)]).results[0]
        if value.is_ref:
            return builder().add("rf.read", [value.var], [tensor]).results[0]
        return value.var
    constant = constant_of(value, dtype or dtype_of(value))
    if constant.dtype.kind != "c":
        return builder().constant(constant)
    parts = [builder().constant(part.copy()) for part in (constant.real, constant.imag)]
    joined = parts[0].type._replace(element=element_of(constant.dtype))
    return builder().pure("rf.binary", parts, joined, kind=BINARY["complex"].case)


def tensor_of(array: Array) -> Var:
    """Like `var_of`, but a tensor even if the array has no dimensions."""
    if not array.is_ref:
        return array.var
    return (
        builder().add("rf.read", [array.var], [array.var.type._replace(kind="tensor")]).results[0]
    )


def index_vars(values: Iterable[Any]) -> list[Var]:
    return [var_of(value, INT) for value in values]


def dynamic_sizes(shape: Shape) -> list[Var]:
    return [size.var for size in shape if isinstance(size, Scalar)]


def result_of(var: Var, dtype: DType, shape: Shape, order: Iterable[int] | None = None) -> Any:
    """Wraps an op's result: a NumPy scalar, or a new array with its axes in `order`."""
    if var.type.kind == "scalar":
        return Scalar(var, dtype)
    return Array(var, dtype, shape, layout.dense(shape, order))
