"""The functions that read or write at an array of indices."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.integers import compare, logical, maximum, wrapping
from refluent.ops.library.conversion import asarray, converted, normalize_axis, operand
from refluent.ops.library.copying import require_castable
from refluent.ops.library.indexing import getitem, setitem
from refluent.ops.library.positions import modulo, positions
from refluent.ops.library.python_numbers import as_index
from refluent.ops.library.reshaping import flattened, moveaxis, regrouped
from refluent.ops.library.subscripts import with_new_axes
from refluent.ops.registry import implements, method
from refluent.ops.sizes import element_count, same_size
from refluent.ops.values import BOOL, INT, Array, Shape, Size, dtype_of, is_number


def _integers(indices: Any) -> Array:
    if isinstance(indices, Array):
        require_castable(indices.dtype, INT, "same_kind")
    return asarray(indices, INT)


def _brought_in_range(indices: Array, size: Size, mode: Any) -> Any:
    if mode not in ("wrap", "clip"):
        raise Unsupported(f"`mode={mode!r}` is not supported")
    is_fine = logical("or_", compare("gt", size, 0), compare("eq", element_count(indices.shape), 0))
    builder().assume(is_fine, "an empty axis is indexed", IndexError)
    if mode == "wrap":
        return modulo(indices if indices.ndim else as_index(indices), size)
    above = elementwise.binary("max", indices, 0)
    return elementwise.binary("min", above, wrapping("sub", size, 1))


def _take_unless_empty(x: Array, indices: Array, axis: int, is_empty: Any) -> Array:
    """NumPy does not look at the indices if an earlier axis is empty."""
    line = positions(flattened(indices), x.shape[axis], axis, unless=is_empty)
    taken = moveaxis(arrays.gather(moveaxis(x, axis, 0), [line]), 0, axis)
    return regrouped(taken, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


@implements(np.take)
@method("take")
def take(a: Any, indices: Any, axis: Any = None, out: None = None, mode: Any = "raise") -> Any:
    if out is not None:
        raise Unsupported("`np.take` with `out` is not supported")
    x = asarray(a)
    x = flattened(x) if axis is None or not x.ndim else x
    number = 0 if axis is None else normalize_axis(axis, x.ndim)
    is_unchecked = compare("eq", element_count(x.shape[:number]), 0)
    if mode == "raise" and is_unchecked is not False:
        return _take_unless_empty(x, _integers(indices), number, is_unchecked)
    is_plain = is_number(indices) and dtype_of(indices).kind == "i" and mode == "raise"
    places = indices if is_plain else _integers(indices)
    if mode != "raise":
        places = _brought_in_range(places, x.shape[number], mode)
    result = getitem(x, (*[slice(None)] * number, places))
    return memory.copy(result, range(result.ndim)) if isinstance(result, Array) else result


def _on_axis(line: Array, axis: int, rank: int) -> Array:
    return with_new_axes(line, [other for other in range(rank) if other != axis])


def _along_axis(x: Array, indices: Any, axis: Any) -> tuple[Array, ...]:
    number = normalize_axis(axis, x.ndim)
    if not isinstance(indices, Array):
        raise Unsupported("the indices must be an array")
    if indices.dtype.kind not in "iu":
        raise Throw(IndexError("`indices` must be an integer array"))
    if indices.ndim != x.ndim:
        raise Throw(ValueError("`indices` and `arr` must have the same number of dimensions"))
    return tuple(
        indices if other == number else _on_axis(arrays.iota(size), other, x.ndim)
        for other, size in enumerate(x.shape)
    )


@implements(np.take_along_axis)
def take_along_axis(arr: Array, indices: Any, axis: Any = -1) -> Any:
    if axis is None:
        arr, axis = flattened(arr), 0
    return getitem(arr, _along_axis(arr, indices, axis))


@implements(np.put_along_axis)
def put_along_axis(arr: Array, indices: Any, values: Any, axis: Any) -> None:
    if axis is None:
        raise Unsupported("`np.put_along_axis` needs an axis")
    setitem(arr, _along_axis(arr, indices, axis), values)


@implements(np.ix_)
def open_mesh(*args: Any) -> tuple[Array, ...]:
    lines = []
    for axis, sequence in enumerate(args):
        line = asarray(sequence)
        if line.ndim != 1:
            raise Throw(ValueError("Cross index must be 1 dimensional"))
        if line is not sequence and same_size(line.shape[0], 0):
            line = converted(line, INT)
        found: Any = np.nonzero(line)[0] if line.dtype == BOOL else line
        lines.append(_on_axis(found, axis, len(args)))
    return tuple(lines)


def cycled(values: Array, shape: Shape) -> Array:
    """An array of this shape, which repeats the values in row-major order as often as needed."""
    line, count = flattened(values), element_count(shape)
    (length,) = line.shape
    if same_size(length, 1):
        return views.broadcast(memory.load(line, [0]), shape)
    if not same_size(length, count):
        builder().assume(compare("gt", length, 0), "there are no values to write", ValueError)
        line = arrays.gather(line, [elementwise.binary("rem", arrays.iota(count), length)])
    return regrouped(line, shape)


@implements(np.put)
@method("put")
def put(a: Array, ind: Any, v: Any, mode: Any = "raise") -> None:
    memory.require_writeable(a, "put: output array")
    places, size = flattened(_integers(ind)), element_count(a.shape)
    if not a.ndim:
        raise Unsupported("`np.put` needs an array with dimensions")
    if mode == "raise":
        low, high = (as_index(arrays.reduce(kind, places, [0])) for kind in ("min", "max"))
        fits = logical(
            "and_", compare("ge", low, wrapping("sub", 0, size)), compare("lt", high, size)
        )
        # NumPy writes the elements that come before a bad index, which a scatter cannot.
        builder().assume(fits, "an index given to `np.put` is out of bounds", IndexError)
    places = _brought_in_range(places, size, "wrap" if mode == "raise" else mode)
    values, coordinates = cycled(asarray(v, a.dtype), places.shape), []
    for length in reversed(a.shape[1:]):
        coordinates.append(elementwise.binary("rem", places, length))
        places = elementwise.binary("div", places, maximum(length, 1))
    memory.scatter(a, [places, *reversed(coordinates)], values)


@implements(np.putmask)
def putmask(a: Array, /, mask: Any, values: Any) -> None:
    memory.require_writeable(a, "putmask: output array")
    where = asarray(operand(mask), BOOL)
    counts = (element_count(x.shape) for x in (a, where))
    message = "putmask: mask and data must be the same size"
    builder().require(compare("eq", *counts), ValueError, message)
    if isinstance(values, Array):
        require_castable(values.dtype, a.dtype, "safe")
    source = cycled(asarray(values, a.dtype), a.shape)
    memory.write(a, elementwise.select(regrouped(where, a.shape), source, a))
