"""NumPy's ufuncs on bools, integers and floats, in terms of the primitives.

A formula's operands are NumPy scalars or tensors that already have the dtypes of the ufunc's loop.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from refluent.ops import arrays, memory, views
from refluent.ops.builder import builder
from refluent.ops.elementwise import binary, cast, compare, select, unary
from refluent.ops.graph import DType
from refluent.ops.integers import bounds_of
from refluent.ops.registry import interpreted
from refluent.ops.smoothing import detached
from refluent.ops.values import BOOL, FLOAT, INT, Array, Numeric

type Formula = Callable[..., Any]

# Repeated multiplication stays within 2 ULP up to this exponent.
LARGEST_UNROLLED_POWER = 4


def pick(condition: Any, on_true: Any, on_false: Any) -> Any:
    """`select`, which emits nothing for a constant condition. One choice must have a dtype."""
    if isinstance(condition, Numeric):
        return select(condition, on_true, on_false)
    chosen, other = (on_true, on_false) if condition else (on_false, on_true)
    return chosen if hasattr(chosen, "dtype") else other.dtype.type(chosen)


def everywhere(condition: Any) -> Any:
    if isinstance(condition, Array):
        return arrays.reduce("bit_and", condition, range(condition.ndim))
    return condition


def is_nan(x: Any) -> Any:
    return compare("ne", x, x) if x.dtype.kind == "f" else np.False_


def is_infinite(x: Any) -> Any:
    return compare("eq", unary("abs", x), math.inf) if x.dtype.kind == "f" else np.False_


def is_finite(x: Any) -> Any:
    return compare("lt", unary("abs", x), math.inf) if x.dtype.kind == "f" else np.True_


def _identity(x: Any) -> Any:
    return x


def _invert(x: Any) -> Any:
    return binary("bit_xor", x, ~x.dtype.type(0))


def _arithmetic(kind: str, on_bools: str) -> Formula:
    return lambda a, b: binary(on_bools if a.dtype == BOOL else kind, a, b)


def _logical(kind: str) -> Formula:
    return lambda a, b: binary(kind, cast(a, BOOL), cast(b, BOOL))


def _rounding(kind: str) -> Formula:
    return lambda x: unary(kind, x) if x.dtype.kind == "f" else x


def _exponent_of_two(divisor: Any) -> int | None:
    if isinstance(divisor, Numeric) or divisor <= 0 or int(divisor).bit_count() != 1:
        return None
    return int(divisor).bit_length() - 1


def _truncation_rounds_down(a: Any, b: Any) -> bool:
    known = (x.dtype.kind == "u" if isinstance(x, Array) else bounds_of(x)[0] >= 0 for x in (a, b))
    return all(known)


def _needs_adjustment(rest: Any, divisor: Any) -> Any:
    """Whether C's remainder is nonzero and has the opposite sign from the divisor."""
    return pick(divisor < 0, rest > 0, rest < 0)


def _zero_signed_like(x: Any, model: Any) -> Any:
    """`copysign` of a number that is zero or has the model's sign already, with a slope of 1."""
    side = binary("copysign", 1.0, model)
    return (x * side + 0.0) * side


def remainder(a: Any, b: Any) -> Any:
    is_float = a.dtype.kind == "f"
    if not is_float and _exponent_of_two(b) is not None:
        return binary("bit_and", a, b - 1)
    rest = binary("rem", a, b)
    if not is_float and _truncation_rounds_down(a, b):
        return rest
    rest = pick(_needs_adjustment(rest, b), rest + b, rest)
    return _zero_signed_like(rest, b) if is_float else rest


def floor_divide(a: Any, b: Any) -> Any:
    if a.dtype.kind != "f":
        if (shift := _exponent_of_two(b)) is not None:
            return binary("shr", a, shift)
        quotient = binary("div", a, b)
        if _truncation_rounds_down(a, b):
            return quotient
        return quotient - cast(_needs_adjustment(binary("rem", a, b), b), a.dtype)
    rest, ratio = binary("rem", a, b), a / b
    quotient = (a - rest) / b - cast(_needs_adjustment(rest, b), a.dtype)
    floor = unary("floor", quotient)
    nearest = pick(quotient - floor > 0.5, floor + 1, floor)
    return pick(b == 0, ratio, pick(quotient == 0, binary("copysign", 0.0, ratio), nearest))


def repeated_product(x: Any, count: int, multiply: Formula = np.multiply) -> Any:
    """`x` to a positive power, by squaring."""
    if count == 1:
        return x
    half = repeated_product(multiply(x, x), count // 2, multiply)
    return multiply(x, half) if count % 2 else half


def c_power(x: Any, exponent: Any) -> Any:
    """C's `pow`."""
    if not isinstance(exponent, Numeric):
        if exponent == 0:
            return x.dtype.type(1)
        if exponent == -1:
            return 1 / x
        if exponent == 0.5:
            return pick(x == -math.inf, math.inf, unary("sqrt", x) + 0.0)
        if exponent in range(1, LARGEST_UNROLLED_POWER + 1):
            return repeated_product(x, int(exponent))
    return binary("pow", x, exponent)


def _power(x: Any, exponent: Any) -> Any:
    if x.dtype.kind == "f":
        # NumPy's loop takes a square root for a scalar 0.5, which differs at -0.0 and -inf.
        if isinstance(exponent, Array):
            return c_power(x, exponent)
        if isinstance(exponent, Numeric):
            return pick((exponent == 0.5) & (x <= 0), unary("sqrt", x), c_power(x, exponent))
        return unary("sqrt", x) if exponent == 0.5 else c_power(x, exponent)
    if x.dtype.kind == "i":
        is_allowed = exponent >= 0
        if isinstance(x, Array) and not isinstance(exponent, Array):
            is_allowed = is_allowed | (x.size == 0)
        message = "Integers to negative integer powers are not allowed."
        builder().require(everywhere(is_allowed), ValueError, message)
    if isinstance(exponent, Numeric):
        return binary("pow", x, exponent)
    return repeated_product(x, int(exponent)) if exponent > 0 else x.dtype.type(1)


def _reciprocal(x: Any) -> Any:
    return binary("div", 1.0, x) if x.dtype.kind == "f" else cast(1 / cast(x, FLOAT), x.dtype)


def _absolute(x: Any) -> Any:
    return x if x.dtype.kind in "bu" else unary("abs", x)


def _sign(x: Any) -> Any:
    return pick(is_nan(x), x, cast(x > 0, x.dtype) - cast(x < 0, x.dtype))


def _log_of_sum(a: Any, b: Any, exponential: str, scale: float) -> Any:
    # Unlike `max` and `abs`, these choices leave no kink where the two are equal.
    high, low = pick(a > b, a, b), pick(a > b, b, a)
    # Equal infinities have no difference.
    gap = pick((a == b) & is_infinite(a), 0.0, low - high)
    excess = unary("log1p", unary(exponential, gap))
    return high + (excess if scale == 1 else excess * scale)


def _heaviside(x: Any, at_zero: Any) -> Any:
    return pick(is_nan(x), x, pick(x == 0, at_zero, cast(x > 0, x.dtype)))


def _modf(x: Any) -> tuple[Any, Any]:
    whole = unary("trunc", x)
    return _zero_signed_like(pick(is_infinite(x), 0.0, x - whole), x), whole


def _nextafter(x: Any, toward: Any) -> Any:
    step = binary("nextafter", x, toward)
    return pick(x == toward, toward, step) if x.dtype == np.float16 else step


def _spacing(x: Any) -> Any:
    away = pick((x < 0) & (x.dtype != np.float16), x.dtype.type(-math.inf), math.inf)
    return pick(is_infinite(x), math.nan, binary("nextafter", x, away) - x)


def _same_bits(x: Any, dtype: DType) -> Any:
    if isinstance(x, Array):
        return views.reinterpret(x, dtype)
    if isinstance(x, Numeric):
        return memory.load(views.reinterpret(views.broadcast(x, ()), dtype), ())
    return x.view(dtype)


def _times_power_of_two(x: Any, exponent: Any) -> Any:
    # Both factors are normal numbers, and only the second product rounds.
    for part in (exponent >> 1, exponent - (exponent >> 1)):
        x = x * _same_bits((part + 1023) << 52, FLOAT)
    return x


def _frexp(x: Any) -> tuple[Any, Any]:
    wide = cast(x, FLOAT)
    is_subnormal = abs(wide) < np.finfo(FLOAT).smallest_normal
    bits = _same_bits(detached(pick(is_subnormal, wide * 2.0**54, wide)), INT)
    exponent = ((bits >> 52) & 0x7FF) - pick(is_subnormal, np.int64(1022 + 54), 1022)
    fraction = _times_power_of_two(wide, -exponent)
    is_regular = is_finite(x) & (x != 0)
    exponent = cast(pick(is_regular, exponent, 0), np.dtype(np.intc))
    return pick(is_regular, cast(fraction, x.dtype), x), exponent


def _ldexp(x: Any, shift: Any) -> Any:
    fraction, exponent = _frexp(cast(x, FLOAT))
    total = np.clip(np.clip(cast(shift, INT), -4096, 4096) + exponent, -1100, 1100)
    return cast(_times_power_of_two(fraction, total), x.dtype)


def _unsigned_magnitude(x: Any) -> Any:
    return cast(_absolute(x), np.dtype(f"u{x.dtype.itemsize}"))


def _bitwise_count(x: Any) -> Any:
    bits = cast(_unsigned_magnitude(x), np.dtype(np.uint64))
    bits = bits - ((bits >> 1) & 0x5555_5555_5555_5555)
    bits = (bits & 0x3333_3333_3333_3333) + ((bits >> 2) & 0x3333_3333_3333_3333)
    bits = (bits + (bits >> 4)) & 0x0F0F_0F0F_0F0F_0F0F
    return cast((bits * 0x0101_0101_0101_0101) >> 56, np.dtype(np.uint8))


@interpreted
def _euclid_on_numbers(a: Any, b: Any) -> Any:
    while b:
        a, b = b, a % b
    return a


@interpreted
def _euclid_on_arrays(a: Any, b: Any) -> Any:
    while b.any():
        rest = a % b
        a[...] = np.where(b, b, a)
        b[...] = rest
    return a


def _gcd(a: Any, b: Any) -> Any:
    x, y = _unsigned_magnitude(a), _unsigned_magnitude(b)
    shapes = [part.shape for part in (x, y) if isinstance(part, Array)]
    if not shapes:
        return cast(_euclid_on_numbers(x, y), a.dtype)
    pair = (memory.stored(memory.copy(views.broadcast(part, shapes[0]))) for part in (x, y))
    return cast(_euclid_on_arrays(*pair), a.dtype)


def _lcm(a: Any, b: Any) -> Any:
    x, y = _unsigned_magnitude(a), _unsigned_magnitude(b)
    return cast(x // _gcd(x, y) * y, a.dtype)


def _comparison(kind: str) -> Formula:
    def apply(a: Any, b: Any) -> Any:
        if a.dtype == b.dtype:
            return compare(kind, a, b)
        # One is an int64 and the other a uint64, which is the greater if the int64 is negative.
        signed, order = (a, (0, 1)) if a.dtype.kind == "i" else (b, (1, 0))
        as_unsigned = compare(kind, *(cast(x, np.dtype(np.uint64)) for x in (a, b)))
        return pick(signed < 0, compare(kind, *order), as_unsigned)

    return apply


COMPARISON_KINDS: dict[np.ufunc, str] = {
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
}

# These give the right answer in float16 itself.
EXACT_FORMULAS: dict[np.ufunc, Formula] = {
    **{ufunc: _comparison(kind) for ufunc, kind in COMPARISON_KINDS.items()},
    np.add: _arithmetic("add", "bit_or"),
    np.multiply: _arithmetic("mul", "bit_and"),
    np.maximum: _arithmetic("max", "bit_or"),
    np.minimum: _arithmetic("min", "bit_and"),
    np.subtract: functools.partial(binary, "sub"),
    np.divide: functools.partial(binary, "div"),
    np.bitwise_and: functools.partial(binary, "bit_and"),
    np.bitwise_or: functools.partial(binary, "bit_or"),
    np.bitwise_xor: functools.partial(binary, "bit_xor"),
    np.left_shift: functools.partial(binary, "shl"),
    np.right_shift: functools.partial(binary, "shr"),
    np.copysign: functools.partial(binary, "copysign"),
    np.nextafter: _nextafter,
    np.negative: functools.partial(unary, "neg"),
    np.logical_and: _logical("bit_and"),
    np.logical_or: _logical("bit_or"),
    np.logical_xor: _logical("bit_xor"),
    np.logical_not: lambda x: _invert(cast(x, BOOL)),
    np.invert: _invert,
    np.positive: _identity,
    np.conjugate: _identity,
    np.absolute: _absolute,
    np.fabs: _absolute,
    np.square: lambda x: binary("mul", x, x),
    np.reciprocal: _reciprocal,
    np.sign: _sign,
    np.signbit: lambda x: binary("copysign", 1.0, x) < 0,
    np.isnan: is_nan,
    np.isinf: is_infinite,
    np.isfinite: is_finite,
    np.fmax: lambda a, b: pick((a >= b) | is_nan(b), a, b),
    np.fmin: lambda a, b: pick((a <= b) | is_nan(b), a, b),
    np.heaviside: _heaviside,
    np.spacing: _spacing,
    np.frexp: _frexp,
    np.ldexp: _ldexp,
    np.bitwise_count: _bitwise_count,
    np.gcd: _gcd,
    np.lcm: _lcm,
}

LIBM_KINDS = (
    *("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)

FORMULAS: dict[np.ufunc, Formula] = {
    **EXACT_FORMULAS,
    **{getattr(np, kind): functools.partial(unary, kind) for kind in LIBM_KINDS},
    **{getattr(np, kind): _rounding(kind) for kind in ("floor", "ceil", "trunc", "rint")},
    np.arctan2: functools.partial(binary, "atan2"),
    np.hypot: functools.partial(binary, "hypot"),
    np.fmod: functools.partial(binary, "rem"),
    np.remainder: remainder,
    np.floor_divide: floor_divide,
    np.divmod: lambda a, b: (floor_divide(a, b), remainder(a, b)),
    np.modf: _modf,
    np.power: _power,
    np.float_power: c_power,
    np.logaddexp: functools.partial(_log_of_sum, exponential="exp", scale=1),
    np.logaddexp2: functools.partial(_log_of_sum, exponential="exp2", scale=1 / math.log(2)),
    **dict.fromkeys((np.radians, np.deg2rad), lambda x: x * (x.dtype.type(math.pi) / 180)),
    **dict.fromkeys((np.degrees, np.rad2deg), lambda x: x * (180 / x.dtype.type(math.pi))),
}
