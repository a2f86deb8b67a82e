"""NumPy's ufuncs on complex numbers, in terms of real arithmetic on their parts."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from refluent.ops.builder import builder
from refluent.ops.elementwise import binary, compare, unary
from refluent.ops.library import real_formulas
from refluent.ops.library.real_formulas import (
    Formula,
    everywhere,
    is_finite,
    is_infinite,
    is_nan,
    pick,
    repeated_product,
)
from refluent.ops.smoothing import with_derivative_of
from refluent.ops.values import Numeric, shape_of

type Pair = tuple[Any, Any]

# NumPy multiplies out these exponents.
_MULTIPLIED_POWERS = range(-99, 100)


def parts(z: Any) -> Pair:
    return unary("real", z), unary("imag", z)


def join(real: Any, imag: Any) -> Any:
    return binary("complex", real, imag)


def _on_parts(formula: Callable[..., Pair]) -> Formula:
    return lambda *operands: join(*formula(*(part for z in operands for part in parts(z))))


def _assume_regular(holds: Any) -> None:
    """For functions whose many special values in C are left to NumPy."""
    reason = "a complex function was given a huge, infinite or NaN argument"
    builder().assume(everywhere(holds), reason, FloatingPointError)


def _largest_exponent(x: Any) -> int:
    return int(math.log(np.finfo(x.dtype).max))


def _size(x: Any) -> Any:
    """`abs`, but at a zero its slope is that of the zero's own side, so an axis is not a kink."""
    return binary("copysign", x, 1.0)


def _ordered_sizes(x: Any, y: Any) -> Pair:
    """The larger is NaN if either is. Unlike `max` and `min`, a tie is not a kink."""
    a, b = _size(x), _size(y)
    is_tall = (a < b) | is_nan(b)
    return pick(is_tall, b, a), pick(is_tall, a, b)


def _multiply(a: Any, b: Any, c: Any, d: Any) -> Pair:
    return a * c - b * d, a * d + b * c


def smith_quotient(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any]:
    """The numerators of the parts of (a + bi) / (c + di), and their denominator."""
    is_wide = abs(c) >= abs(d)
    large, small = pick(is_wide, c, d), pick(is_wide, d, c)
    ratio = small / large
    real = pick(is_wide, a + b * ratio, a * ratio + b)
    imag = pick(is_wide, b - a * ratio, b * ratio - a)
    return real, imag, large + small * ratio


def _divide(a: Any, b: Any, c: Any, d: Any) -> Pair:
    real, imag, denominator = smith_quotient(a, b, c, d)
    is_zero = (c == 0) & (d == 0)
    scale = 1 / pick(is_zero, 0.0, denominator)
    return pick(is_zero, a, real) * scale, pick(is_zero, b, imag) * scale


def _absolute(z: Any) -> Any:
    """NumPy's own formula for arrays, which is several times faster than `hypot`."""
    x, y = parts(z)
    if not shape_of(z):
        return binary("hypot", x, y)
    large, small = _ordered_sizes(x, y)
    ratio = small / large
    size = pick(large == 0, 0.0, large * np.sqrt(ratio * ratio + 1))
    return pick(is_infinite(x) | is_infinite(y), math.inf, size)


def _reciprocal(x: Any, y: Any) -> Pair:
    is_wide = abs(y) <= abs(x)
    large, small = pick(is_wide, x, y), pick(is_wide, y, x)
    ratio = small / large
    denominator = large + small * ratio
    return pick(is_wide, 1.0, ratio) / denominator, -pick(is_wide, ratio, 1.0) / denominator


def _exp(x: Any, y: Any) -> Pair:
    # A part may be finite although the modulus overflows.
    is_large = x > _largest_exponent(x)
    first = np.exp(pick(is_large, x / 2, x))
    second = pick(is_large, first, 1.0)
    has_no_angle = is_infinite(x) & ~is_finite(y)
    real = pick(has_no_angle, first, first * np.cos(y) * second)
    imag = pick(has_no_angle, pick(x < 0, np.copysign(first, y), math.nan), first * np.sin(y))
    return real, pick((y == 0) & is_nan(imag * second), y, imag * second)


def _log(x: Any, y: Any) -> Pair:
    large, small = _ordered_sizes(x, y)
    scale = _safe_scale(large)
    modulus = np.hypot(x * scale, y * scale)
    near_one = np.log1p((large - 1) * (large + 1) + small * small) / 2
    is_near_one = (large > 0.5) & (large < 2)
    return pick(is_near_one, near_one, np.log(modulus) - np.log(scale)), np.arctan2(y, x)


def _safe_scale(magnitude: Any) -> Any:
    """A power of 4 that takes a magnitude away from overflow and from the subnormal numbers."""
    limits, number = np.finfo(magnitude.dtype), magnitude.dtype.type
    upward = pick(magnitude < 4 * limits.smallest_normal, number(4.0**limits.nmant), 1.0)
    return pick(magnitude > limits.max / 4, 0.25, upward)


def _sqrt(x: Any, y: Any) -> Pair:
    scale = _safe_scale(np.maximum(abs(x), abs(y)))
    large = np.sqrt((pick(x < 0, -x, x) * scale + np.hypot(x * scale, y * scale)) / 2) / np.sqrt(
        scale
    )
    small = pick(large == 0, 0.0, _size(y) / (2 * large))
    real, imag = pick(x < 0, small, large), np.copysign(pick(x < 0, large, small), y)
    return pick(is_infinite(y), math.inf, real), pick(is_infinite(y), y, imag)


def _expm1(x: Any, y: Any) -> Pair:
    half = np.sin(y / 2)
    return np.expm1(x) * np.cos(y) - 2 * half * half, np.exp(x) * np.sin(y)


def _scaled_log(base: float) -> Callable[..., Pair]:
    def formula(x: Any, y: Any) -> Pair:
        real, imag = _log(x, y)
        return real * (1 / math.log(base)), imag * (1 / math.log(base))

    return formula


def _hyperbolic(first: np.ufunc, second: np.ufunc, x: Any, y: Any) -> Pair:
    _assume_regular((abs(x) < _largest_exponent(x)) & is_finite(y))
    return first(x) * np.cos(y), second(x) * np.sin(y)


_sinh = functools.partial(_hyperbolic, np.sinh, np.cosh)
_cosh = functools.partial(_hyperbolic, np.cosh, np.sinh)


def _tanh(x: Any, y: Any) -> Pair:
    _assume_regular((abs(x) < _largest_exponent(x) // 2) & is_finite(y))
    sinh, cos = np.sinh(x), np.cos(y)
    denominator = sinh * sinh + cos * cos
    return sinh * np.cosh(x) / denominator, np.sin(y) * cos / denominator


def _assume_squares_fit(x: Any, y: Any) -> None:
    _assume_regular(abs(x) + abs(y) < math.sqrt(np.finfo(x.dtype).max) / 2)


# The inverse functions follow Kahan, "Branch Cuts for Complex Elementary Functions".
def _asin(x: Any, y: Any) -> Pair:
    _assume_squares_fit(x, y)
    (a, b), (c, d) = _sqrt(1 - x, -y), _sqrt(1 + x, y)
    return np.arctan2(x, a * c - b * d), np.arcsinh(a * d - b * c)


def _acos(x: Any, y: Any) -> Pair:
    _assume_squares_fit(x, y)
    (a, b), (c, d) = _sqrt(1 - x, -y), _sqrt(1 + x, y)
    return 2 * np.arctan2(a, c), np.arcsinh(c * b - d * a)


def _acosh(x: Any, y: Any) -> Pair:
    real, imag = _acos(x, y)
    return _size(imag), np.copysign(real, y)


def _atanh(x: Any, y: Any) -> Pair:
    _assume_squares_fit(x, y)
    gap = 1 - _size(x)
    _assume_regular((gap != 0) | (y == 0) | (y * y > 4 * np.finfo(x.dtype).smallest_normal))
    real = np.log1p(4 * _size(x) / (gap * gap + y * y)) / 4
    return np.copysign(real, x), np.arctan2(2 * y, gap * (1 + _size(x)) - y * y) / 2


def _mirrored(formula: Callable[..., Pair]) -> Callable[..., Pair]:
    """Turns an odd hyperbolic function into its circular twin, or the reverse."""
    return lambda x, y: formula(y, x)[::-1]


def _sign(x: Any, y: Any) -> Pair:
    modulus = np.hypot(x, y)
    _assume_regular(~is_infinite(modulus))
    return pick(modulus == 0, 0.0, x / modulus), pick(modulus == 0, 0.0, y / modulus)


def _power(z: Any, exponent: Any) -> Any:
    if not isinstance(exponent, Numeric) and exponent == 0:
        return z.dtype.type(1)
    if not isinstance(exponent, Numeric) and exponent in _MULTIPLIED_POWERS:
        result = repeated_product(z, abs(int(exponent.real)))
        if exponent.real > 0:
            return pick(z == 0, result + 0.0, result)
        result = 1 / result
    else:
        _assume_regular(np.isfinite(z) & np.isfinite(exponent))
        result = np.exp(exponent * np.log(z))
        _assume_regular(np.isfinite(result) | (z == 0))
    at_zero = pick(unary("real", exponent) > 0, z.dtype.type(0), complex(math.nan, math.nan))
    value = pick(exponent == 0, 1, pick(z == 0, at_zero, result))

    def smooth() -> Any:
        return pick(z == 0, pick(exponent == 1, z, pick(exponent == 2, z * z, value)), result)

    return with_derivative_of(value, smooth)


def _either_part(test: Formula) -> Formula:
    return lambda z: functools.reduce(np.bitwise_or, map(test, parts(z)))


def _equal(z: Any, w: Any) -> Any:
    (a, b), (c, d) = parts(z), parts(w)
    return (a == c) & (b == d)


def _ordering(strict: str, on_ties: str) -> Formula:
    def formula(z: Any, w: Any) -> Any:
        (a, b), (c, d) = parts(z), parts(w)
        return compare(strict, a, c) & (b == b) & (d == d) | (a == c) & compare(on_ties, b, d)

    return formula


FORMULAS: dict[np.ufunc, Formula] = {
    np.add: _on_parts(lambda a, b, c, d: (a + c, b + d)),
    np.subtract: _on_parts(lambda a, b, c, d: (a - c, b - d)),
    np.multiply: _on_parts(_multiply),
    np.divide: _on_parts(_divide),
    np.negative: _on_parts(lambda x, y: (-x, -y)),
    np.conjugate: _on_parts(lambda x, y: (x, -y)),
    np.square: _on_parts(lambda x, y: _multiply(x, y, x, y)),
    np.reciprocal: _on_parts(_reciprocal),
    np.rint: _on_parts(lambda x, y: (np.rint(x), np.rint(y))),
    np.sign: _on_parts(_sign),
    np.sqrt: _on_parts(_sqrt),
    np.exp: _on_parts(_exp),
    np.exp2: _on_parts(lambda x, y: _exp(x * math.log(2), y * math.log(2))),
    np.expm1: _on_parts(_expm1),
    np.log: _on_parts(_log),
    np.log2: _on_parts(_scaled_log(2)),
    np.log10: _on_parts(_scaled_log(10)),
    np.log1p: _on_parts(lambda x, y: (np.log(np.hypot(x + 1, y)), np.arctan2(y, x + 1))),
    np.sinh: _on_parts(_sinh),
    np.cosh: _on_parts(_cosh),
    np.tanh: _on_parts(_tanh),
    np.sin: _on_parts(_mirrored(_sinh)),
    np.cos: _on_parts(lambda x, y: _cosh(-y, x)),
    np.tan: _on_parts(_mirrored(_tanh)),
    np.arcsin: _on_parts(_asin),
    np.arccos: _on_parts(_acos),
    np.arctan: _on_parts(_mirrored(_atanh)),
    np.arcsinh: _on_parts(_mirrored(_asin)),
    np.arccosh: _on_parts(_acosh),
    np.arctanh: _on_parts(_atanh),
    np.power: _power,
    np.float_power: _power,
    np.absolute: _absolute,
    np.isnan: _either_part(is_nan),
    np.isinf: _either_part(is_infinite),
    np.isfinite: lambda z: functools.reduce(np.bitwise_and, map(is_finite, parts(z))),
    np.equal: _equal,
    np.not_equal: lambda z, w: ~_equal(z, w),
    np.less: _ordering("lt", "lt"),
    np.less_equal: _ordering("lt", "le"),
    np.greater: _ordering("gt", "gt"),
    np.greater_equal: _ordering("gt", "ge"),
    np.maximum: lambda z, w: pick(np.isnan(z) | (z >= w), z, w),
    np.minimum: lambda z, w: pick(np.isnan(z) | (z <= w), z, w),
    np.fmax: lambda z, w: pick(np.isnan(w) | (z >= w), z, w),
    np.fmin: lambda z, w: pick(np.isnan(w) | (z <= w), z, w),
    **{
        ufunc: real_formulas.FORMULAS[ufunc]
        for ufunc in (np.positive, np.logical_and, np.logical_or, np.logical_xor, np.logical_not)
    },
}
