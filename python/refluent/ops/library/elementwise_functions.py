"""NumPy's functions that work element by element but are not ufuncs."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from refluent.ops import elementwise, integers, memory, views
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.library import conversion, ufuncs
from refluent.ops.library.complex_formulas import join, parts
from refluent.ops.library.python_numbers import ABSENT, natively, specimen, truth
from refluent.ops.library.real_formulas import pick
from refluent.ops.library.ufunc_methods import deliver
from refluent.ops.library.ufuncs import contents, fresh, promoted
from refluent.ops.registry import ATTRIBUTES, attribute, implementation, implements, method
from refluent.ops.smoothing import with_derivative_of
from refluent.ops.values import (
    BOOL,
    FLOAT,
    INT,
    Array,
    Scalar,
    dtype_of,
    is_python_number,
    shape_of,
)


def _strong(x: Any) -> Any:
    """The contents of `np.asarray(x)`, in which a Python number no longer yields its dtype."""
    value = contents(conversion.asarray(x) if type(x) is int else x)
    return promoted(value, dtype_of(value))


@implements(np.where)
def _where(condition: Any, x: Any = ABSENT, y: Any = ABSENT, /) -> Any:
    if x is ABSENT:
        return implementation(np.nonzero)(condition)
    if y is ABSENT:
        raise Throw(ValueError("either both or neither of x and y should be given"))
    sources = [contents(value) for value in (condition, x, y)]
    dtype = conversion.result_type(*sources[1:])
    choices = [promoted(value, dtype) for value in sources[1:]]
    chosen = elementwise.select(promoted(sources[0], BOOL), *choices)
    return fresh(chosen, chosen.shape, sources) if shape_of(chosen) else memory.copy(chosen)


@implements(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions, choices = [*map(contents, condlist)], [*map(contents, (*choicelist, default))]
    natively(np.select, [*map(specimen, conditions)], [*map(specimen, choices[:-1])])
    dtype = conversion.result_type(*choices)
    result = elementwise.cast(choices[-1], dtype)
    for condition, choice in reversed(list(zip(conditions, choices, strict=False))):
        # NumPy makes arrays of the choices before it converts them.
        natively(np.copyto, np.empty((), dtype), np.zeros((), dtype_of(choice)))
        result = elementwise.select(condition, elementwise.cast(choice, dtype), result)
    return memory.copy(result, range(len(shape_of(result))))


def _limit(x: Any, limit: Any, *, is_lower: bool) -> Any:
    """A Python int beyond the range of an integer array limits nothing."""
    if limit is None:
        return None
    limit = contents(limit)
    if x.dtype.kind not in "iu" or not is_python_number(limit) or dtype_of(limit) != INT:
        return limit
    info = np.iinfo(x.dtype)
    edge = info.min if is_lower else info.max
    is_beyond = integers.compare("le" if is_lower else "ge", limit, edge, emit=False)
    if is_beyond is not None:
        return None if is_beyond else limit
    return integers.maximum(limit, edge) if is_lower else integers.minimum(limit, edge)


@method("clip")
def _clip_between(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    x = _strong(a)
    low, high = _limit(x, min, is_lower=True), _limit(x, max, is_lower=False)
    if low is None and high is None:
        return ufuncs.call(np.positive, x, out=out)
    if low is None or high is None:
        ufunc, limit = (np.minimum, high) if low is None else (np.maximum, low)
        return ufuncs.call(ufunc, x, limit, out=out)
    dtype = conversion.result_type(x, low, high)
    x, low, high = (promoted(value, dtype) for value in (x, low, high))
    return ufuncs.call(np.minimum, np.maximum(x, low), high, out=out)


@implements(np.clip)
def _clip(
    a: Any,
    a_min: Any = ABSENT,
    a_max: Any = ABSENT,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    if a_min is ABSENT and a_max is ABSENT:
        return _clip_between(a, min, max, out)
    if a_min is ABSENT or a_max is ABSENT or min is not None or max is not None:
        raise Unsupported("`np.clip` takes both `a_min` and `a_max`, or else `min` and `max`")
    return _clip_between(a, a_min, a_max, out)


def _round_real(x: Any, digits: int) -> Any:
    if x.dtype.kind in "iu":
        return (
            +x
            if digits >= 0
            else elementwise.cast(_round_real(promoted(x, FLOAT), digits), x.dtype)
        )
    if not digits:
        return np.rint(x)
    scale = 10.0 ** abs(digits)
    return np.rint(x * scale) / scale if digits > 0 else np.rint(x / scale) * scale


@implements(np.round, np.around)
@method("round")
def _round(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    x, digits = _strong(a), conversion.known_integer(decimals, "a number of decimals")
    if abs(digits) > 22:
        raise Unsupported("rounding compiles for at most 22 decimals")
    natively(np.round, specimen(x), digits)
    if x.dtype.kind == "c":
        return deliver(join(*(_round_real(part, digits) for part in parts(x))), out)
    return deliver(_round_real(x, digits), out)


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    x, y, rtol, atol = map(contents, (a, b, rtol, atol))
    y = y * 1.0 if dtype_of(y).kind in "biu" else y
    close = np.less_equal(abs(x - y), atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return (
        close | np.isnan(x) & np.isnan(y)
        if conversion.known_flag(equal_nan, "equal_nan")
        else close
    )


@implements(np.allclose)
def _allclose(*args: Any, **kwargs: Any) -> Any:
    return truth(np.all(_isclose(*args, **kwargs)))


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    x, y = conversion.asarray(a1), conversion.asarray(a2)
    same_shape = conversion.shapes_equal(x.shape, y.shape)
    if same_shape is False:
        return False
    if same_shape is not True:
        shared = list(map(integers.minimum, x.shape, y.shape))
        x, y = (views.window(v, [0] * v.ndim, shared, [1] * v.ndim) for v in (x, y))
    same = (
        (x == y) | np.isnan(x) & np.isnan(y)
        if conversion.known_flag(equal_nan, "equal_nan")
        else x == y
    )
    return same_shape & truth(np.all(same))


@implements(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    def replaced(part: Any) -> Any:
        limits = np.finfo(part.dtype)
        result = part
        for found, value in (
            (part != part, nan),
            (part == math.inf, limits.max if posinf is None else posinf),
            (part == -math.inf, limits.min if neginf is None else neginf),
        ):
            if shape_of(value) or dtype_of(value).kind == "c":
                raise Unsupported("the replacements must be real numbers")
            result = pick(found, promoted(value, part.dtype), result)
        return result

    value = _strong(x)
    if value.dtype.kind in "fc":
        value = join(*map(replaced, parts(value))) if value.dtype.kind == "c" else replaced(value)
    if conversion.known_flag(copy, "copy"):
        return fresh(value, shape_of(value), [x])
    if not isinstance(x, Array):
        raise Unsupported("`copy=False` needs an array")
    if x.dtype.kind in "fc":
        memory.write(x, value)
    return x if x.ndim else value


@implements(np.real)
@attribute("real")
def _real(val: Any) -> Any:
    x = conversion.operand(val)
    if is_python_number(x):
        return ATTRIBUTES["python.real"](x) if isinstance(x, Scalar) else x.real
    if x.dtype.kind != "c":
        return x
    return views.reinterpret(x, np.finfo(x.dtype).dtype) if isinstance(x, Array) else parts(x)[0]


@implements(np.imag)
@attribute("imag")
def _imag(val: Any) -> Any:
    x = conversion.operand(val)
    if is_python_number(x):
        return ATTRIBUTES["python.imag"](x) if isinstance(x, Scalar) else x.imag
    if not isinstance(x, Array):
        return parts(x)[1] if x.dtype.kind == "c" else x.dtype.type(0)
    if x.dtype.kind == "c":
        return views.reinterpret(x, np.finfo(x.dtype).dtype, part=1)
    order = range(x.ndim)[:: 1 if x.layout.is_row_major or not x.layout.is_column_major else -1]
    return replace(memory.copy(views.broadcast(x.dtype.type(0), x.shape), order), writeable=False)


@method("conj", "conjugate")
def _conjugate(x: Any) -> Any:
    return np.conjugate(x) if x.dtype.kind == "c" else x


@implements(np.angle)
def _angle(z: Any, deg: Any = False) -> Any:
    x = _strong(z)
    real, imag = parts(x) if x.dtype.kind == "c" else (x, 0)
    radians = np.arctan2(imag, real)
    return radians * (180 / math.pi) if conversion.known_flag(deg, "deg") else radians


# How much of the Taylor series of sin(x) / x it takes for |x| < 1.
_SINC_TERMS = 10


@implements(np.sinc)
def _sinc(x: Any) -> Any:
    angle = math.pi * _strong(x)
    safe = pick(angle != 0, angle, np.finfo(angle.dtype).eps if angle.dtype.kind == "f" else 1e-20)
    quotient = np.sin(safe) / safe

    def without_cancellation() -> Any:
        series = 1.0
        for n in range(2 * _SINC_TERMS, 0, -2):
            series = 1 - series * angle * angle / (n * (n + 1))
        return pick(abs(angle) < 1, series, quotient)

    return with_derivative_of(quotient, without_cancellation)


def _is_infinity(infinity: float, x: Any, out: Any = None) -> Any:
    value = _strong(x)
    natively(np.isposinf, specimen(value))
    return ufuncs.call(np.equal, value, infinity, out=out)


implements(np.isposinf)(functools.partial(_is_infinity, math.inf))
implements(np.isneginf)(functools.partial(_is_infinity, -math.inf))


@implements(np.isreal)
def _isreal(x: Any) -> Any:
    return _imag(x) == 0


@implements(np.iscomplex)
def _iscomplex(x: Any) -> Any:
    value = _strong(x)
    return _imag(value) != 0 if value.dtype.kind == "c" else fresh(np.False_, shape_of(value), ())
