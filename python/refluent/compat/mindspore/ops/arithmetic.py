"""Elementwise functions, reductions and products."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from refluent.compat.mindspore.common import promotion
from refluent.compat.mindspore.common.tensor import as_tensor, binary, run, select


def _binary(function: Any) -> Any:
    def operation(input: Any, other: Any) -> Any:
        return binary(function, input, other)

    return operation


def _unary(function: Any) -> Any:
    def operation(input: Any) -> Any:
        return run(function, as_tensor(input))

    return operation


def _on_floats(function: Any) -> Any:
    def operation(input: Any) -> Any:
        return run(function, promotion.floating(as_tensor(input)))

    return operation


def _inverse_root(x: Any) -> Any:
    return 1 / np.sqrt(x)


add = _binary(operator.add)
sub = _binary(operator.sub)
mul = _binary(operator.mul)
div = _binary(promotion.divide)
floor_div = _binary(promotion.floor_divide)
pow = _binary(operator.pow)
maximum = _binary(np.maximum)
minimum = _binary(np.minimum)
less = _binary(operator.lt)
less_equal = _binary(operator.le)
greater = _binary(operator.gt)
greater_equal = _binary(operator.ge)
equal = _binary(operator.eq)
not_equal = _binary(operator.ne)
logical_and = _binary(np.logical_and)
logical_or = _binary(np.logical_or)
matmul = _binary(operator.matmul)
abs = _unary(np.abs)
neg = _unary(np.negative)
square = _unary(np.square)
floor = _unary(np.floor)
logical_not = _unary(np.logical_not)
sqrt = _on_floats(np.sqrt)
rsqrt = _on_floats(_inverse_root)
reciprocal = _on_floats(np.reciprocal)
exp = _on_floats(np.exp)
log = _on_floats(np.log)
sin = _on_floats(np.sin)
cos = _on_floats(np.cos)
tanh = _on_floats(np.tanh)


def addn(x: Any) -> Any:
    if not isinstance(x, (tuple, list)) or not x:
        raise TypeError("`addn` needs a tuple or a list of tensors")
    total = x[0].copy()
    for item in x[1:]:
        if item.shape != total.shape:
            raise ValueError("the tensors to add must have one shape")
        total = total + item
    return total


def where(condition: Any, input: Any, other: Any) -> Any:
    return select(condition, input, other)


def clamp(input: Any, min: Any = None, max: Any = None) -> Any:
    return input.clamp(min, max)


def sum(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return input.sum(dim, dtype, keepdim)


def mean(x: Any, axis: Any = None, keep_dims: bool = False) -> Any:
    return x.mean(axis, keep_dims)


def argmax(input: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    return input.argmax(dim, keepdim)


def bmm(input_x: Any, mat2: Any) -> Any:
    if input_x.ndim < 3 or mat2.ndim < 2:
        raise ValueError("`bmm` needs batches of matrices")
    return matmul(input_x, mat2)
