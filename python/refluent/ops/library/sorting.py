"""Sorting, and the order statistics that are read off a sorted array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, integers, layout, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.library import lanes
from refluent.ops.library.conversion import asarray, known_flag, normalize_axes, normalize_axis
from refluent.ops.library.python_numbers import to_python
from refluent.ops.registry import implements, method
from refluent.ops.values import FLOAT, INT, Array, is_python_number, shape_of


def _is_stable(kind: Any, order: Any, stable: Any) -> bool:
    stable = builder().concrete(stable, "`stable`")
    try:
        np.empty(0).sort(kind=kind, order=order, stable=stable)
    except (TypeError, ValueError) as error:
        raise Throw(error) from None
    if kind is not None and kind[0] in "hH":
        raise Unsupported("heapsort is not supported", "Leave out `kind`.")
    return bool(stable) if kind is None else kind[0] in "mMsS"


def sorted_along(x: Array, axis: int, *, stable: bool = False, indices: bool = False) -> Array:
    """The sorted elements, or with `indices` their former positions."""
    moved = lanes.to_last(x, axis)
    (result,) = arrays.routine(
        "argsort" if indices else "sort",
        [moved, int(x.dtype.kind in "ub"), int(stable)],
        [(INT if indices else x.dtype, moved.shape)],
    )
    return lanes.from_last(result, axis)


@implements(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    x = lanes.flat(asarray(a)) if axis is None else asarray(a)
    is_stable = _is_stable(kind, order, stable)
    result = sorted_along(x, normalize_axis(0 if axis is None else axis, x.ndim), stable=is_stable)
    return memory.copy(result, layout.common_order(x.ndim, [x.layout.order]))


@method("sort")
def sort_in_place(
    a: Array, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> None:
    is_stable, axis = _is_stable(kind, order, stable), normalize_axis(axis, a.ndim)
    memory.require_writeable(a, "sort array")
    memory.write(a, sorted_along(a, axis, stable=is_stable))


@implements(np.argsort)
@method("argsort")
def argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None
) -> Any:
    x = asarray(a)
    if axis is None or not x.ndim:
        x = lanes.flat(x)
    is_stable = _is_stable(kind, order, stable)
    axis = normalize_axis(0 if axis is None else axis, x.ndim)
    return lanes.row_major(sorted_along(x, axis, stable=is_stable, indices=True))


def _samples(a: Any, axis: Any) -> tuple[Array, Sequence[int], Array]:
    """The array, the axes to summarise, and the samples in order along a last axis."""
    x = asarray(a)
    axes = normalize_axes(axis, x.ndim)
    merged = lanes.merged_last(x, axes)
    return x, axes, sorted_along(merged, merged.ndim - 1)


def _unless_nan(result: Any, ordered: Array) -> Any:
    """NaNs sort last, and any one of them makes the statistic NaN."""
    if ordered.dtype.kind not in "fc":
        return result
    last = elementwise.cast(lanes.entry(ordered, lanes.one_less(ordered.shape[-1])), result.dtype)
    return elementwise.select(np.isnan(last), last, result)


@implements(np.median)
def median(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x, axes, ordered = _samples(a, axis)
    count: Any = ordered.shape[-1]
    is_filled = integers.compare("gt", count, 0)
    if is_filled is not True:
        blank = np.nan if x.dtype.kind in "fc" else 0
        padding = views.broadcast(x.dtype.type(blank), (*ordered.shape[:-1], 1))
        ordered = arrays.concat([ordered, padding], ordered.ndim - 1)
        ordered = lanes.span(ordered, 0, integers.maximum(count, 1))
    width = integers.choose(is_filled, 2 - count % 2, 0)
    middle = lanes.span(ordered, lanes.one_less(count) // 2, width)
    result = _unless_nan(np.mean(middle, axis=-1), ordered)
    if len(axes) == 1 and x.ndim > 2:
        order = layout.common_order(x.ndim, [x.layout.order])
        result = memory.copy(result, [a - (a > axes[0]) for a in order if a not in axes])
    return _shaped(result, x, axes, keepdims)


def _shaped(result: Any, x: Array, axes: Sequence[int], keepdims: Any) -> Any:
    return (
        lanes.with_unit_axes(result, x.shape, axes) if known_flag(keepdims, "keepdims") else result
    )


@implements(np.quantile)
def quantile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: Any = False
) -> Any:
    fractions = lanes.unwrapped(asarray(q))
    message = "Quantiles must be in the range [0, 1]"
    return _quantiles(a, fractions, is_python_number(q), axis, method, keepdims, message)


@implements(np.percentile)
def percentile(
    a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: Any = False
) -> Any:
    fractions = np.true_divide(asarray(q), 100)
    message = "Percentiles must be in the range [0, 100]"
    return _quantiles(a, fractions, is_python_number(q), axis, method, keepdims, message)


def _quantiles(
    a: Any, q: Any, is_weak: bool, axis: Any, method: str, keepdims: Any, out_of_range: str
) -> Any:
    if method not in ("linear", "lower", "higher", "nearest") or len(shape_of(q)) > 1:
        raise Unsupported(f"the method {method!r} is not supported, nor is a matrix of quantiles")
    x, axes, ordered = _samples(a, axis)
    if x.dtype.kind == "c":
        raise Throw(TypeError("a must be an array of real numbers"))
    if q.dtype != FLOAT and q.dtype != INT:
        raise Unsupported(f"quantiles of dtype {q.dtype} are not supported")
    builder().require(lanes.everywhere((q >= 0) & (q <= 1)), ValueError, out_of_range)
    is_filled = integers.compare("gt", ordered.shape[-1], 0)
    builder().require(is_filled, IndexError, "index -1 is out of bounds for axis 0 with size 0")
    last = lanes.one_less(ordered.shape[-1])
    position = q * last

    def at(index: Any) -> Any:
        index = elementwise.cast(index, INT)
        if shape_of(index):
            return arrays.gather(lanes.from_last(ordered, 0), [index])
        return lanes.entry(ordered, lanes.as_size(index, ordered.shape[-1]))

    if q.dtype == INT:
        result = at(position)
    elif method != "linear":
        result = at({"lower": np.floor, "higher": np.ceil, "nearest": np.rint}[method](position))
    else:
        below = np.floor(position)
        # At the top NumPy measures from index -1, which shows only when the sample is infinite.
        weight = position - elementwise.select(position >= last, -1.0, below)
        weight = to_python(weight) if is_weak else weight
        if shape_of(weight):
            weight = views.broadcast(weight, (*q.shape, *ordered.shape[:-1]), [0])
        low, high = at(below), at(np.minimum(below + 1, last))
        gap = high - low
        from_top, from_bottom = high - gap * (1 - weight), low + gap * weight
        result = elementwise.select(weight >= 0.5, from_top, from_bottom)
    if x.dtype.kind == "f" and not shape_of(result) and result.dtype != x.dtype:
        builder().assume(lanes.everywhere(~np.isnan(x)), "a NaN changes the quantile's dtype")
    return _shaped(lanes.row_major(_unless_nan(result, ordered)), x, axes, keepdims)
