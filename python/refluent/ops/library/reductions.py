"""Sums, products, extremes and their positions, and the running forms."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, integers, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.library import conversion
from refluent.ops.library.python_numbers import ABSENT
from refluent.ops.library.real_formulas import everywhere
from refluent.ops.library.ufunc_methods import (
    accumulate,
    deliver,
    flattened,
    reduce,
    tensor,
    with_unit_axes,
)
from refluent.ops.registry import implements, method
from refluent.ops.values import BOOL, INT, Array, Scalar


def _total(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = ABSENT,
    where: Any = True,
) -> Any:
    return reduce(ufunc, a, axis, dtype, out, keepdims, initial, where)


def _extreme(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = ABSENT,
    where: Any = True,
) -> Any:
    return reduce(ufunc, a, axis, None, out, keepdims, initial, where)


def _quantifier(
    ufunc: np.ufunc,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    return reduce(ufunc, a, axis, BOOL, out, keepdims, where=where)


def _along(a: Any, axis: Any) -> tuple[Array, int]:
    """An array and one of its axes. No axis means all elements in row-major order."""
    x = tensor(a)
    if axis is None or not x.ndim:
        x = flattened(x, range(x.ndim))
    return x, 0 if axis is None else conversion.normalize_axis(axis, x.ndim)


def _position(
    ufunc: np.ufunc, a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False
) -> Any:
    shape = conversion.asarray(a).shape
    x, along = _along(a, axis)
    size = x.shape[along]
    name = "argmax" if ufunc is np.maximum else "argmin"
    message = f"attempt to get {name} of an empty sequence"
    builder().require(integers.compare("gt", size, 0), ValueError, message)
    is_extreme = x == reduce(ufunc, x, along, keepdims=x.ndim > 1)
    if x.dtype.kind in "fc":
        # With a NaN about, the extreme is NaN, which equals nothing.
        is_extreme = is_extreme | np.isnan(x)
    places = views.broadcast(arrays.iota(size), x.shape, [along])
    first = arrays.reduce("min", elementwise.select(is_extreme, places, size), [along])
    if isinstance(first, Scalar):
        first = integers.within(first, 0, integers.bounds_of(size)[1] - 1)
    if conversion.known_flag(keepdims, "keepdims"):
        first = with_unit_axes(first, shape, range(len(shape)) if axis is None else [along])
    return deliver(first.copy() if isinstance(first, Array) else first, out)


def _running(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return accumulate(ufunc, *_along(a, axis), dtype, out)


def _cumulative(
    ufunc: np.ufunc,
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: Any = False,
) -> Any:
    if axis is None and conversion.asarray(x).ndim > 1:
        message = "For arrays which have more than one dimension ``axis`` argument is required."
        raise Throw(ValueError(message))
    values, along = _along(x, axis)
    result = accumulate(ufunc, values, along, dtype)
    if conversion.known_flag(include_initial, "include_initial"):
        shape = (*result.shape[:along], 1, *result.shape[along + 1 :])
        start = views.broadcast(result.dtype.type(ufunc.identity), shape)
        result = np.concatenate([start, result], along)
    return deliver(result, out)


def without_nan(a: Any, replacement: float) -> Array:
    x = tensor(a)
    return elementwise.select(np.isnan(x), replacement, x) if x.dtype.kind in "fc" else x


def _skipping_nan(function: Any, ufunc: np.ufunc, a: Any, *args: Any, **kwargs: Any) -> Any:
    return function(ufunc, without_nan(a, ufunc.identity), *args, **kwargs)


def _position_skipping_nan(
    ufunc: np.ufunc, a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False
) -> Any:
    x = tensor(a)
    if x.dtype.kind in "fc":
        has_numbers = everywhere(np.any(x == x, axis)) | (x.size == 0)
        builder().require(has_numbers, ValueError, "All-NaN slice encountered")
    numbers = without_nan(x, -np.inf if ufunc is np.maximum else np.inf)
    return _position(ufunc, numbers, axis, out, keepdims=keepdims)


for _name, _form, _ufunc in (
    ("sum", _total, np.add),
    ("prod", _total, np.multiply),
    ("max", _extreme, np.maximum),
    ("min", _extreme, np.minimum),
    ("any", _quantifier, np.logical_or),
    ("all", _quantifier, np.logical_and),
    ("argmax", _position, np.maximum),
    ("argmin", _position, np.minimum),
    ("cumsum", _running, np.add),
    ("cumprod", _running, np.multiply),
):
    implements(getattr(np, _name))(method(_name)(functools.partial(_form, _ufunc)))
    if _form in (_total, _running):
        implements(getattr(np, f"nan{_name}"))(functools.partial(_skipping_nan, _form, _ufunc))
implements(np.amax)(functools.partial(_extreme, np.maximum))
implements(np.amin)(functools.partial(_extreme, np.minimum))
implements(np.nanmax)(functools.partial(_extreme, np.fmax))
implements(np.nanmin)(functools.partial(_extreme, np.fmin))
implements(np.nanargmax)(functools.partial(_position_skipping_nan, np.maximum))
implements(np.nanargmin)(functools.partial(_position_skipping_nan, np.minimum))
implements(np.cumulative_sum)(functools.partial(_cumulative, np.add))
implements(np.cumulative_prod)(functools.partial(_cumulative, np.multiply))


@implements(np.ptp)
def _ptp(a: Any, axis: Any = None, out: Any = None, keepdims: Any = False) -> Any:
    x = tensor(a)
    if out is not None and out.dtype != x.dtype:
        raise Unsupported("`out` must have the dtype of the array")
    return deliver(np.max(x, axis, keepdims=keepdims) - np.min(x, axis, keepdims=keepdims), out)


@implements(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return reduce(np.add, elementwise.cast(tensor(a), BOOL), axis, INT, keepdims=keepdims)


def _neighbours(x: Array, axis: int) -> tuple[Array, Array]:
    """All but the last along an axis, and all but the first."""
    before = (slice(None),) * axis
    return x[(*before, slice(-1))], x[(*before, slice(1, None))]


@implements(np.diff)
def _diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = ABSENT, append: Any = ABSENT) -> Any:
    order = conversion.known_integer(n, "the order of a difference")
    if order == 0:
        return a
    if order < 0:
        raise Throw(ValueError(f"order must be non-negative but got {order}"))
    x: Any = conversion.asarray(a)
    if not x.ndim:
        raise Throw(ValueError("diff requires input that is at least one dimensional"))
    along = conversion.normalize_axis(axis, x.ndim)
    if prepend is not ABSENT or append is not ABSENT:
        edge = (*x.shape[:along], 1, *x.shape[along + 1 :])
        pieces = [conversion.asarray(part) for part in (prepend, x, append) if part is not ABSENT]
        x = np.concatenate([p if p.ndim else views.broadcast(p, edge) for p in pieces], along)
    for _ in range(order):
        earlier, later = _neighbours(x, along)
        later = views.assume_shape(later, earlier.shape)
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x


@implements(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    heights = conversion.asarray(y)
    along = conversion.known_integer(axis, "an axis")
    if not -heights.ndim <= along < heights.ndim:
        raise Unsupported("the axis is out of range")
    if x is not None and conversion.asarray(x).ndim == 1:
        dx = np.diff(x)[(slice(None), *[None] * (heights.ndim - 1 - along % heights.ndim))]
    elif x is not None:
        dx = np.diff(x, axis=along)
    left, right = _neighbours(heights, along % heights.ndim)
    return (dx * (right + left) / 2.0).sum(along)
