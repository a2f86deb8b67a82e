"""Reading and writing through subscripts."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from refluent.ops import arrays, elementwise, layout, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.integers import choose, compare, logical
from refluent.ops.library import lanes
from refluent.ops.library.conversion import (
    SEQUENCES,
    asarray,
    assign,
    convert_number,
    fitted,
    operand,
)
from refluent.ops.library.positions import is_integer, positions
from refluent.ops.library.subscripts import Selection, element_positions, select
from refluent.ops.registry import implements, method
from refluent.ops.sizes import element_count, format_shape, same_shape, same_size
from refluent.ops.values import Array, Scalar, Shape, is_number, is_python_number, shape_of


def _items(subscript: Any) -> tuple[Any, ...]:
    return subscript if isinstance(subscript, tuple) else (subscript,)


@implements(operator.getitem)
@method("__getitem__")
def getitem(x: Any, subscript: Any) -> Any:
    items = _items(subscript)
    if is_python_number(x):
        kind = x.kind if isinstance(x, Scalar) else type(x)
        raise Throw(TypeError(f"'{kind.__name__}' object is not subscriptable"))
    if isinstance(x, SEQUENCES):
        raise Unsupported("a sequence cannot be indexed by this value")
    if is_number(x) and any(map(is_integer, items)):
        raise Throw(IndexError("invalid index to scalar variable."))
    x = asarray(x)
    if (places := element_positions(x, items)) is not None:
        return memory.load(x, places)
    selection = select(x, items)
    if selection.index_arrays:
        return _gather(selection)
    return memory.copy(selection.view) if selection.is_copy else selection.view


@implements(operator.setitem)
@method("__setitem__")
def setitem(x: Any, subscript: Any, value: Any) -> None:
    if isinstance(x, Scalar):
        kind = x.kind.__name__ if x.is_python else f"numpy.{x.kind.__name__}"
        raise Throw(TypeError(f"'{kind}' object does not support item assignment"))
    if not isinstance(x, Array):
        raise Unsupported("this object cannot be written to at an index found at run time")
    memory.require_writeable(x)
    items = _items(subscript)
    if (places := element_positions(x, items)) is not None:
        return memory.store(x, places, as_element(value, x))
    selection = select(x, items)
    if not selection.index_arrays and not selection.is_copy:
        return assign(selection.view, value)
    source = convert_number(value, x.dtype) if is_number(value) else asarray(value, x.dtype)
    if not selection.index_arrays:
        return assign(selection.view, source)
    first, *others = selection.index_arrays
    is_one_mask = first.is_mask and not others
    is_flat = is_one_mask and len(items) == 1 and first.values.ndim == x.ndim == selection.view.ndim
    if is_flat and len(shape_of(source)) > 1:
        message = "NumPy boolean array indexing assignment requires a 0 or 1-dimensional input"
        raise Throw(TypeError(f"{message}, input has {source.ndim} dimensions"))
    view = selection.view
    covered = tuple(view.shape[axis] for axis in first.axes)
    if is_one_mask and not shape_of(source) and same_shape(first.values.shape, covered):
        where = views.broadcast(asarray(first.values), view.shape, first.axes)
        return memory.write(view, elementwise.select(where, source, view))
    return _scatter(selection, source, is_flat=is_flat)


def as_element(value: Any, target: Array) -> Any:
    """The number that assigning `value` to one element of `target` stores."""
    if is_number(value):
        return convert_number(value, target.dtype, as_element=True)
    source = operand(value)
    if not source.ndim:
        return elementwise.cast(memory.load(source, ()), target.dtype)
    if target.dtype.kind == "f" and not isinstance(value, SEQUENCES):
        raise Throw(ValueError("setting an array element with a sequence."))
    raise Unsupported("a sequence is assigned to a single element")


def _describe_indices(*shapes: Sequence[int]) -> str:
    listed = " ".join(map(format_shape, shapes))
    return f"shape mismatch: indexing arrays could not be broadcast together with shapes {listed} "


def _common_shape(shapes: Sequence[Shape]) -> Shape:
    """Like `broadcast_shapes`, but a mismatch is an `IndexError`."""
    result: list[Any] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            known = result[axis]
            if same_size(size, known) or same_size(size, 1):
                continue
            is_unit = compare("eq", known, 1)
            if is_unit is not True:
                fits = logical("or_", compare("eq", size, known), compare("eq", size, 1))
                fits = logical("or_", fits, is_unit)
                builder().require(fits, IndexError, _describe_indices, *shapes)
            result[axis] = size if isinstance(size, int) else choose(is_unit, size, known)
    return tuple(result)


class _Coordinates(NamedTuple):
    # The view, with its indexed axes in front.
    array: Array
    # The unchecked indices for each axis of the selection's view, and their common shape.
    indices: dict[int, Any]
    shape: Shape


def _coordinates(selection: Selection) -> _Coordinates:
    found: dict[int, Any] = {}
    for index in selection.index_arrays:
        lines = np.nonzero(index.values) if index.is_mask else [index.values]
        found.update(zip(index.axes, lines, strict=True))
    others = [axis for axis in range(selection.view.ndim) if axis not in found]
    shape = _common_shape([values.shape for values in found.values()])
    return _Coordinates(views.transpose(selection.view, [*found, *others]), found, shape)


def _checked_indices(selection: Selection, coordinates: _Coordinates) -> list[Array]:
    found = dict(coordinates.indices)
    is_empty = compare("eq", element_count(coordinates.shape), 0)
    for index in selection.index_arrays:
        if not index.is_mask:
            size = selection.view.shape[index.axis]
            found[index.axis] = positions(index.values, size, index.source_axis, unless=is_empty)
    return [views.broadcast(asarray(values), coordinates.shape) for values in found.values()]


def _placement(selection: Selection, index_rank: int, rank: int) -> list[int]:
    """The permutation from the order that `gather` gives to NumPy's."""
    split = index_rank + selection.place
    return [*range(index_rank, split), *range(index_rank), *range(split, rank)]


def _with_flat_mask(selection: Selection) -> Selection:
    """Merges the axes under a lone mask where that is free, so that one index finds an element."""
    (mask, *others), view = selection.index_arrays, selection.view
    before, after = view.shape[: mask.axes.start], view.shape[mask.axes.stop :]
    if others or len(mask.axes) == 1 or not view.layout.is_row_major:
        return selection
    if not same_shape((*before, *mask.values.shape, *after), view.shape):
        return selection
    flat = lanes.flat(asarray(mask.values))
    merged = views.reshape(view, (*before, *flat.shape, *after))
    return replace(selection, view=merged, index_arrays=[replace(mask, values=flat)])


def _gather(selection: Selection) -> Array:
    selection = _with_flat_mask(selection)
    coordinates = _coordinates(selection)
    source, indices = coordinates.array, _checked_indices(selection, coordinates)
    result = arrays.gather(source, indices)
    rank, used = indices[0].ndim, len(indices)
    # In memory the index axes come first, and the others keep their order.
    rest = [*source.layout.order, *(a for a in range(source.ndim) if a not in source.layout.order)]
    inner = [axis - used + rank for axis in rest if axis >= used]
    has_inner = not same_size(element_count(source.shape[used:]), 1)
    outer = layout.common_order(rank, [] if has_inner else [i.layout.order for i in indices])
    result = replace(result, layout=layout.dense(result.shape, [*outer, *inner]))
    return views.transpose(result, _placement(selection, rank, result.ndim))


def _describe_values(source: Sequence[int], target: Sequence[int]) -> str:
    return (
        f"shape mismatch: value array of shape {format_shape(source)} could not be broadcast to "
        f"indexing result of shape {format_shape(target)}"
    )


def _describe_masked_values(source: Sequence[int], target: Sequence[int]) -> str:
    return (
        f"NumPy boolean array indexing assignment cannot assign {source[0]} input values to the "
        f"{target[0]} output values where the mask is true"
    )


def _scatter(selection: Selection, value: Any, *, is_flat: bool, kind: str | None = None) -> None:
    selection = _with_flat_mask(selection)
    coordinates = target, indices, index_shape = _coordinates(selection)
    if shape_of(value):
        gathered = (*index_shape, *target.shape[len(indices) :])
        order = _placement(selection, len(index_shape), len(gathered))
        shape = tuple(gathered[axis] for axis in order)
        value = fitted(value, shape, _describe_masked_values if is_flat else _describe_values)
        value = views.transpose(views.broadcast(value, shape), np.argsort(order).tolist())
    memory.scatter(target, _checked_indices(selection, coordinates), value, kind)


def combine_at(x: Array, subscript: Any, value: Any, kind: str) -> None:
    """`ufunc.at` for a kind of `rf.binary`, and a value that has the dtype of `x`."""
    memory.require_writeable(x)
    selection = select(x, _items(subscript))
    if selection.index_arrays:
        return _scatter(selection, value, is_flat=False, kind=kind)
    view = selection.view
    source = fitted(value, view.shape) if isinstance(value, Array) else value
    return memory.write(view, elementwise.binary(kind, view, source))
