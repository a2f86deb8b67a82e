"""The `math` module, which raises where NumPy would give NaN or an infinity."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from refluent.ops import elementwise, integers, memory
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.library import real_formulas
from refluent.ops.library.python_arithmetic import is_pole, is_real_power, stays_in_range
from refluent.ops.library.python_numbers import (
    OUTGROWS,
    as_index,
    as_numpy,
    as_python,
    natively,
    require_unlike,
    specimen,
    to_float,
    truth,
    whole_number,
)
from refluent.ops.registry import implements
from refluent.ops.smoothing import detached, with_derivative_of
from refluent.ops.values import FLOAT, INT, Array, Numeric, dtype_of, is_python_number

type Function = Callable[..., Any]


def _real(x: Any) -> Any:
    """An argument as a NumPy float64."""
    natively(math.isnan, specimen(x))
    return as_numpy(to_float(x), FLOAT)


def _require_domain(holds: Any) -> None:
    require_unlike(holds, math.fmod, 1.0, 0.0)


def _require_range(result: Any, *operands: Any) -> None:
    require_unlike(stays_in_range(result, *operands), math.exp, 1000.0)


def _is_gamma_pole(x: Any) -> Any:
    return (x <= 0) & (np.floor(x) == x)


# Where each function is undefined. None of these holds for NaN, which passes through.
_OUTSIDE_DOMAIN: dict[str, Function] = {
    "sqrt": lambda x: x < 0,
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    "log1p": lambda x: x <= -1,
    **dict.fromkeys(("sin", "cos", "tan"), np.isinf),
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) > 1),
    "acosh": lambda x: x < 1,
    "atanh": lambda x: abs(x) >= 1,
    "gamma": _is_gamma_pole,
    "lgamma": lambda x: _is_gamma_pole(x) & (x != -math.inf),
}
_MAY_OVERFLOW = ("exp", "exp2", "expm1", "sinh", "cosh", "gamma", "lgamma")


def _libm(name: str, x: Any, /) -> Any:
    value = _real(x)
    if name in _OUTSIDE_DOMAIN:
        _require_domain(~_OUTSIDE_DOMAIN[name](value))
    result = elementwise.unary("tgamma" if name == "gamma" else name, value)
    if name in _MAY_OVERFLOW:
        _require_range(result, value)
    return as_python(result, getattr(math, name), x)


def _total(name: str, *args: Any) -> Any:
    """A function that is defined everywhere, and agrees with NumPy's of that name."""
    ufunc = getattr(np, name)
    if len(args) != ufunc.nin:
        raise Unsupported(f"`math.{name}` compiles with {ufunc.nin} arguments")
    return as_python(ufunc(*map(_real, args)), getattr(math, name), *args)


def _rounding(name: str, x: Any, /) -> Any:
    natively(getattr(math, name), specimen(x))
    if is_python_number(x) and dtype_of(x) != FLOAT:
        return as_index(x)
    return whole_number(_real(x), name, getattr(math, name))


for _name in (*real_formulas.LIBM_KINDS, "erf", "erfc", "gamma", "lgamma"):
    implements(getattr(math, _name))(functools.partial(_libm, _name))
for _name in (
    *("fabs", "copysign", "atan2", "nextafter", "degrees", "radians"),
    *("isnan", "isinf", "isfinite"),
):
    implements(getattr(math, _name))(functools.partial(_total, _name))
for _name in ("floor", "ceil", "trunc"):
    implements(getattr(math, _name))(functools.partial(_rounding, _name))


@implements(math.log)
def _log(x: Any, *base: Any) -> Any:
    if len(base) > 1:
        raise Throw(TypeError(f"log expected at most 2 arguments, got {1 + len(base)}"))
    logs = [
        _libm("log", v) if isinstance(v, Numeric) else natively(math.log, v) for v in (x, *base)
    ]
    return natively(functools.reduce, operator.truediv, logs)


@implements(math.pow)
def _pow(x: Any, y: Any, /) -> Any:
    base, exponent = _real(x), _real(y)
    with np.errstate(all="ignore"):
        _require_domain(~is_pole(base, exponent) & is_real_power(base, exponent))
        result = real_formulas.c_power(base, exponent)
    _require_range(result, base, exponent)
    return as_python(result, math.pow, x, y)


@implements(math.fmod)
def _fmod(x: Any, y: Any, /) -> Any:
    a, b = _real(x), _real(y)
    result = np.fmod(a, b)
    _require_domain(~np.isnan(result) | np.isnan(a) | np.isnan(b))
    return as_python(result, math.fmod, x, y)


@implements(math.modf)
def _modf(x: Any, /) -> Any:
    return tuple(map(to_float, np.modf(_real(x))))


@implements(math.frexp)
def _frexp(x: Any, /) -> Any:
    fraction, exponent = np.frexp(_real(x))
    return to_float(fraction), as_index(exponent)


@implements(math.ldexp)
def _ldexp(x: Any, i: Any, /) -> Any:
    value = _real(x)
    natively(math.ldexp, 0.0, specimen(i))
    result = np.ldexp(value, as_numpy(as_index(i), INT))
    _require_range(result, value)
    return as_python(result, math.ldexp, x, i)


@implements(math.hypot)
def _hypot(*coordinates: Any) -> Any:
    first, *rest = map(_real, coordinates)
    result = functools.reduce(np.hypot, rest, first if rest else abs(first))
    if len(rest) > 1:
        # The inner `hypot`s have kinks that the whole has not.
        unit = detached(result)
        ratios = (x / unit for x in (first, *rest))
        result = with_derivative_of(result, lambda: unit * np.sqrt(sum(x * x for x in ratios)))
    return as_python(result, math.hypot, *coordinates)


def _items(sequence: Any) -> list[Any]:
    if isinstance(sequence, Array):
        return [sequence[i] for i in range(builder().concrete(sequence.shape[0], "this length"))]
    if not isinstance(sequence, list | tuple):
        raise Unsupported("this function compiles for a list, a tuple or an array")
    return list(sequence)


@implements(math.dist)
def _dist(p: Any, q: Any, /) -> Any:
    first, second = _items(p), _items(q)
    if len(first) != len(second):
        raise Throw(ValueError("both points must have the same number of dimensions"))
    return _hypot(*(_real(a) - _real(b) for a, b in zip(first, second, strict=True)))


@implements(math.prod)
def _prod(iterable: Any, /, *, start: Any = 1) -> Any:
    return functools.reduce(operator.mul, _items(iterable), start)


@implements(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    x, y, relative, absolute = map(_real, (a, b, rel_tol, abs_tol))
    message = "tolerances must be non-negative"
    builder().require(~((relative < 0) | (absolute < 0)), ValueError, message)
    gap = abs(x - y)
    close = (gap <= abs(relative * x)) | (gap <= abs(relative * y)) | (gap <= absolute)
    return truth((x == y) | close & ~np.isinf(x) & ~np.isinf(y))


@implements(math.isqrt)
def _isqrt(n: Any, /) -> Any:
    whole = as_index(n)
    require_unlike(whole >= 0, math.isqrt, -1)
    value = as_numpy(whole, INT)
    # Rounding to a float can only carry the root up past a whole number, and by one at most.
    root = elementwise.cast(np.sqrt(value), INT)
    root = as_python(root - (root * root > value), math.isqrt, n)
    return integers.within(root, 0, math.isqrt(max(integers.bounds_of(whole)[1], 0)))


def _common_divisor(a: Any, b: Any) -> Any:
    divisor = np.gcd(as_numpy(a, INT), as_numpy(b, INT))
    builder().assume(divisor >= 0, OUTGROWS)
    return integers.within(as_python(divisor, math.gcd, a, b), 0)


def _common_multiple(a: Any, b: Any) -> Any:
    return abs(a // integers.maximum(_common_divisor(a, b), 1) * b)


@implements(math.gcd)
def _gcd(*numbers: Any) -> Any:
    return abs(functools.reduce(_common_divisor, map(as_index, numbers)))


@implements(math.lcm)
def _lcm(*numbers: Any) -> Any:
    return abs(functools.reduce(_common_multiple, map(as_index, numbers)))


@implements(math.factorial)
def _factorial(n: Any, /) -> Any:
    whole = as_index(n)
    require_unlike(whole >= 0, math.factorial, -1)
    table = np.array([math.factorial(k) for k in range(21)])
    builder().assume(whole < len(table), OUTGROWS)
    entry = memory.load(elementwise.as_array(table), [whole])
    return integers.within(as_index(entry), 1)
