"""New arrays that repeat an array's elements: rolled, tiled or padded."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.integers import compare, logical, maximum, within, wrapping
from refluent.ops.library.conversion import (
    as_shape,
    as_tuple,
    asarray,
    convert_number,
    nonnegative,
    normalize_axis,
)
from refluent.ops.library.creation import allocatable, filled
from refluent.ops.library.joining import joined
from refluent.ops.library.orders import axis_order
from refluent.ops.library.positions import is_integer, modulo
from refluent.ops.library.python_numbers import as_index
from refluent.ops.library.reshaping import flattened, moveaxis, regrouped
from refluent.ops.library.searching import repeat_each
from refluent.ops.library.subscripts import along, with_new_axes
from refluent.ops.registry import implements, method
from refluent.ops.sizes import element_count, same_size
from refluent.ops.values import Array, Scalar, Shape, Size, dtype_of, is_number


def _resized(shape: Shape, axis: int, size: Size) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _picked(x: Array, axis: int, places: Array) -> Array:
    return moveaxis(arrays.gather(moveaxis(x, axis, 0), [places]), 0, axis)


def _rolled(x: Array, shift: Any, axis: int) -> Array:
    size = x.shape[axis]
    tail = modulo(as_index(shift), size)
    head = within(wrapping("sub", size, tail), 0)
    if not isinstance(tail, Scalar):
        return joined([along(x, axis, head, tail), along(x, axis, 0, head)], axis) if tail else x
    places = elementwise.binary("sub", arrays.iota(size), tail)
    around = elementwise.binary("add", places, size)
    return _picked(
        x, axis, elementwise.select(elementwise.compare("lt", places, 0), around, places)
    )


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Array:
    x = asarray(a)
    if axis is None:
        return regrouped(roll(flattened(x), shift, 0), x.shape)
    shifts, axes = as_tuple(shift), [normalize_axis(one, x.ndim) for one in as_tuple(axis)]
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise Throw(ValueError("shape mismatch: objects cannot be broadcast to a single shape"))
    if not all(map(is_integer, shifts)):
        raise Unsupported("`np.roll` needs integer shifts")
    result = x
    for step in range(len(axes) if len(shifts) == 1 else len(shifts)):
        result = _rolled(result, shifts[step % len(shifts)], axes[step % len(axes)])
    return memory.copy(result, axis_order(x, "K"))


def _repeated(x: Array, counts: Shape, *, is_outer: bool) -> Array:
    """Repeats each axis as a whole if `is_outer`, and otherwise each of its elements."""
    pairs = [(n, size) if is_outer else (size, n) for n, size in zip(counts, x.shape, strict=True)]
    wide = allocatable(tuple(size for pair in pairs for size in pair), x.dtype)
    spread = views.broadcast(x, wide, range(int(is_outer), len(wide), 2))
    return regrouped(spread, tuple(element_count(wide[a : a + 2]) for a in range(0, len(wide), 2)))


@implements(np.tile)
def tile(A: Any, reps: Any) -> Array:  # noqa: N803
    x, counts = asarray(A), as_shape(reps)
    x = with_new_axes(x, range(len(counts) - x.ndim))
    if all(same_size(count, 1) for count in counts):
        return memory.copy(x, axis_order(x, "K"))
    return _repeated(x, (1,) * (x.ndim - len(counts)) + counts, is_outer=True)


@implements(np.repeat)
@method("repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    x = asarray(a)
    x = flattened(x) if axis is None or not x.ndim else x
    number = 0 if axis is None else normalize_axis(axis, x.ndim)
    if not is_integer(repeats):
        return repeat_each(x, asarray(repeats), number)
    count = nonnegative(builder().settled(as_index(repeats)))
    return _repeated(x, _resized((1,) * x.ndim, number, count), is_outer=False)


def _pairs(values: Any, rank: int) -> list[tuple[Any, Any]]:
    """One number, a pair, or a pair for each axis, as a pair for each axis."""
    rows = [as_tuple(row) for row in as_tuple(values)]
    if all(map(is_number, as_tuple(values))):
        rows = [as_tuple(values)]
    is_even = len({len(row) for row in rows}) == 1 and len(rows[0]) in (1, 2)
    if not is_even or len(rows) not in (1, rank) or not all(is_number(n) for r in rows for n in r):
        raise Unsupported("`np.pad` needs a number, a pair, or a pair for each axis")
    return [(row[0], row[-1]) for row in rows] * (rank if len(rows) == 1 else 1)


def _pad_by_views(x: Array, axis: int, before: Size, after: Size, mode: str) -> Array | None:
    """Pads with parts of the array, if they are certain to be long enough."""
    size, skip = x.shape[axis], int(mode == "reflect")
    last = wrapping("sub", size, 1)
    if mode == "edge":
        ends = [
            views.broadcast(along(x, axis, place, 1), _resized(x.shape, axis, width))
            for place, width in ((0, before), (last, after))
        ]
    elif not compare("le", maximum(before, after), wrapping("sub", size, skip), emit=False):
        return None
    elif mode == "wrap":
        ends = [along(x, axis, wrapping("sub", size, before), before), along(x, axis, 0, after)]
    else:
        starts = (wrapping("add", before, skip - 1), wrapping("sub", last, skip))
        ends = [
            along(x, axis, maximum(start, 0), width, -1)
            for start, width in zip(starts, (before, after), strict=True)
        ]
    return joined([ends[0], x, ends[1]], axis)


def _pad_by_indices(x: Array, axis: int, before: Size, total: Size, mode: str) -> Array:
    size = x.shape[axis]
    places = elementwise.binary("sub", arrays.iota(total), before)
    if mode == "wrap":
        return _picked(x, axis, modulo(places, size))
    mirror = wrapping("sub", wrapping("mul", size, 2), 2 if mode == "reflect" else 1)
    phase = modulo(places, wrapping("add", mirror, int(mode == "symmetric")))
    return _picked(
        x, axis, elementwise.binary("min", phase, elementwise.binary("sub", mirror, phase))
    )


def _padding_value(value: Any, x: Array) -> Any:
    # NumPy puts the values in an array first, so that a Python number is not weak.
    return convert_number(convert_number(value, dtype_of(value)), x.dtype, as_element=True)


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Array:
    x = asarray(array)
    values = kwargs.pop("constant_values", 0) if mode == "constant" else 0
    if kwargs or mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise Unsupported("this mode of `np.pad` is not supported")
    widths = _pairs(pad_width, x.ndim)
    if not all(dtype_of(width).kind == "i" for pair in widths for width in pair):
        raise Throw(TypeError("`pad_width` must be of integral type."))
    is_reversed = x.layout.is_column_major and not x.layout.is_row_major
    for axis, (pair, fills) in enumerate(zip(widths, _pairs(values, x.ndim), strict=True)):
        settled = (builder().settled(as_index(width)) for width in pair)
        before, after = (nonnegative(n, "index can't contain negative values") for n in settled)
        size = x.shape[axis]
        shape = allocatable(_resized(x.shape, axis, before + size + after), x.dtype)
        if mode == "constant":
            ends = [
                filled(_padding_value(value, x), _resized(shape, axis, width))
                for value, width in zip(fills, (before, after), strict=True)
            ]
            x = joined([ends[0], x, ends[1]], axis)
        elif not same_size(shape[axis], size):
            is_fine = logical("or_", compare("gt", size, 0), compare("eq", shape[axis], 0))
            message = f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
            builder().require(is_fine, ValueError, message)
            padded = _pad_by_views(x, axis, before, after, mode)
            x = _pad_by_indices(x, axis, before, shape[axis], mode) if padded is None else padded
    return memory.copy(x, sorted(range(x.ndim), reverse=is_reversed))
