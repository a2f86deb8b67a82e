"""Arithmetic on Python ints and bools that cannot fail, with the ranges of the results.

The ranges are what removes overflow and index checks from loops with known limits.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from refluent.ops import affine
from refluent.ops.builder import builder
from refluent.ops.graph import I1, I64, Var
from refluent.ops.kinds import BINARY, COMPARISONS
from refluent.ops.operands import index_vars, var_of
from refluent.ops.values import BOOL, INT, INT_RANGE, Origin, Scalar

_EXACT: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "min": min,
    "max": max,
}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1}


def bounds_of(value: Any) -> tuple[int, int]:
    """The least and greatest values that an integer or a bool may have."""
    if not isinstance(value, Scalar):
        return int(value), int(value)
    if value.bounds:
        return value.bounds
    if value.dtype.kind == "b":
        return 0, 1
    limits = np.iinfo(value.dtype)
    return limits.min, limits.max


def within(value: Any, low: int = INT_RANGE[0], high: int = INT_RANGE[1]) -> Any:
    """The same integer, now known to lie in this range."""
    if not isinstance(value, Scalar):
        return value
    least, greatest = bounds_of(value)
    least, greatest = max(least, low), min(greatest, high)
    # An empty range means that this code is never reached.
    return Scalar(
        value.var, value.dtype, value.is_python, (least, max(least, greatest)), value.origin
    )


def origin_of(function: Callable[..., Any], *operands: Any) -> Origin | None:
    """The origin of `function(*operands)`, if every operand is a constant or has one."""
    causes: frozenset[Any] = frozenset()
    values = []
    for operand in operands:
        if isinstance(operand, Scalar):
            if operand.origin is None:
                return None
            causes |= operand.origin.causes
        values.append(operand.origin.value if isinstance(operand, Scalar) else operand)  # type: ignore[union-attr]
    if any(value is None for value in values):
        return Origin(causes)
    try:
        return Origin(causes, function(*values))
    except (ArithmeticError, ValueError):
        return None


def exact_bounds(kind: str, a: Any, b: Any) -> tuple[int, int]:
    """The range of the true result, which may not fit 64 bits."""
    corners = [_EXACT[kind](x, y) for x in bounds_of(a) for y in bounds_of(b)]
    return min(corners), max(corners)


def fits(bounds: tuple[int, int]) -> bool:
    return INT_RANGE[0] <= bounds[0] and bounds[1] <= INT_RANGE[1]


def wrapping(kind: str, a: Any, b: Any) -> Any:
    """`add`, `sub`, `mul`, `min` or `max` of two ints, without a check for overflow."""
    low, high = exact_bounds(kind, a, b)
    if low == high:
        return low
    for x, y, may_drop in ((a, b, True), (b, a, kind != "sub")):
        if may_drop and not isinstance(y, Scalar) and y == _NEUTRAL.get(kind):
            return x
        if kind in ("min", "max") and compare("le" if kind == "min" else "ge", x, y, emit=False):
            return x

    def emit() -> Var:
        return builder().pure("rf.binary", index_vars((a, b)), I64, kind=BINARY[kind].case)

    var = affine.simplify(kind, a, b, emit)
    if isinstance(var, int):
        return var
    bounds = (low, high) if fits((low, high)) else None
    return Scalar(var, INT, True, bounds, origin_of(_EXACT[kind], a, b))


def minimum(a: Any, b: Any) -> Any:
    return wrapping("min", a, b)


def maximum(a: Any, b: Any) -> Any:
    return wrapping("max", a, b)


def compare(kind: str, a: Any, b: Any, *, emit: bool = True) -> Any:
    """`eq`, `lt` and so on. Without `emit`, None stands for an answer that needs run-time code."""
    test = getattr(operator, kind)
    low, high = exact_bounds("sub", a, b)
    if isinstance(a, Scalar) and isinstance(b, Scalar) and a.var is b.var:
        low = high = 0
    answers = {test(difference, 0) for difference in (low, high, min(max(0, low), high))}
    if len(answers) == 1:
        return answers.pop()
    if not emit:
        return None
    var = builder().pure("rf.compare", index_vars((a, b)), I1, kind=COMPARISONS[kind].case)
    return Scalar(var, BOOL, True, origin=origin_of(test, a, b))


def choose(condition: Any, on_true: Any, on_false: Any) -> Any:
    """One of two ints."""
    if not isinstance(condition, Scalar):
        return on_true if condition else on_false
    limits = (*bounds_of(on_true), *bounds_of(on_false))
    var = builder().pure("rf.select", [condition.var, *index_vars((on_true, on_false))], I64)
    origin = origin_of(lambda c, a, b: a if c else b, condition, on_true, on_false)
    return Scalar(var, INT, True, (min(limits), max(limits)), origin)


def logical(kind: str, a: Any, b: Any) -> Any:
    """`and_`, `or_` or `xor` of two bools."""
    function = getattr(operator, kind)
    if not isinstance(a, Scalar):
        a, b = b, a
    if not isinstance(a, Scalar):
        return bool(function(a, b))
    if not isinstance(b, Scalar):
        outcomes = (bool(function(False, b)), bool(function(True, b)))
        if outcomes != (True, False):
            return (
                Scalar(a.var, BOOL, True, origin=a.origin)
                if outcomes == (False, True)
                else outcomes[0]
            )
    case = BINARY[f"bit_{kind.rstrip('_')}"].case
    var = builder().pure("rf.binary", [a.var, var_of(b, BOOL)], I1, kind=case)
    return Scalar(var, BOOL, True, origin=origin_of(function, a, b))


def negation(condition: Any) -> Any:
    return logical("xor", condition, True)
