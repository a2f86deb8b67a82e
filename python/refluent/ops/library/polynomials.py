"""Evaluating polynomials, and convolution, which multiplies them."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, integers, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.library import lanes
from refluent.ops.library.conversion import asarray
from refluent.ops.library.searching import as_vector
from refluent.ops.registry import implements, interpreted
from refluent.ops.values import Array

# Up to this many coefficients are unrolled into one expression, which fuses.
_UNROLLED_COEFFICIENTS = 16


def _is_short(coefficients: Array) -> bool:
    return (
        isinstance(coefficients.shape[0], int) and coefficients.shape[0] <= _UNROLLED_COEFFICIENTS
    )


def _horner(coefficients: Any, x: Any, start: Any) -> Any:
    result = start
    for i in range(coefficients.shape[0]):
        result = result * x + coefficients[i]
    return result


_horner_in_a_loop = interpreted(_horner)


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = asarray(p), asarray(x)
    if p.ndim != 1:
        raise Unsupported("`polyval` needs a vector of coefficients")
    is_filled = integers.compare("gt", p.shape[0], 0)
    builder().assume(is_filled, "a polynomial has no coefficients", ValueError)
    # The first step is taken here, so that the loop carries one dtype.
    first = x.dtype.type(0) * x + lanes.entry(p, 0)
    rest = lanes.neighbours(p)[1]
    if _is_short(p):
        return _horner(rest, x, first)
    start = memory.stored(first) if x.ndim else first
    return _horner_in_a_loop(memory.stored(rest), memory.stored(x), start)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = (x if x.ndim else lanes.flat(x) for x in (asarray(a), asarray(v)))
    return _convolution(as_vector(a), as_vector(v), mode, leans_right=False)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = as_vector(a), as_vector(v)
    leans_right = integers.compare("lt", a.shape[0], v.shape[0])
    return _convolution(a, lanes.conjugated(lanes.backwards(v)), mode, leans_right=leans_right)


def _convolution(a: Array, v: Array, mode: str, *, leans_right: Any) -> Any:
    """`leans_right` says which way the "same" part moves when it cannot be in the middle."""
    for name, x in (("a", a), ("v", v)):
        is_filled = integers.compare("gt", x.shape[0], 0)
        builder().require(is_filled, ValueError, f"{name} cannot be empty")
    longer = integers.maximum(a.shape[0], v.shape[0])
    overhang: Any = lanes.one_less(integers.minimum(a.shape[0], v.shape[0]))
    if mode == "full":
        start, size = 0, longer + overhang
    elif mode == "same":
        start, size = (overhang + integers.choose(leans_right, 1, 0)) // 2, longer
    elif mode == "valid":
        start, size = overhang, integers.within(longer - overhang, 0)
    elif isinstance(mode, str):
        raise Throw(ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})"))
    else:
        raise Unsupported("the mode must be a string")
    dtype = np.result_type(a.dtype, v.dtype)
    working = np.dtype(np.float32) if dtype == np.float16 else dtype
    a, v = sorted(
        (elementwise.cast(x, working) for x in (a, v)),
        key=lambda x: -integers.bounds_of(x.shape[0])[1],
    )
    if _is_short(v):
        result = _shifted_sum(a, v, start, size)
    else:
        result = memory.allocate(working, (size,))
        _slide(result, memory.stored(a), memory.stored(memory.copy(lanes.backwards(v))), start)
    return elementwise.cast(result, dtype)


def _shifted_sum(a: Array, v: Array, start: Any, size: Any) -> Any:
    margin, zero = int(v.shape[0]) - 1, a.dtype.type(0)
    padding = views.broadcast(zero, (margin,))
    ends_inside = integers.compare("le", start + size, a.shape[0], emit=False)
    is_inside = ends_inside and integers.compare("ge", start, margin, emit=False)
    source, first = (
        (a, start) if is_inside else (arrays.concat([padding, a, padding], 0), start + margin)
    )
    result: Any = zero
    for tap in reversed(range(margin + 1)):
        term = lanes.span(source, first - tap, size) * lanes.entry(v, tap)
        if not is_inside and a.dtype.kind in "fc":
            # An infinite coefficient must not meet the padding.
            place = arrays.iota(size) + (start - tap)
            term = elementwise.select((place >= 0) & (place < a.shape[0]), term, zero)
        result = result + term
    return result


@interpreted
def _slide(result: Any, a: Any, flipped: Any, start: Any) -> None:
    for i in range(len(result)):
        offset = start + i + 1 - len(flipped)
        low, high = max(offset, 0), min(offset + len(flipped), len(a))
        result[i] = a[low:high] @ flipped[low - offset : high - offset]
