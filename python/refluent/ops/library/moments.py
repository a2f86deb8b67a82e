"""Means, variances and weighted averages."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.ops import elementwise, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.library import conversion, ufuncs
from refluent.ops.library.complex_formulas import parts
from refluent.ops.library.real_formulas import everywhere, pick
from refluent.ops.library.ufunc_methods import deliver, reduce, reduced_axes, spread, tensor
from refluent.ops.registry import implements, method
from refluent.ops.sizes import element_count
from refluent.ops.values import FLOAT, INT, Array, shape_of, supported


def _count(x: Array, axes: Sequence[int], keepdims: Any, mask: Any) -> Any:
    if mask is True:
        return element_count([x.shape[axis] for axis in axes])
    return reduce(np.add, spread(mask, x.shape), axes, INT, None, keepdims)


def _divide(total: Any, count: Any) -> Any:
    """The quotient in the total's dtype. A count is too large for float16 to hold."""
    if total.dtype in (ufuncs.SINGLE, FLOAT):
        return total / ufuncs.promoted(count, total.dtype)
    return elementwise.cast(total / ufuncs.promoted(count, FLOAT), total.dtype)


def _average(x: Array, axes: Sequence[int], dtype: Any, keepdims: Any, mask: Any) -> Any:
    total = reduce(np.add, x, axes, dtype, None, keepdims, where=mask)
    return _divide(total, _count(x, axes, keepdims, mask))


def _axes(x: Array, axis: Any, skips_nan: bool) -> tuple[int, ...]:
    is_lenient = skips_nan and x.dtype.kind in "fc"
    return (reduced_axes if is_lenient else conversion.normalize_axes)(axis, x.ndim)


def _summing_dtype(x: Array, dtype: Any) -> Any:
    return FLOAT if dtype is None and x.dtype.kind in "biu" else dtype


def _present(x: Array, where: Any, dtype: Any) -> Any:
    """The mask of the elements that the functions that skip NaN take."""
    if x.dtype.kind not in "fc":
        return where
    if dtype is not None and supported(dtype).kind not in "fc":
        raise Throw(TypeError("If a is inexact, then dtype must be inexact"))
    return x == x if where is True else (x == x) & ufuncs.mask_of(where)


def _mean(
    skips_nan: bool,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    x = tensor(a)
    axes = _axes(x, axis, skips_nan)
    mask = ufuncs.mask_of(_present(x, where, dtype) if skips_nan else where)
    if dtype is None and x.dtype == ufuncs.HALF and not skips_nan:
        wide = _average(x, axes, ufuncs.SINGLE, keepdims, mask)
        return deliver(elementwise.cast(wide, x.dtype), out)
    return deliver(_average(x, axes, _summing_dtype(x, dtype), keepdims, mask), out)


def _variance(
    skips_nan: bool,
    takes_root: bool,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    if correction is not None:
        message = "ddof and correction can't be provided simultaneously."
        builder().require(ddof == 0, ValueError, message)
        ddof = correction
    x = tensor(a)
    skips_nan &= x.dtype.kind in "fc"
    axes = _axes(x, axis, skips_nan)
    mask = ufuncs.mask_of(_present(x, where, dtype) if skips_nan else where)
    dtype = _summing_dtype(x, dtype)
    if dtype is not None and supported(dtype).kind not in "fc":
        raise Unsupported("a variance needs an inexact dtype")
    if mean is None:
        mean = _average(x, axes, dtype, len(axes) < x.ndim, mask)
    deviation = elementwise.cast(x - mean, x.dtype) if skips_nan else x - mean
    if deviation.dtype.kind == "c":
        real, imag = parts(deviation)
        squares = real * real + imag * imag
    else:
        squares = deviation * deviation
    total = reduce(np.add, squares, axes, dtype, None, keepdims, where=mask)
    freedom = _count(x, axes, keepdims, mask) - ddof
    result = _divide(total, np.maximum(freedom, 0))
    if skips_nan:
        result = pick(freedom > 0, result, np.nan)
    return deliver(np.sqrt(result) if takes_root else result, out)


implements(np.mean)(method("mean")(functools.partial(_mean, False)))
implements(np.nanmean)(functools.partial(_mean, True))
implements(np.var)(method("var")(functools.partial(_variance, False, False)))
implements(np.std)(method("std")(functools.partial(_variance, False, True)))
implements(np.nanvar)(functools.partial(_variance, True, False))
implements(np.nanstd)(functools.partial(_variance, True, True))


def _aligned_weights(weights: Array, x: Array, axis: Any, axes: Sequence[int]) -> Array:
    if weights.ndim == x.ndim and (
        axis is None or list(axes) == sorted(axes) or len(axes) < x.ndim
    ):
        places: Sequence[int] = range(x.ndim)
    elif weights.ndim == len(axes) < x.ndim:
        places = axes
    else:
        raise Unsupported("the weights must have the shape of the array, or of its axes")
    fits: Any = True
    for size, place in zip(weights.shape, places, strict=True):
        fits = fits & (size == x.shape[place])
    if axis is None:
        message = "Axis must be specified when shapes of a and weights differ."
        builder().require(fits, TypeError, message)
    else:
        message = "Shape of weights must be consistent with shape of a along specified axis."
        builder().require(fits, ValueError, message)
    ordered = views.transpose(weights, sorted(range(weights.ndim), key=places.__getitem__))
    shape = tuple(size if a in places else 1 for a, size in enumerate(x.shape))
    return views.broadcast(ordered, shape, sorted(places))


@implements(np.average)
def _weighted_average(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, *, keepdims: Any = False
) -> Any:
    x = tensor(a)
    axes = conversion.normalize_axes(axis, x.ndim)
    if weights is None:
        result = np.mean(x, axes, keepdims=keepdims)
        weight = ufuncs.promoted(x.size / element_count(shape_of(result)), result.dtype)
    else:
        aligned = _aligned_weights(tensor(weights), x, axis, axes)
        dtype = np.result_type(x.dtype, aligned.dtype, FLOAT if x.dtype.kind in "biu" else x.dtype)
        weight = reduce(np.add, aligned, axes, dtype, None, keepdims)
        message = "Weights sum to zero, can't be normalized"
        builder().require(everywhere(weight != 0), ZeroDivisionError, message)
        result = np.multiply(x, aligned, dtype=dtype).sum(axes, keepdims=keepdims) / weight
    if conversion.known_flag(returned, "returned"):
        return result, ufuncs.fresh(weight, shape_of(result), ())
    return result
