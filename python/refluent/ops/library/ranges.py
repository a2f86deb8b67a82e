"""Evenly spaced numbers, and grids of them."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.graph import DType
from refluent.ops.integers import bounds_of, choose, compare, maximum, within, wrapping
from refluent.ops.library.conversion import (
    as_shape,
    asarray,
    convert_number,
    converted,
    known_flag,
    nonnegative,
    normalize_axis,
    operand,
    result_type,
)
from refluent.ops.library.copying import require_cpu
from refluent.ops.library.creation import allocatable, filled
from refluent.ops.library.positions import quotient
from refluent.ops.library.python_numbers import as_index, natively
from refluent.ops.library.reshaping import broadcast_arrays, moveaxis, reshape
from refluent.ops.library.subscripts import with_new_axes
from refluent.ops.registry import implements
from refluent.ops.sizes import MAXIMUM_SIZE
from refluent.ops.values import (
    FLOAT,
    INT,
    Array,
    Numeric,
    Scalar,
    Size,
    dtype_of,
    is_number,
    is_python_number,
    shape_of,
    supported,
)


def _calculate(function: Any, *operands: Any) -> Any:
    if any(isinstance(x, Numeric) for x in operands):
        return function(*operands)
    return natively(function, *operands)


def _integer_length(start: Any, stop: Any, step: Any, *, is_python: bool) -> Size:
    if is_python:
        builder().require(compare("ne", step, 0), ZeroDivisionError, "division by zero")
    else:
        builder().assume(compare("ne", step, 0), "the step of `np.arange` is 0", ValueError)
    sign = choose(compare("lt", step, 0), -1, 1)
    distance, stride = maximum((stop - start) * sign, 0), within(step * sign, 1)
    length: Size = quotient(distance + (stride - 1), stride)
    return length


def _float_length(start: Any, stop: Any, step: Any) -> Size:
    distance = _calculate(operator.sub, stop, start)
    ratio = elementwise.cast(_calculate(operator.truediv, distance, step), FLOAT)
    builder().require(ratio == ratio, ValueError, "arange: cannot compute length")
    builder().require(abs(ratio) < 2.0**63, ValueError, "Maximum allowed size exceeded")
    # A ratio that underflowed to +0 still stands for one element.
    is_tiny = (ratio == 0) & (distance != 0) & ((distance > 0) == (step > 0))
    length: Size = maximum(as_index(elementwise.cast(np.ceil(ratio) + is_tiny, INT)), 0)
    return length


def _progression(first: Any, second: Any, length: Size, dtype: DType) -> Array:
    """Goes on from two elements, by the difference between them, as NumPy does."""
    wide = np.dtype(np.float32) if dtype == np.float16 else dtype
    first, second = (elementwise.cast(x, wide) for x in (first, second))
    delta = elementwise.binary("sub", second, first)
    counter = arrays.iota(length)
    result = converted(counter, wide)
    if isinstance(delta, Scalar) or delta != 1:
        result = elementwise.binary("mul", result, delta)
    if isinstance(first, Scalar) or first != 0 or dtype.kind == "f":
        result = elementwise.binary("add", result, first)
    for place, exact in enumerate((first, second) if dtype.kind == "f" else ()):
        formula = elementwise.binary("add", elementwise.binary("mul", delta, place), first)
        if isinstance(formula, Scalar) or formula.tobytes() != exact.tobytes():
            result = elementwise.select(elementwise.compare("eq", counter, place), exact, result)
    return converted(result, dtype)


def _bound(x: Any) -> Any:
    number = memory.load(x, ()) if isinstance(x, Array) and not x.ndim else x
    if not is_number(number) or dtype_of(number).kind not in "iuf":
        raise Unsupported("`np.arange` needs real numbers")
    return builder().settled(number)


@implements(np.arange)
def arange(
    start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None, *, device: Any = None
) -> Array:
    require_cpu(device)
    if stop is None:
        start, stop = 0, start
    limits = [_bound(x) for x in (0 if start is None else start, stop, 1 if step is None else step)]
    start, stop, step = limits
    wanted = result_type(INT, *map(dtype_of, limits)) if dtype is None else supported(dtype)
    if wanted.kind not in "iuf":
        raise Unsupported(f"`np.arange` of {wanted} is not supported")
    is_from_zero = not isinstance(start, Scalar) and start == 0 and dtype_of(stop).kind in "iu"
    if dtype_of(start) == dtype_of(step) == INT and (dtype_of(stop) == INT or is_from_zero):
        is_python = all(map(is_python_number, limits))
        length = _integer_length(*map(as_index, limits), is_python=is_python)
    else:
        length = _float_length(start, stop, step)
    (length,) = allocatable((length,), wanted)
    if (
        isinstance(start, Scalar)
        and bounds_of(length)[0] < 2
        and wanted.kind != "f"
        and wanted != INT
    ):
        raise Unsupported(f"`np.arange` of {wanted} needs a start that is known when compiling")
    first = convert_number(start if bounds_of(length)[1] > 0 else 0, wanted, as_element=True)
    if bounds_of(length)[1] <= 1:
        return filled(first, (length,))
    if wanted == dtype_of(start) == dtype_of(step) == INT:
        second = wrapping("add", as_index(start), as_index(step))
    else:
        second = _calculate(operator.add, start, step)
    return _progression(first, convert_number(second, wanted, as_element=True), length, wanted)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
    *,
    device: Any = None,
) -> Any:
    require_cpu(device)
    count = builder().settled(as_index(num))
    count = nonnegative(count, "Number of samples, {}, must be non-negative.")
    start, stop = operand(start), operand(stop)
    exact = result_type(start, stop, 0.0)
    (count,) = allocatable((count,), exact)
    start, stop = (elementwise.cast(x, exact) for x in (start, stop))
    has_end = known_flag(endpoint, "endpoint")
    intervals = wrapping("sub", count, int(has_end))
    divisor = maximum(intervals, 1)
    delta = _calculate(operator.sub, stop, start)
    step = _calculate(operator.truediv, delta, divisor)
    counter = with_new_axes(arrays.iota(count), range(1, 1 + len(shape_of(delta))))
    places = converted(counter, exact)
    underflows = np.any(step == 0) if shape_of(step) else step == 0
    if isinstance(underflows, Numeric):
        result = elementwise.select(underflows, places / divisor * delta, places * step)
    else:
        result = places / divisor * delta if underflows else places * step
    result = result + start
    if has_end:
        result = elementwise.select(elementwise.compare("eq", counter, divisor), stop, result)
    result = moveaxis(memory.copy(result), 0, normalize_axis(axis, result.ndim))
    if dtype is not None:
        wanted = supported(dtype)
        result = asarray(np.floor(result) if wanted.kind in "iu" else result, wanted)
    if not known_flag(retstep, "retstep"):
        return result
    has_step = builder().concrete(compare("gt", intervals, 0), "whether there is a step")
    return result, step if has_step else math.nan


@implements(np.logspace)
def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: Any = 0,
) -> Array:
    if not is_number(base):
        raise Unsupported("`np.logspace` needs a single base")
    exponents = linspace(start, stop, num, endpoint, axis=axis)
    return asarray(np.power(base, exponents), dtype)


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise Throw(ValueError("Valid values for `indexing` are 'xy' and 'ij'."))
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = tuple(
        reshape(asarray(x), [-1 if other == axis else 1 for other in range(len(xi))])
        for x, axis in zip(xi, axes, strict=True)
    )
    copies = known_flag(copy, "copy")
    if not known_flag(sparse, "sparse"):
        if not copies:
            return broadcast_arrays(*grids)
        shape = tuple(grids[axis].shape[place] for place, axis in enumerate(axes))
        grids = tuple(views.broadcast(grid, shape) for grid in grids)
    return tuple(memory.copy(grid, range(grid.ndim)) for grid in grids) if copies else grids


@implements(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    if is_number(dimensions):
        raise Throw(TypeError("the dimensions must be a sequence"))
    shape, wanted = as_shape(dimensions), supported(dtype)
    lines = [converted(arrays.iota(within(size, 0, MAXIMUM_SIZE)), wanted) for size in shape]
    grids = meshgrid(*lines, sparse=sparse, indexing="ij")
    return grids if known_flag(sparse, "sparse") else asarray(list(grids), wanted)
