"""One record for each elementwise primitive, in the order of the dialect's enumerations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from refluent.ops.graph import Case

type Slope = Callable[..., Any] | None

# The attribute of a routine that names the site of an error, for a use of a result that has no
# derivative. The scaling of that result's tangent by NaN inherits it.
NO_DERIVATIVE = "rf.no_derivative"


class Primitive(NamedTuple):
    """Its batching rule is to apply it to the whole batch, which needs no entry here."""

    case: Case
    # What it computes, on NumPy scalars. None where only compiled code defines the edge cases.
    evaluate: Callable[..., Any] | None
    # For each operand, the derivative as a formula of the operands and the result, which are
    # `transforms.terms.Term`s. None where it is zero; none at all where `autodiff` has a rule.
    slopes: tuple[Slope, ...]


def _numbered(**records: tuple[Any, ...]) -> dict[str, Primitive]:
    return {
        name: Primitive(Case(i), evaluate, tuple(slopes))
        for i, (name, (evaluate, *slopes)) in enumerate(records.items())
    }


def _one(*_: Any) -> int:
    return 1


def _sign(x: Any) -> Any:
    return x.number(x > 0) - x.number(x < 0)


def _side(x: Any) -> Any:
    """1 or -1, even for a zero."""
    return x.number(1).apply("copysign", x)


def _share(a: Any, b: Any) -> Any:
    """How much of `max(a, b)` is due to `a`. Equal operands share evenly."""
    return a.number(1).where(a > b, a.number(0.5).where(a.equals(b), 0))


def _power_slope(x: Any, n: Any, _: Any) -> Any:
    if n.constant == 2:
        return x + x
    return n.apply("scale", x.apply("pow", n - 1 if n.constant is None else n.constant - 1))


def _gaussian(x: Any) -> Any:
    return (-x * x).apply("exp") * (2 / math.sqrt(math.pi))


# The asymptotic series of digamma in 1 / x², and how far up x is moved for it to be exact.
_DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)
_DIGAMMA_SHIFT = 10


def _digamma(narrow: Any) -> Any:
    x = narrow.new(narrow.emitter.cast(narrow.var, "f64"))
    is_reflected = x < 0
    z = (1 - x).where(is_reflected, x)
    far = z + _DIGAMMA_SHIFT
    step, series = 1 / (far * far), 0.0
    for coefficient in reversed(_DIGAMMA_SERIES):
        series = (series + coefficient) * step
    total = far.apply("log") - 0.5 / far - series
    for shift in reversed(range(_DIGAMMA_SHIFT)):
        total -= 1 / (z + shift)
    reflection = math.pi / ((x - x.apply("rint")) * math.pi).apply("tan")
    return narrow.number(total - reflection.where(is_reflected, 0))


_LN2, _LN10 = math.log(2), math.log(10)

UNARY = _numbered(
    neg=(np.negative, lambda x, y: -1),
    abs=(np.abs, lambda x, y: _sign(x)),
    real=(np.real,),
    imag=(np.imag,),
    floor=(np.floor, None),
    ceil=(np.ceil, None),
    trunc=(np.trunc, None),
    rint=(np.rint, None),
    sqrt=(np.sqrt, lambda x, y: 0.5 / y),
    cbrt=(np.cbrt, lambda x, y: 1 / (3 * y * y)),
    exp=(np.exp, lambda x, y: y),
    exp2=(np.exp2, lambda x, y: y * _LN2),
    expm1=(np.expm1, lambda x, y: x.apply("exp")),
    log=(np.log, lambda x, y: 1 / x),
    log2=(np.log2, lambda x, y: (1 / _LN2) / x),
    log10=(np.log10, lambda x, y: (1 / _LN10) / x),
    log1p=(np.log1p, lambda x, y: 1 / (x + 1)),
    sin=(np.sin, lambda x, y: x.apply("cos")),
    cos=(np.cos, lambda x, y: -x.apply("sin")),
    tan=(np.tan, lambda x, y: 1 + y * y),
    asin=(np.arcsin, lambda x, y: 1 / ((1 - x) * (1 + x)).apply("sqrt")),
    acos=(np.arccos, lambda x, y: -1 / ((1 - x) * (1 + x)).apply("sqrt")),
    atan=(np.arctan, lambda x, y: 1 / (1 + x * x)),
    sinh=(np.sinh, lambda x, y: x.apply("cosh")),
    cosh=(np.cosh, lambda x, y: x.apply("sinh")),
    tanh=(np.tanh, lambda x, y: (1 - y) * (1 + y)),
    asinh=(np.arcsinh, lambda x, y: 1 / x.apply("hypot", 1)),
    acosh=(np.arccosh, lambda x, y: 1 / ((x - 1).apply("sqrt") * (x + 1).apply("sqrt"))),
    atanh=(np.arctanh, lambda x, y: 1 / ((1 - x) * (1 + x))),
    erf=(math.erf, lambda x, y: _gaussian(x)),
    erfc=(math.erfc, lambda x, y: -_gaussian(x)),
    lgamma=(None, lambda x, y: _digamma(x)),
    tgamma=(None, lambda x, y: y * _digamma(x)),
)

BINARY = _numbered(
    add=(np.add, _one, _one),
    sub=(np.subtract, _one, lambda a, b, y: -1),
    mul=(np.multiply,),
    div=(None, lambda a, b, y: 1 / b, lambda a, b, y: -y * (1 / b)),
    rem=(np.fmod, _one, lambda a, b, y: (y - a) / b),
    pow=(None, _power_slope, lambda a, b, y: y.apply("scale", a.apply("log"))),
    max=(np.maximum, lambda a, b, y: _share(a, b), lambda a, b, y: _share(b, a)),
    min=(np.minimum, lambda a, b, y: _share(b, a), lambda a, b, y: _share(a, b)),
    bit_and=(np.bitwise_and, None, None),
    bit_or=(np.bitwise_or, None, None),
    bit_xor=(np.bitwise_xor, None, None),
    shl=(np.left_shift, None, None),
    shr=(np.right_shift, None, None),
    atan2=(
        np.arctan2,
        lambda a, b, y: b / a.apply("hypot", b) / a.apply("hypot", b),
        lambda a, b, y: -a / a.apply("hypot", b) / a.apply("hypot", b),
    ),
    hypot=(
        np.hypot,
        lambda a, b, y: a.apply("scale", 1 / y),
        lambda a, b, y: b.apply("scale", 1 / y),
    ),
    copysign=(np.copysign, lambda a, b, y: _side(a) * _side(b), None),
    nextafter=(np.nextafter, _one, None),
    complex=(complex,),
    scale=(None,),
)

COMPARISONS = _numbered(
    eq=(np.equal, None, None),
    ne=(np.not_equal, None, None),
    lt=(np.less, None, None),
    le=(np.less_equal, None, None),
    gt=(np.greater, None, None),
    ge=(np.greater_equal, None, None),
)
