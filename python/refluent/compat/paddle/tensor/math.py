"""Arithmetic, comparisons, reductions and products."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from refluent.compat.paddle._dtypes import dtype_or
from refluent.compat.paddle.tensor._core import (
    Tensor,
    binary,
    checked,
    converted,
    floating,
    integers,
    number,
    promoted,
    run,
)
from refluent.nn import functional


def _on_floats(function: Any) -> Any:
    def operation(x: Any) -> Any:
        return run(function, floating(x))

    return operation


def _unary(function: Any) -> Any:
    def operation(x: Any) -> Any:
        return run(function, checked(x))

    return operation


def _binary(function: Any) -> Any:
    def operation(x: Any, y: Any) -> Any:
        return binary(function, x, y)

    return operation


def _logical(function: Any) -> Any:
    def operation(x: Any, y: Any) -> Any:
        return run(function, checked(x), checked(y))

    return operation


def _in_place(function: Any) -> Any:
    def operation(x: Any, *args: Any, **kwargs: Any) -> Any:
        value = function(x, *args, **kwargs)
        if value.dtype != x.dtype or np.shape(value) != np.shape(x):
            raise ValueError("an operation in place cannot change a tensor's shape or dtype")
        x[...] = value
        return x

    return operation


exp, expm1, sqrt = _on_floats(np.exp), _on_floats(np.expm1), _on_floats(np.sqrt)
log, log1p, log2 = _on_floats(np.log), _on_floats(np.log1p), _on_floats(np.log2)
sin, cos, tan = _on_floats(np.sin), _on_floats(np.cos), _on_floats(np.tan)
sinh, cosh, tanh = _on_floats(np.sinh), _on_floats(np.cosh), _on_floats(np.tanh)
asin, acos, atan = _on_floats(np.arcsin), _on_floats(np.arccos), _on_floats(np.arctan)
log10, reciprocal = _on_floats(np.log10), _on_floats(np.reciprocal)
abs, neg, sign, square = _unary(np.abs), _unary(np.negative), _unary(np.sign), _unary(np.square)
floor, ceil, logical_not = _unary(np.floor), _unary(np.ceil), _unary(np.logical_not)
isnan, isinf, isfinite = _unary(np.isnan), _unary(np.isinf), _unary(np.isfinite)

add, subtract, multiply = _binary(operator.add), _binary(operator.sub), _binary(operator.mul)
divide, floor_divide = _binary(operator.truediv), _binary(operator.floordiv)
mod = remainder = _binary(operator.mod)
pow, maximum, minimum = _binary(operator.pow), _binary(np.maximum), _binary(np.minimum)
equal, not_equal = _binary(operator.eq), _binary(operator.ne)
less_than, less_equal = _binary(operator.lt), _binary(operator.le)
greater_than, greater_equal = _binary(operator.gt), _binary(operator.ge)
logical_and, logical_or = _logical(np.logical_and), _logical(np.logical_or)
logical_xor = _logical(np.logical_xor)


def rsqrt(x: Any) -> Any:
    return 1 / sqrt(x)


def sigmoid(x: Any) -> Any:
    return functional.sigmoid(floating(x))


def scale(x: Any, scale: Any = 1.0, bias: Any = 0.0, bias_after_scale: bool = True) -> Any:
    factor = number(scale)
    return converted(x * factor + bias if bias_after_scale else (x + bias) * factor, x.dtype)


def increment(x: Any, value: Any = 1.0) -> Any:
    return scale_(x, bias=value)


def _clipped(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else np.where(x < low, x.dtype.type(low), x)
    return x.copy() if high is None else np.where(x > high, x.dtype.type(high), x)


def clip(x: Any, min: Any = None, max: Any = None) -> Any:
    if (isinstance(min, Tensor) and min.size != 1) or (isinstance(max, Tensor) and max.size != 1):
        raise NotImplementedError("`clip` with several bounds is not supported by Refluent")
    return run(_clipped, checked(x), number(min), number(max))


add_, subtract_, multiply_ = _in_place(add), _in_place(subtract), _in_place(multiply)
divide_, scale_, clip_ = _in_place(divide), _in_place(scale), _in_place(clip)
exp_, sqrt_, tanh_ = _in_place(exp), _in_place(sqrt), _in_place(tanh)


def fill_(x: Any, value: Any) -> Any:
    x[...] = number(value)
    return x


def zero_(x: Any) -> Any:
    return fill_(x, 0)


def add_n(inputs: Any) -> Any:
    terms = [inputs] if isinstance(inputs, Tensor) else inputs
    total = run(np.copy, checked(terms[0]))
    for term in terms[1:]:
        total = total + term
    return total


def _axes(x: Any, axis: Any) -> Any:
    """An empty list means every axis, and a tensor with no dimensions accepts 0 and -1."""
    axes = () if axis is None else integers(axis)
    return None if not axes or (x.ndim == 0 and axes in ((0,), (-1,))) else axes


def _reduction(function: Any) -> Any:
    def operation(x: Any, axis: Any = None, keepdim: bool = False) -> Any:
        return run(function, checked(x), axis=_axes(x, axis), keepdims=keepdim)

    return operation


max, min, all, any = _reduction(np.max), _reduction(np.min), _reduction(np.all), _reduction(np.any)
amax, amin = max, min


def _as(x: Any, dtype: Any) -> Any:
    return converted(checked(x), dtype_or(dtype, x.dtype))


def sum(x: Any, axis: Any = None, dtype: Any = None, keepdim: bool = False) -> Any:
    total = run(np.sum, _as(x, dtype), axis=_axes(x, axis), keepdims=keepdim)
    return _as(total, dtype)


def prod(x: Any, axis: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    x = _as(x, dtype)
    return converted(run(np.prod, x, axis=_axes(x, axis), keepdims=keepdim), x.dtype)


def mean(x: Any, axis: Any = None, keepdim: bool = False) -> Any:
    """That of integers is truncated."""
    return converted(run(np.mean, checked(x), axis=_axes(x, axis), keepdims=keepdim), x.dtype)


def var(x: Any, axis: Any = None, unbiased: bool = True, keepdim: bool = False) -> Any:
    return run(np.var, floating(x), axis=_axes(x, axis), ddof=int(unbiased), keepdims=keepdim)


def std(x: Any, axis: Any = None, unbiased: bool = True, keepdim: bool = False) -> Any:
    return sqrt(var(x, axis, unbiased, keepdim))


def cumsum(x: Any, axis: Any = None, dtype: Any = None) -> Any:
    return _as(run(np.cumsum, _as(x, dtype), number(axis)), dtype)


def matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    x, y = checked(x), checked(y)
    left = x.mT if transpose_x and x.ndim > 1 else x
    return binary(operator.matmul, left, y.mT if transpose_y and y.ndim > 1 else y)


def mm(input: Any, mat2: Any) -> Any:
    return matmul(input, mat2)


def bmm(x: Any, y: Any) -> Any:
    if x.ndim != 3 or y.ndim != 3:
        raise ValueError("`bmm` needs two tensors of three dimensions")
    return matmul(x, y)


def dot(x: Any, y: Any) -> Any:
    """Of two vectors, or of each pair of rows."""
    if np.shape(x) != np.shape(y) or x.ndim not in (1, 2):
        raise ValueError("`dot` needs two vectors, or two matrices, of one shape")
    return sum(x * y, -1, x.dtype)


def einsum(equation: str, *operands: Any) -> Any:
    return run(np.einsum, equation, *[checked(x) for x in operands])


def isclose(x: Any, y: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    x, y = promoted(checked(x).detach(), checked(y).detach())
    return run(np.isclose, x, y, rtol, atol, equal_nan)


def allclose(
    x: Any, y: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    return all(isclose(x, y, rtol, atol, equal_nan))


def equal_all(x: Any, y: Any) -> Any:
    return all(equal(x, y)) if np.shape(x) == np.shape(y) else Tensor(False)
