"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from refluent.ops import arrays, elementwise, integers, views
from refluent.ops.builder import Throw, builder
from refluent.ops.library import lanes, linalg
from refluent.ops.library.conversion import asarray, known_flag, normalize_axes, normalize_axis
from refluent.ops.library.decompositions import squared_magnitude, svdvals
from refluent.ops.registry import implements
from refluent.ops.sizes import element_count
from refluent.ops.values import FLOAT, Array


def _inexact(x: Any) -> Array:
    a = asarray(x)
    return a if a.dtype.kind in "fc" else asarray(elementwise.cast(a, FLOAT))


def _euclidean(x: Any, axes: Sequence[int]) -> Any:
    squares = squared_magnitude(x)
    return np.sqrt(np.sum(squares, axis=tuple(axes)) if axes else squares)


def _extreme(x: Any, axis: Any, sign: float) -> Any:
    return np.max(x, axis=axis, initial=0) if sign > 0 else np.min(x, axis=axis)


def _of_vectors(x: Array, order: Any, axes: Sequence[int]) -> Any:
    axis = tuple(axes)
    if order is None or order == 2:
        return _euclidean(x, axes)
    if isinstance(order, str):
        raise Throw(ValueError(f"Invalid norm order '{order}' for vectors"))
    dtype = linalg.real_dtype(x.dtype)
    if order == 0:
        return np.sum(elementwise.cast(x != 0, dtype), axis=axis)
    magnitudes = np.abs(x)
    if math.isinf(order):
        return _extreme(magnitudes, axis, order)
    if order == 1:
        return np.sum(magnitudes, axis=axis)
    powers = elementwise.cast(magnitudes**order, dtype)
    return np.sum(powers, axis=axis) ** np.reciprocal(order, dtype=dtype)


def _of_matrices(x: Array, order: Any, rows: int, columns: int) -> Any:
    if rows == columns:
        raise Throw(ValueError("Duplicate axes given."))
    if order in (None, "fro", "f"):
        return _euclidean(x, (rows, columns))
    x = lanes.to_last(x, rows, columns)
    if order == "nuc":
        return np.sum(svdvals(x), axis=-1)
    if order in (2, -2):
        return _extreme(svdvals(x), -1, order)
    if order not in (1, -1, math.inf, -math.inf):
        raise Throw(ValueError("Invalid norm order for matrices."))
    return _extreme(np.sum(np.abs(x), axis=-1 if math.isinf(order) else -2), -1, order)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x, order = _inexact(x), builder().concrete(ord, "the order of a norm")
    given = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = [normalize_axis(a, x.ndim) for a in given]
    if axis is None and (order is None or (order, x.ndim) in (("f", 2), ("fro", 2), (2, 1))):
        # NumPy takes a dot product here, which does not round float16 products.
        wide = elementwise.cast(x, np.result_type(x.dtype, np.float32))
        squares = squared_magnitude(wide)
        summed = lanes.total(squares, axes) if axes else squares
        result = np.sqrt(elementwise.cast(summed, linalg.real_dtype(x.dtype)))
    elif len(axes) == 1:
        result = _of_vectors(x, order, axes)
    elif len(axes) == 2:
        result = _of_matrices(x, order, *axes)
    else:
        raise Throw(ValueError("Improper number of dimensions to norm."))
    if known_flag(keepdims, "keepdims") and axes:
        return lanes.with_unit_axes(result, x.shape, axes)
    return result


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    x = _inexact(x)
    axes = normalize_axes(axis, x.ndim)
    result = _of_vectors(x, builder().concrete(ord, "the order of a norm"), axes)
    if known_flag(keepdims, "keepdims") and axes:
        return lanes.with_unit_axes(result, x.shape, axes)
    return result


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    x, order = linalg.matrices(x), builder().concrete(p, "the order of a norm")
    is_filled = integers.compare("gt", element_count(x.shape[-2:]), 0)
    builder().require(is_filled, LinAlgError, "cond is not defined on empty arrays")
    builder().assume(lanes.everywhere(np.isfinite(x)), "a matrix is not finite", LinAlgError)
    if order in (None, 2, -2):
        s = svdvals(x)
        largest, least = lanes.entry(s, 0), lanes.entry(s, lanes.one_less(s.shape[-1]))
        ratio = least / largest if order == -2 else largest / least
    else:
        x = linalg.square_matrices(x)
        dtype = linalg.result_dtype(x)
        wide = linalg.widened(dtype)
        unit = views.broadcast(linalg.identity(x.shape[-1], wide), x.shape)
        # A singular matrix is no error here: its inverse is NaN, and its condition infinite.
        outputs = [(wide, x.shape), (linalg.INT32, x.shape[:-2])]
        inverse, _ = arrays.routine("solve", [elementwise.cast(x, wide), unit], outputs)
        if order == "nuc":
            builder().assume(lanes.everywhere(np.isfinite(inverse)), "a matrix is singular")
        ratio = norm(x, order, (-2, -1)) * norm(inverse, order, (-2, -1))
        ratio = elementwise.cast(ratio, linalg.real_dtype(dtype))
    return elementwise.select(np.isnan(ratio), math.inf, ratio)
