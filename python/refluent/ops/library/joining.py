"""Joining arrays, splitting them, and inserting or deleting parts."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.ops import arrays as primitives
from refluent.ops import memory
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.integers import compare, logical, minimum, within, wrapping
from refluent.ops.library.conversion import (
    SEQUENCES,
    as_tuple,
    asarray,
    converted,
    fitted,
    is_constant,
    known_integer,
    normalize_axis,
    result_type,
    shapes_equal,
)
from refluent.ops.library.copying import require_castable
from refluent.ops.library.creation import filled
from refluent.ops.library.indexing import getitem
from refluent.ops.library.orders import joint_order
from refluent.ops.library.positions import is_integer, modulo, position, quotient, span
from refluent.ops.library.python_numbers import as_index, natively
from refluent.ops.library.reshaping import at_least, flattened, moveaxis
from refluent.ops.library.subscripts import along, with_new_axes
from refluent.ops.registry import implements
from refluent.ops.sizes import same_size
from refluent.ops.values import Array, is_number, is_python_number, supported

_MOST_PARTS = 1024


def _part_count(count: Any) -> int:
    number = known_integer(count, "the number of arrays")
    if number > _MOST_PARTS:
        raise Unsupported(f"an array cannot be taken apart into more than {_MOST_PARTS} arrays")
    return number


def _members(sequence: Any) -> list[Any]:
    if isinstance(sequence, Array) and sequence.ndim:
        return [getitem(sequence, row) for row in range(_part_count(sequence.shape[0]))]
    if not isinstance(sequence, SEQUENCES):
        raise Unsupported("the arrays to join must be given in a list or a tuple")
    return list(sequence)


def joined(parts: Sequence[Array], axis: int) -> Array:
    """A new array of parts that are known to match, in the memory order that they share."""
    order = joint_order(parts)
    kept = [part for part in parts if not same_size(part.shape[axis], 0)] or parts[:1]
    return memory.copy(primitives.concat(kept, axis) if len(kept) > 1 else kept[0], order)


def _require_matching(first: Array, part: Array, number: int, axis: int) -> None:
    if part.ndim != first.ndim:
        message = (
            "all the input arrays must have same number of dimensions, but the array at index 0 "
            f"has {first.ndim} dimension(s) and the array at index {number} has {part.ndim} "
            "dimension(s)"
        )
        raise Throw(ValueError(message))
    for other, sizes in enumerate(zip(first.shape, part.shape, strict=True)):
        message = (
            "all the input array dimensions except for the concatenation axis must match exactly, "
            f"but along dimension {other}, the array at index 0 has size {{}} and the array at "
            f"index {number} has size {{}}"
        )
        builder().require(other == axis or compare("eq", *sizes), ValueError, message, *sizes)


@implements(np.concatenate, np.concat)
def concatenate(
    arrays: Any,
    /,
    axis: Any = 0,
    out: None = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Array:
    members = _members(arrays)
    if out is not None or (axis is None and any(map(is_python_number, members))):
        raise Unsupported("this form of `np.concatenate` is not supported")
    parts = [asarray(member) for member in members]
    if not parts:
        raise Throw(ValueError("need at least one array to concatenate"))
    if axis is None:
        parts, axis = [flattened(part) for part in parts], 0
    if not parts[0].ndim:
        raise Throw(ValueError("zero-dimensional arrays cannot be concatenated"))
    number = normalize_axis(axis, parts[0].ndim)
    for index, part in enumerate(parts):
        _require_matching(parts[0], part, index, number)
    wanted = result_type(*parts) if dtype is None else supported(dtype)
    for part in parts:
        require_castable(part.dtype, wanted, casting)
    return joined([converted(part, wanted) for part in parts], number)


@implements(np.stack)
def stack(
    arrays: Any, axis: Any = 0, out: None = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    members = _members(arrays)
    if not members:
        raise Throw(ValueError("need at least one array to stack"))
    if all(map(is_number, members)) and out is None and dtype is None and casting == "same_kind":
        normalize_axis(axis, 1)
        return asarray(members)
    parts = [asarray(member) for member in members]
    for part in parts:
        message = "all input arrays must have the same shape"
        builder().require(shapes_equal(part.shape, parts[0].shape), ValueError, message)
    number = normalize_axis(axis, parts[0].ndim + 1)
    parts = [with_new_axes(part, [number]) for part in parts]
    return concatenate(parts, number, out, dtype=dtype, casting=casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    parts = [at_least(1, member) for member in _members(tup)]
    axis = 0 if parts and parts[0].ndim == 1 else 1
    return concatenate(parts, axis, dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    return concatenate([at_least(2, x) for x in _members(tup)], 0, dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Any) -> Array:
    return concatenate([at_least(3, member) for member in _members(tup)], 2)


@implements(np.column_stack)
def column_stack(tup: Any) -> Array:
    parts = [at_least(1, member) for member in _members(tup)]
    return concatenate([with_new_axes(x, [1]) if x.ndim == 1 else x for x in parts], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate([asarray(arr), asarray(values)], axis)


def _edited(arr: Any, axis: Any) -> tuple[Array, int, list[int]]:
    """What `insert` and `delete` work on: an array, its axis, and the result's memory order."""
    x = flattened(asarray(arr)) if axis is None else asarray(arr)
    is_reversed = x.layout.is_column_major and not x.layout.is_row_major
    order = sorted(range(x.ndim), reverse=is_reversed)
    return x, 0 if axis is None else normalize_axis(axis, x.ndim), order


def _from(x: Array, axis: int, start: Any) -> Array:
    return along(x, axis, start, within(wrapping("sub", x.shape[axis], start), 0))


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Array:
    if not is_integer(obj):
        raise Unsupported("`np.insert` is supported at a single index only")
    x, number, order = _edited(arr, axis)
    index, size = builder().settled(as_index(obj)), x.shape[number]
    fits = logical(
        "and_", compare("ge", index, wrapping("sub", 0, size)), compare("le", index, size)
    )
    message = f"index {{}} is out of bounds for axis {number} with size {{}}"
    builder().require(fits, IndexError, message, index, size)
    place = span(slice(index), size).size
    new = asarray(values, x.dtype)
    new = moveaxis(
        with_new_axes(new, range(x.ndim - new.ndim)) if new.ndim < x.ndim else new, 0, number
    )
    shape = (*x.shape[:number], new.shape[number], *x.shape[number + 1 :])
    parts = [along(x, number, 0, place), filled(fitted(new, shape), shape), _from(x, number, place)]
    return memory.copy(joined(parts, number), order)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Array:
    x, number, order = _edited(arr, axis)
    size = x.shape[number]
    if is_integer(obj):
        place = position(builder().settled(as_index(obj)), size, number)
        parts = [along(x, number, 0, place), _from(x, number, wrapping("add", place, 1))]
        return memory.copy(joined(parts, number), order)
    if is_number(obj):
        raise Unsupported("`np.delete` needs integers, a slice or a mask")
    if isinstance(obj, Array) and obj.dtype.kind == "b":
        message = "boolean array argument obj to delete must be one dimensional and match the axis"
        builder().require(shapes_equal(obj.shape, (size,)), ValueError, message)
        keep = ~obj
    elif isinstance(size, int) and size <= _MOST_PARTS and is_constant(obj):
        keep = natively(np.delete, np.arange(size), obj)
    else:
        if not isinstance(obj, slice) and (obj := asarray(obj)).dtype.kind not in "iu":
            raise Unsupported("`np.delete` needs integers, a slice or a mask")
        keep = memory.stored(filled(np.True_, (size,)))
        keep[obj if isinstance(obj, slice) else flattened(obj)] = False
    result: Array = getitem(x, (*[slice(None)] * number, keep))
    return memory.copy(result, order) if isinstance(obj, slice) else result


@implements(np.array_split)
def array_split(ary: Array, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    number = normalize_axis(axis, ary.ndim)
    size = ary.shape[number]
    if not is_integer(indices_or_sections):
        if is_number(indices_or_sections):
            raise Unsupported("the number of sections must be an integer")
        cuts = itertools.pairwise([0, *as_tuple(indices_or_sections), size])
        return [along(ary, number, *span(slice(*ends), size)) for ends in cuts]
    count = _part_count(indices_or_sections)
    if count <= 0:
        raise Throw(ValueError("number sections must be larger than 0."))
    each, extra = quotient(size, count), modulo(size, count)
    starts = [
        wrapping("add", wrapping("mul", each, i), minimum(extra, i)) for i in range(count + 1)
    ]
    return [
        along(ary, number, start, within(wrapping("sub", stop, start), 0))
        for start, stop in itertools.pairwise(starts)
    ]


@implements(np.split)
def split(ary: Array, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    if not is_integer(indices_or_sections) or (count := _part_count(indices_or_sections)) <= 0:
        if is_integer(indices_or_sections):
            raise Unsupported("the number of sections must be positive")
        return array_split(ary, indices_or_sections, axis)
    number = normalize_axis(axis, ary.ndim)
    is_even = compare("eq", modulo(ary.shape[number], count), 0)
    builder().require(is_even, ValueError, "array split does not result in an equal division")
    each = quotient(ary.shape[number], count)
    return [along(ary, number, wrapping("mul", each, part), each) for part in range(count)]


def _register_split(function: Any, axis: int, least_rank: int) -> None:
    @implements(function)
    def split_along(ary: Array, indices_or_sections: Any) -> list[Array]:
        if ary.ndim < least_rank:
            message = f"only works on arrays of {least_rank} or more dimensions"
            raise Throw(ValueError(f"{function.__name__} {message}"))
        return split(ary, indices_or_sections, min(axis, ary.ndim - 1))


_register_split(np.vsplit, axis=0, least_rank=2)
_register_split(np.hsplit, axis=1, least_rank=1)
_register_split(np.dsplit, axis=2, least_rank=3)


@implements(np.unstack)
def unstack(x: Array, /, *, axis: Any = 0) -> tuple[Any, ...]:
    if not x.ndim:
        raise Throw(ValueError("Input array must be at least 1-d."))
    return tuple(_members(moveaxis(x, axis, 0)))
