"""One record for each elementwise primitive, in the order of the dialect's enumerations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from refluent.ops.graph import Case


class Primitive(NamedTuple):
    case: Case
    # What it computes, on NumPy scalars. None where only compiled code defines the edge cases.
    evaluate: Callable[..., Any] | None


def _numbered(**evaluations: Callable[..., Any] | None) -> dict[str, Primitive]:
    return {name: Primitive(Case(i), f) for i, (name, f) in enumerate(evaluations.items())}


UNARY = _numbered(
    neg=np.negative,
    abs=np.abs,
    real=np.real,
    imag=np.imag,
    floor=np.floor,
    ceil=np.ceil,
    trunc=np.trunc,
    rint=np.rint,
    sqrt=np.sqrt,
    cbrt=np.cbrt,
    exp=np.exp,
    exp2=np.exp2,
    expm1=np.expm1,
    log=np.log,
    log2=np.log2,
    log10=np.log10,
    log1p=np.log1p,
    sin=np.sin,
    cos=np.cos,
    tan=np.tan,
    asin=np.arcsin,
    acos=np.arccos,
    atan=np.arctan,
    sinh=np.sinh,
    cosh=np.cosh,
    tanh=np.tanh,
    asinh=np.arcsinh,
    acosh=np.arccosh,
    atanh=np.arctanh,
    erf=math.erf,
    erfc=math.erfc,
    lgamma=None,
    tgamma=None,
)

BINARY = _numbered(
    add=np.add,
    sub=np.subtract,
    mul=np.multiply,
    div=None,
    rem=np.fmod,
    pow=None,
    max=np.maximum,
    min=np.minimum,
    bit_and=np.bitwise_and,
    bit_or=np.bitwise_or,
    bit_xor=np.bitwise_xor,
    shl=np.left_shift,
    shr=np.right_shift,
    atan2=np.arctan2,
    hypot=np.hypot,
    copysign=np.copysign,
    nextafter=np.nextafter,
    complex=complex,
    scale=None,
)

COMPARISONS = _numbered(
    eq=np.equal, ne=np.not_equal, lt=np.less, le=np.less_equal, gt=np.greater, ge=np.greater_equal
)
