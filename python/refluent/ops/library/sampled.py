"""Estimates from samples: interpolation, finite differences and covariance."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, integers, layout, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.library import lanes
from refluent.ops.library.conversion import asarray, known_flag, known_integer, normalize_axes
from refluent.ops.library.products import matmul
from refluent.ops.library.searching import as_vector, insertion_points
from refluent.ops.registry import implements
from refluent.ops.sizes import same_size
from refluent.ops.smoothing import with_derivative_of
from refluent.ops.values import FLOAT, Array, is_number


def _doubles(x: Array) -> Any:
    if x.dtype.kind == "c":
        raise Unsupported("interpolating complex numbers is not supported")
    return elementwise.cast(lanes.unwrapped(x), FLOAT)


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = _doubles(asarray(x)), _doubles(as_vector(xp)), _doubles(as_vector(fp))
    message = "fp and xp are not of the same length."
    size = lanes.agreed(xp.shape[0], fp.shape[0], ValueError, message)
    builder().assume(integers.compare("gt", size, 0), "there are no sample points", ValueError)
    is_ordered = lanes.everywhere(elementwise.compare("le", *lanes.neighbours(xp)))
    builder().assume(is_ordered, "the sample points do not increase", ValueError)
    last = lanes.one_less(size)
    following = insertion_points(xp, x, right=True)
    below, above = np.maximum(following - 1, 0), np.minimum(following, last)
    x0, x1, y0, y1 = (lanes.pick(values, index) for values in (xp, fp) for index in (below, above))
    slope = (y1 - y0) / (x1 - x0)
    select = elementwise.select
    # An infinite sample makes the line NaN from one end, or from both.
    line = slope * (x - x0) + y0
    result = select(line != line, slope * (x - x1) + y1, line)
    result = select(((result != result) & (y0 == y1)) | (x == x0), y0, result)
    result = with_derivative_of(result, lambda: line)
    for end, given, kind in ((0, left, "lt"), (last, right, "gt")):
        beyond = lanes.entry(fp, end) if given is None else _doubles(asarray(given))
        result = select(elementwise.compare(kind, x, lanes.entry(xp, end)), beyond, result)
    return lanes.row_major(select((x != x) & integers.compare("gt", size, 1), x, result))


@implements(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f = asarray(f)
    axes, order = normalize_axes(axis, f.ndim), known_integer(edge_order, "`edge_order`")
    if not all(map(is_number, spacings)) or order not in (1, 2):
        raise Unsupported("`gradient` needs even spacings, and an `edge_order` of 1 or 2")
    if len(spacings) not in (0, 1, len(axes)):
        raise Throw(TypeError("invalid number of arguments"))
    steps = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    if f.dtype.kind in "iu":
        f = asarray(f, FLOAT)
    results = [_differences(f, axis, step, order) for axis, step in zip(axes, steps, strict=True)]
    return results[0] if len(results) == 1 else tuple(results)


def _differences(f: Array, axis: int, step: Any, order: int) -> Array:
    x = lanes.to_last(f, axis)
    size: Any = x.shape[-1]
    message = (
        "Shape of array too small to calculate a numerical gradient, "
        "at least (edge_order + 1) elements are required."
    )
    builder().require(integers.compare("gt", size, order), ValueError, message)
    inner = integers.within(size - 2, 0)
    head = [lanes.span(x, i, 1) for i in range(order + 1)]
    tail = [lanes.span(x, size - 1 - order + i, 1) for i in range(order + 1)]
    middle = (lanes.span(x, 2, inner) - lanes.span(x, 0, inner)) / (2.0 * step)
    if order == 1:
        first, last = (head[1] - head[0]) / step, (tail[1] - tail[0]) / step
    else:
        first = -1.5 / step * head[0] + 2.0 / step * head[1] - 0.5 / step * head[2]
        last = 0.5 / step * tail[0] - 2.0 / step * tail[1] + 1.5 / step * tail[2]
    parts = [lanes.from_last(elementwise.cast(p, f.dtype), axis) for p in (first, middle, last)]
    joined = views.assume_shape(arrays.concat(parts, axis), f.shape)
    return memory.copy(joined, layout.common_order(f.ndim, [f.layout.order]))


def _variables(x: Array, name: str, *, in_rows: bool) -> Array:
    """A matrix with a row for each variable."""
    if x.ndim > 2:
        raise Throw(ValueError(f"{name} has more than 2 dimensions"))
    if x.ndim < 2:
        return views.broadcast(x, (1, *(x.shape or (1,))))
    if not in_rows and name == "y":
        # NumPy leaves a single row of `y` as it is.
        if same_size(x.shape[0], 1):
            return x
        builder().assume(integers.compare("ne", x.shape[0], 1), "`y` has one row", ValueError)
    return x if in_rows else views.transpose(x, (1, 0))


@implements(np.cov)
def cov(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Array:
    in_rows = known_flag(rowvar, "rowvar")
    given = {name: asarray(x) for name, x in (("m", m), ("y", y)) if x is not None}
    dtype = np.result_type(FLOAT, *(x.dtype for x in given.values()))
    parts = [elementwise.cast(_variables(x, n, in_rows=in_rows), dtype) for n, x in given.items()]
    builder().assume(integers.compare("gt", parts[0].shape[0], 0), "there are no variables")
    x = np.concatenate(parts) if len(parts) > 1 else parts[0]
    if ddof is None:
        ddof = 0 if known_flag(bias, "bias") else 1
    freedom = integers.wrapping("sub", x.shape[1], known_integer(ddof, "`ddof`"))
    builder().assume(
        integers.compare("gt", freedom, 0), "there are too few observations", ValueError
    )
    centred = x - np.mean(x, axis=1, keepdims=True)
    result = matmul(centred, views.transpose(lanes.conjugated(centred), (1, 0))) * (1 / freedom)
    is_single = builder().concrete(
        integers.compare("eq", result.shape[0], 1), "the number of variables"
    )
    return memory.copy(memory.load(result, [0, 0])) if is_single else asarray(result)


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    covariance = cov(x, y, rowvar)
    if not covariance.ndim:
        return covariance / covariance
    if covariance.dtype.kind == "c":
        raise Unsupported("the correlation of complex numbers is not supported")
    deviations = np.sqrt(views.diagonal(covariance))
    scaled = covariance / views.broadcast(deviations, covariance.shape, [0]) / deviations
    return np.minimum(np.maximum(scaled, -1.0), 1.0)
