"""Unchecked rearrangements, for the functions that work along an array's last axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, integers, memory, views
from refluent.ops.builder import Message, builder
from refluent.ops.graph import DType
from refluent.ops.sizes import MAXIMUM_SIZE, element_count
from refluent.ops.values import INT, Array, Scalar, Shape, Size, shape_of


def row_major(x: Any) -> Any:
    """An array's present contents as a new C-ordered array. A number stays as it is."""
    return memory.copy(x, range(x.ndim)) if isinstance(x, Array) else x


def regroup(x: Any, shape: Shape) -> Array:
    """A reshaped copy."""
    if not isinstance(x, Array):
        return views.broadcast(x, shape)
    return views.reshape(row_major(x), shape)


def flat(x: Array) -> Array:
    return regroup(x, (element_count(x.shape),))


def unwrapped(x: Any) -> Any:
    """The NumPy scalar in an array with no dimensions; anything else as it is."""
    return memory.load(x, ()) if isinstance(x, Array) and not x.ndim else x


def to_last(x: Array, *axes: int) -> Array:
    return views.transpose(x, [*(axis for axis in range(x.ndim) if axis not in axes), *axes])


def from_last(x: Array, axis: int) -> Array:
    return views.transpose(x, [*range(axis), x.ndim - 1, *range(axis, x.ndim - 1)])


def merged_last(x: Array, axes: Sequence[int]) -> Array:
    """A copy whose last axis runs over all of these."""
    moved, kept = to_last(x, *axes), x.ndim - len(axes)
    return regroup(moved, (*moved.shape[:kept], element_count(moved.shape[kept:])))


def with_unit_axes(result: Any, shape: Shape, axes: Sequence[int]) -> Array:
    """What `keepdims` makes of a result that lacks these axes of `shape`."""
    rank = len(shape_of(result)) + len(axes)
    units = [rank - len(shape) + axis for axis in axes]
    sizes = iter(shape_of(result))
    kept = tuple(1 if axis in units else next(sizes) for axis in range(rank))
    return views.broadcast(result, kept, [axis for axis in range(rank) if axis not in units])


def span(x: Array, start: Size, size: Size, step: int = 1) -> Array:
    """A view of part of the last axis."""
    rest = x.ndim - 1
    return views.window(x, [0] * rest + [start], [*x.shape[:-1], size], [1] * rest + [step])


def entry(x: Array, index: Size) -> Any:
    """`x[..., index]`, as a scalar if `x` is a vector."""
    if x.ndim == 1:
        return memory.load(x, [index])
    rest = x.ndim - 1
    return views.window(x, [0] * rest + [index], [*x.shape[:-1], 1], [1] * x.ndim, [rest])


def one_less(size: Size) -> Size:
    """The number of adjacent pairs among this many elements."""
    result: Size = integers.maximum(integers.wrapping("sub", size, 1), 0)
    return result


def neighbours(x: Array) -> tuple[Array, Array]:
    """`x[..., :-1]` and `x[..., 1:]`, with sizes that are seen to be equal."""
    pairs = one_less(x.shape[-1])
    return span(x, 0, pairs), span(x, integers.minimum(x.shape[-1], 1), pairs)


def backwards(x: Array) -> Array:
    return span(x, one_less(x.shape[-1]), x.shape[-1], -1)


def pick(x: Array, index: Any) -> Any:
    """`x[index]` of a vector, for an int64 or an array of them that is in range."""
    return arrays.gather(x, [index]) if shape_of(index) else memory.load(x, [unwrapped(index)])


def zeros(dtype: DType, size: Size) -> Array:
    """A vector that can be scattered into."""
    return memory.stored(views.broadcast(dtype.type(0), (size,)))


def as_size(count: Any, limit: Size = MAXIMUM_SIZE) -> Size:
    """An int64 that is known to lie between 0 and `limit`, as a size."""
    greatest = integers.bounds_of(limit)[1]
    if not isinstance(count, Scalar):
        return int(count)
    return Scalar(count.var, INT, True, (0, greatest)) if greatest else 0


def agreed(a: Size, b: Size, kind: type[Exception], message: Message, *details: Any) -> Size:
    """Makes the program raise unless two sizes are equal, and gives the better known one."""
    builder().require(integers.compare("eq", a, b), kind, message, *details)
    return b if isinstance(b, int) else a


def with_size(x: Array, axis: int, size: Size) -> Array:
    """The same array, once an axis has been checked to have this size."""
    shape = list(x.shape)
    shape[axis] = size
    return views.assume_shape(x, tuple(shape))


def everywhere(condition: Any) -> Any:
    """Whether a bool, or every bool of an array, is true."""
    if not shape_of(condition):
        return unwrapped(condition)
    return arrays.reduce("bit_and", condition, range(condition.ndim))


def total(x: Array, axes: Sequence[int]) -> Any:
    """A sum in the array's own dtype."""
    if x.dtype.kind == "c":
        parts = (total(elementwise.unary(part, x), axes) for part in ("real", "imag"))
        return elementwise.binary("complex", *parts)
    return arrays.reduce("bit_or" if x.dtype.kind == "b" else "add", x, axes)


def conjugated(x: Any) -> Any:
    return np.conjugate(x) if x.dtype.kind == "c" else x
