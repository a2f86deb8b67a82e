"""CPython's arithmetic on its own numbers. An int is 64 bits wide, and checked."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from refluent.ops import elementwise, integers
from refluent.ops.builder import Unsupported, builder
from refluent.ops.graph import I1
from refluent.ops.integers import bounds_of, within
from refluent.ops.kinds import BINARY, COMPARISONS
from refluent.ops.library import complex_formulas, real_formulas
from refluent.ops.library.python_numbers import (
    OUTGROWS,
    as_numpy,
    as_python,
    natively,
    require_unlike,
    specimen,
    widen_bool,
)
from refluent.ops.operands import index_vars
from refluent.ops.values import BOOL, COMPLEX, FLOAT, INT, INT_RANGE, Scalar, dtype_of

type Operator = Callable[..., Any]

# Every int up to this size is a float too.
_EXACT_FLOATS = 2**53
_REFLECTED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def _result(value: Any, function: Operator, *operands: Any, bounds: Any = None) -> Any:
    result = as_python(value, function, *operands)
    return result if bounds is None else within(result, *bounds)


def _int64(*operands: Any) -> list[Any]:
    return [as_numpy(x, INT) for x in operands]


def _magnitude(x: Any) -> int:
    return max(map(abs, bounds_of(x)))


def _checked(kind: str, a: Any, b: Any) -> Any:
    bounds = integers.exact_bounds(kind, a, b)
    if integers.fits(bounds):
        return integers.wrapping(kind, a, b)
    wraps = builder().pure("rf.overflows", index_vars((a, b)), I1, kind=BINARY[kind].case)
    builder().assume(integers.negation(Scalar(wraps, BOOL, is_python=True)), OUTGROWS)
    return within(integers.wrapping(kind, a, b), *bounds)


def _require_divisor(function: Operator, a: Any, b: Any) -> None:
    require_unlike(b != 0, function, specimen(a), type(specimen(b))(0))


def _floor_divide_ints(a: Any, b: Any) -> Any:
    _require_divisor(operator.floordiv, a, b)
    if bounds_of(a)[0] == INT_RANGE[0] and bounds_of(b)[0] < 0:
        builder().assume((a != INT_RANGE[0]) | (b != -1), OUTGROWS)
    bounds = (-_magnitude(a), _magnitude(a))
    if bounds_of(b)[0] >= 0:
        corners = [x // max(y, 1) for x in bounds_of(a) for y in bounds_of(b)]
        bounds = (min(corners), max(corners))
    quotient = real_formulas.floor_divide(*_int64(a, b))
    return _result(quotient, operator.floordiv, a, b, bounds=bounds)


def _modulo_ints(a: Any, b: Any) -> Any:
    _require_divisor(operator.mod, a, b)
    low, high = bounds_of(b)
    rest = real_formulas.remainder(*_int64(a, b))
    return _result(rest, operator.mod, a, b, bounds=(min(low + 1, 0), max(high - 1, 0)))


def _divide_ints(a: Any, b: Any) -> Any:
    _require_divisor(operator.truediv, a, b)
    # CPython rounds only once. Converting first does the same if that or the division is exact.
    if isinstance(b, Scalar) or abs(b).bit_count() != 1:
        is_exact = (a >= -_EXACT_FLOATS) & (a <= _EXACT_FLOATS)
        is_exact = is_exact & (b >= -_EXACT_FLOATS) & (b <= _EXACT_FLOATS)
        builder().assume(is_exact, "an integer in a true division does not fit 53 bits")
    return _result(as_numpy(a, FLOAT) / as_numpy(b, FLOAT), operator.truediv, a, b)


def _unless_huge(function: Operator) -> Operator:
    """Keeps origins from working out a vast power, for a branch that may never be taken."""

    def apply(a: int, b: int) -> Any:
        if b > 64 and a:
            raise OverflowError
        return function(a, b)

    return apply


def _power_of_ints(a: Any, b: Any) -> Any:
    is_negative = b < 0
    if isinstance(is_negative, Scalar):
        # The result's type depends on the sign, so expect the one that this call has.
        expected = bool(is_negative.origin and is_negative.origin.value)
        reason = "the sign of an exponent changes the type of an integer's power"
        builder().assume(is_negative if expected else b >= 0, reason, ValueError)
        is_negative = expected
    if is_negative:
        return _power_of_floats(a, b)
    if not isinstance(b, Scalar):
        result = real_formulas.repeated_product(a, b, operator.mul) if b else 1
        return result if b % 2 else within(result, 0)
    if _magnitude(a) ** min(bounds_of(b)[1], 64) > INT_RANGE[1]:
        estimate = elementwise.binary("pow", as_numpy(a, FLOAT), as_numpy(b, FLOAT))
        builder().assume(abs(estimate) < 2.0**63 * (1 - 1e-12), OUTGROWS)
    bounds = (min(bounds_of(a)[0], 1),) if bounds_of(a)[0] >= 0 else None
    value = elementwise.binary("pow", *_int64(a, b))
    return _result(value, _unless_huge(operator.pow), a, b, bounds=bounds)


def _shift_corners(function: Operator, a: Any, count: Any) -> tuple[int, int]:
    require_unlike(count >= 0, function, 1, -1)
    corners = [function(x, min(max(n, 0), 64)) for x in bounds_of(a) for n in bounds_of(count)]
    return min(corners), max(corners)


def _shift_left(a: Any, count: Any) -> Any:
    bounds = _shift_corners(operator.lshift, a, count)
    x, n = _int64(a, count)
    shifted = x << n
    if not integers.fits(bounds):
        builder().assume(shifted >> n == x, OUTGROWS)
    return _result(shifted, _unless_huge(operator.lshift), a, count, bounds=bounds)


def _shift_right(a: Any, count: Any) -> Any:
    bounds = _shift_corners(operator.rshift, a, count)
    return _result(operator.rshift(*_int64(a, count)), operator.rshift, a, count, bounds=bounds)


def _bitwise(function: Operator, a: Any, b: Any) -> Any:
    limits = [high for low, high in map(bounds_of, (a, b)) if low >= 0]
    bounds = None
    if function is operator.and_ and limits:
        bounds = (0, min(limits))
    elif len(limits) == 2:
        bounds = (0, 2 ** max(limits).bit_length() - 1)
    return _result(function(*_int64(a, b)), function, a, b, bounds=bounds)


def _on_ints(function: Operator, a: Any, b: Any) -> Any:
    if function is operator.and_:
        # A mask's bits above the 63rd meet only zeros in an int that is not negative.
        for x, mask in ((a, b), (b, a)):
            if not integers.fits(bounds_of(mask)):
                builder().assume(x >= 0, OUTGROWS)
                return _bitwise(function, x, mask & INT_RANGE[1])
    if function is not operator.truediv and not all(integers.fits(bounds_of(x)) for x in (a, b)):
        raise Unsupported(OUTGROWS, "Use `np.uint64` for arithmetic that wraps.")
    if function in (operator.add, operator.sub, operator.mul):
        return _checked(function.__name__, a, b)
    if function in (operator.and_, operator.or_, operator.xor):
        return _bitwise(function, a, b)
    return _INT_OPERATORS[function](a, b)


_INT_OPERATORS: dict[Operator, Operator] = {
    operator.floordiv: _floor_divide_ints,
    operator.mod: _modulo_ints,
    operator.truediv: _divide_ints,
    operator.pow: _power_of_ints,
    operator.lshift: _shift_left,
    operator.rshift: _shift_right,
}


def is_real_power(x: Any, y: Any) -> Any:
    """Whether a float to a float's power is real: not a fractional power of a negative number."""
    is_whole = (np.floor(y) == y) | np.isnan(y)
    if not isinstance(is_whole, Scalar) and is_whole:
        return True
    return is_whole | ~((x < 0) & (x > -math.inf))


def is_pole(x: Any, y: Any) -> Any:
    """Whether a float to a float's power divides by zero."""
    is_negative = (y < 0) & (y > -math.inf)
    return is_negative & (x == 0) if isinstance(is_negative, Scalar) or is_negative else np.False_


def stays_in_range(result: Any, *operands: Any) -> Any:
    """Whether a float is infinite only where an operand is."""
    holds = abs(result) != math.inf
    for x in operands:
        if isinstance(x, Scalar) or math.isinf(x):
            holds = holds | (abs(x) == math.inf)
    return holds


def _power_of_floats(a: Any, b: Any) -> Any:
    x, y = as_numpy(a, FLOAT), as_numpy(b, FLOAT)
    require_unlike(~is_pole(x, y), operator.pow, 0.0, -1.0)
    if dtype_of(b) != INT:
        reason = "a fractional power of a negative number is complex"
        builder().assume(is_real_power(x, y), reason, ValueError)
    result = real_formulas.c_power(x, y)
    if isinstance(y, Scalar) or not 0 <= y <= 1:
        require_unlike(stays_in_range(result, x, y), operator.pow, 10.0, 400.0)
    return _result(result, operator.pow, a, b)


def _on_floats(function: Operator, a: Any, b: Any) -> Any:
    if function is operator.pow:
        return _power_of_floats(a, b)
    if function in (operator.truediv, operator.floordiv, operator.mod):
        _require_divisor(function, a, b)
    return _result(function(as_numpy(a, FLOAT), as_numpy(b, FLOAT)), function, a, b)


def _on_complex(function: Operator, a: Any, b: Any) -> Any:
    z, w = as_numpy(a, COMPLEX), as_numpy(b, COMPLEX)
    if function is operator.truediv:
        _require_divisor(function, a, b)
        real, imag, denominator = complex_formulas.smith_quotient(
            *complex_formulas.parts(z), *complex_formulas.parts(w)
        )
        result = complex_formulas.join(real / denominator, imag / denominator)
    else:
        result = function(z, w)
    if function is operator.pow:
        require_unlike((z != 0) | (w.real >= 0) & (w.imag == 0), function, 0j, -1.0)
        builder().assume(np.isfinite(result), "a complex power is not finite")
    return _result(result, function, a, b)


def _compare_int_with_float(kind: str, whole: Any, real: Any) -> Any:
    """Compares the exact values, although the int may not convert exactly."""
    test, x = getattr(operator, kind), as_numpy(real, FLOAT)
    if isinstance(whole, Scalar):
        rounded = as_numpy(whole, FLOAT)
    else:
        rounded = np.float64(
            whole if abs(whole) < 2**1024 - 2**970 else math.inf * (whole // abs(whole))
        )
    answer = elementwise.compare(kind, rounded, x)
    is_small = not isinstance(x, Scalar) and not _EXACT_FLOATS <= abs(x) < math.inf
    if is_small or _magnitude(whole) <= _EXACT_FLOATS:
        return answer
    if isinstance(whole, Scalar):
        as_ints = elementwise.compare(kind, as_numpy(whole, INT), elementwise.cast(x, INT))
        on_tie = real_formulas.pick(x >= 2.0**63, np.bool_(test(0, 1)), as_ints)
    else:
        on_tie = np.bool_(test(whole, float(rounded)))
    return real_formulas.pick(rounded == x, on_tie, answer)


def _compare(kind: str, a: Any, b: Any) -> Any:
    test, dtypes = getattr(operator, kind), (dtype_of(a), dtype_of(b))
    if COMPLEX in dtypes:
        (x, y), (u, v) = (_parts(z) for z in (a, b))
        same = (x == u) & (y == v)
        return same if kind == "eq" else integers.negation(same)
    if dtypes == (INT, INT):
        return integers.compare(kind, a, b)
    if dtypes == (FLOAT, FLOAT):
        answer = elementwise.compare(kind, a, b)
    elif dtypes == (INT, FLOAT):
        answer = _compare_int_with_float(kind, a, b)
    else:
        answer = _compare_int_with_float(_REFLECTED[kind], b, a)
    return _result(answer, test, a, b)


def _parts(z: Any) -> tuple[Any, Any]:
    if dtype_of(z) != COMPLEX:
        return z, 0.0
    real, imag = complex_formulas.parts(z)
    return _result(real, np.real, z), _result(imag, np.imag, z)


def binary(function: Operator, a: Any, b: Any) -> Any:
    """One of `operator`'s functions of two Python numbers."""
    if not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return natively(function, a, b)
    dtypes = {dtype_of(a), dtype_of(b)}
    if dtypes - {INT, BOOL}:
        natively(function, type(specimen(a))(1), type(specimen(b))(1))
    if dtypes == {BOOL} and function in (operator.and_, operator.or_, operator.xor):
        return integers.logical(function.__name__, a, b)
    a, b = widen_bool(a), widen_bool(b)
    with np.errstate(all="ignore"):
        if function.__name__ in COMPARISONS:
            return _compare(function.__name__, a, b)
        if COMPLEX in dtypes:
            return _on_complex(function, a, b)
        return _on_floats(function, a, b) if FLOAT in dtypes else _on_ints(function, a, b)


def unary(function: Operator, x: Scalar) -> Any:
    """`neg`, `pos`, `invert` or `abs` of a Python number."""
    x = widen_bool(x)
    natively(function, specimen(x))
    if function is operator.pos:
        return x
    value = as_numpy(x, x.dtype)
    if x.dtype != INT:
        result = function(value)
        if x.dtype == COMPLEX and function is abs:
            holds = stays_in_range(result, *complex_formulas.parts(value))
            require_unlike(holds, abs, complex(1.5e308, 1.5e308))
        return _result(result, function, x)
    if function is operator.neg:
        return _checked("sub", 0, x)
    if function is operator.invert:
        return integers.wrapping("sub", -1, x)
    if bounds_of(x)[0] >= 0:
        return x
    builder().assume(x != INT_RANGE[0], OUTGROWS)
    return _result(abs(value), abs, x, bounds=(0, _magnitude(x)))
