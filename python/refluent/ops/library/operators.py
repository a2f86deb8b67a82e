"""Python's operators and numeric builtins, which go to CPython's arithmetic or to a ufunc."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from refluent.ops import integers
from refluent.ops.builder import Unsupported, builder
from refluent.ops.library import python_arithmetic, real_formulas, ufuncs
from refluent.ops.library.python_arithmetic import Operator
from refluent.ops.library.python_numbers import (
    as_index,
    natively,
    require_unlike,
    specimen,
    to_python,
    whole_number,
)
from refluent.ops.registry import implements, interpreted
from refluent.ops.sizes import element_count
from refluent.ops.values import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    Array,
    Scalar,
    dtype_of,
    is_number,
    is_python_number,
)

_ARITHMETIC: dict[Operator, np.ufunc] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
}
_BINARY: dict[Operator, np.ufunc] = {
    **_ARITHMETIC,
    **{getattr(operator, kind): ufunc for ufunc, kind in real_formulas.COMPARISON_KINDS.items()},
    divmod: np.divmod,
}
_UNARY: dict[Operator, np.ufunc] = {
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.invert: np.invert,
    abs: np.absolute,
}
# What `array ** exponent` calls instead of `np.power`. Only squaring applies to integers.
_POWER_SHORTCUTS = {(int, 2): np.square, (int, -1): np.reciprocal, (float, 0.5): np.sqrt}


def _with_non_number(function: Operator, a: Any, b: Any) -> Any:
    """An operator between a number or an array, and something like None or a string."""
    array = next((x for x in (a, b) if isinstance(x, Array)), None)
    if function in (operator.eq, operator.ne):
        answer = natively(function, specimen(a), specimen(b))
        if array is None or not array.ndim:
            return answer
        return ufuncs.fresh(np.bool_(function is operator.ne), array.shape, [array])
    if array is not None:
        # Operations on objects fail element by element, and so not at all if there is none.
        count = element_count(array.shape)
        builder().assume(count > 0, "an empty array was combined with an object", TypeError)
    if not (function is operator.mod and isinstance(a, str | bytes)):
        natively(function, specimen(a), specimen(b))
    raise Unsupported(f"`{function.__name__}` of a number and text or a container is not supported")


def _is_non_number(x: Any, other: Any) -> bool:
    if type(x) in (list, tuple):
        return is_python_number(other)
    return x is None or type(x) in (str, bytes, dict, set)


def _power(base: Any, exponent: Any, out: Array | None) -> Any:
    if is_number(base) and is_number(exponent):
        is_float = np.result_type(specimen(base), specimen(exponent)).kind == "f"
        return ufuncs.call(np.power, base, exponent, formula=_scalar_power if is_float else None)
    if isinstance(base, Array) and is_python_number(exponent):
        exponent = builder().settled(exponent)
        if base.dtype == BOOL and dtype_of(exponent) == INT:
            exponent = builder().concrete(exponent, "the exponent of an array of bools")
        shortcut = _POWER_SHORTCUTS.get((type(exponent), exponent))
        if shortcut is np.square or (shortcut and base.dtype.kind in "fc"):
            return ufuncs.call(shortcut, base, out=out)
    return ufuncs.call(np.power, base, exponent, out=out)


def _scalar_power(base: Any, exponent: Any) -> Any:
    if base.dtype == ufuncs.HALF:
        base, exponent = (ufuncs.promoted(x, ufuncs.SINGLE) for x in (base, exponent))
    return real_formulas.c_power(base, exponent)


def _binary(function: Operator, a: Any, b: Any, *, out: Array | None = None) -> Any:
    if function is operator.mul:
        for sequence, count in ((a, b), (b, a)):
            if type(sequence) in (list, tuple, str, bytes) and is_number(count):
                natively(operator.mul, sequence[:0], specimen(count))
                return sequence * builder().concrete(as_index(count), "a number of repeats")
    if _is_non_number(a, b) or _is_non_number(b, a):
        return _with_non_number(function, a, b)
    is_complex = is_python_number(a) and dtype_of(a) == COMPLEX
    if is_complex and is_number(b) and dtype_of(b) == FLOAT and function in _COMPLEX_OPERATORS:
        # `np.float64` is a `float`, so `complex` takes it without asking NumPy.
        b = to_python(b)
    if not is_python_number(a) or not is_python_number(b):
        if function is operator.pow:
            return _power(a, b, out)
        return ufuncs.call(_BINARY[function], a, b, out=out)
    if function is divmod:
        require_unlike(b != 0, divmod, specimen(a), natively(_zero_divisor, a, b))
        return a // b, a % b
    return python_arithmetic.binary(function, a, b)


_COMPLEX_OPERATORS = {
    getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "pow", "eq", "ne")
}


def _zero_divisor(a: Any, b: Any) -> Any:
    """Zero with the type of `b`, if `divmod` takes these types."""
    kind = type(specimen(b))
    divmod(specimen(a), kind(1))
    return kind(0)


def _in_place(function: Operator, a: Any, b: Any) -> Any:
    if isinstance(a, list):
        raise Unsupported("this change to a list is not supported")
    return _binary(function, a, b, out=a if isinstance(a, Array) else None)


def _unary(function: Operator, x: Any) -> Any:
    if is_python_number(x):
        return python_arithmetic.unary(function, x)
    return ufuncs.call(_UNARY[function], x)


for _function in _BINARY:
    implements(_function)(functools.partial(_binary, _function))
for _function in _ARITHMETIC:
    _augmented = getattr(operator, f"i{_function.__name__.rstrip('_')}")
    implements(_augmented)(functools.partial(_in_place, _function))
for _function in _UNARY:
    implements(_function)(functools.partial(_unary, _function))
implements(operator.abs)(functools.partial(_unary, abs))
implements(operator.inv)(functools.partial(_unary, operator.invert))


@interpreted
def _modular_power(base: int, exponent: int, modulus: int) -> int:
    result = 1 % modulus
    base %= modulus
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base = base * base % modulus
        exponent >>= 1
    return result


@implements(pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return _binary(operator.pow, base, exp)
    if not all(is_python_number(x) and dtype_of(x) == INT for x in (base, exp, mod)):
        raise Unsupported("`pow` with a modulus compiles only for Python ints")
    require_unlike(mod != 0, pow, 1, 1, 0)
    builder().assume(exp >= 0, "`pow` was asked for a modular inverse", ValueError)
    return _modular_power(base, integers.within(exp, 0), mod)


@implements(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    natively(round, specimen(number), specimen(ndigits))
    if not isinstance(number, Scalar):
        return natively(round, number, builder().concrete(ndigits, "a number of digits"))
    if ndigits is None:
        return whole_number(number, "rint", round) if number.dtype.kind == "f" else as_index(number)
    digits = builder().concrete(as_index(ndigits), "a number of digits")
    if not number.is_python:
        return np.round(number, digits)
    if number.dtype == FLOAT:
        return _round_float(number, digits)
    if digits >= 0:
        return +number
    unit = 10**-digits
    quotient, rest = number // unit, number % unit
    return (quotient + (2 * rest + (quotient & 1) > unit)) * unit


def _round_float(x: Any, digits: int) -> Any:
    """CPython rounds the exact decimal value, where a rounded product may only look like a tie."""
    if not 0 <= digits <= 11:
        raise Unsupported(
            "`round` of a Python float compiles for 0 to 11 digits", "Use `np.round`."
        )
    value, scale = ufuncs.promoted(x, FLOAT), 10.0**digits
    if not digits:
        return to_python(np.rint(value))
    scaled = value * scale
    # The scale has at most 26 bits, so its products with the two halves of the value are exact.
    high = np.ldexp(np.trunc(np.ldexp(np.frexp(value)[0], 26)), np.frexp(value)[1] - 26)
    nearest = np.rint(scaled)
    excess = high * scale - nearest
    low = (value - high) * scale
    nearest = nearest + (excess - 0.5 > -low) - (excess + 0.5 < -low)
    is_whole = ~(abs(value) < 2.0**52)
    builder().assume(is_whole | (abs(scaled) < 2.0**52), "`round` was asked for too many digits")
    return to_python(real_formulas.pick(is_whole, value, np.copysign(nearest / scale, value)))
