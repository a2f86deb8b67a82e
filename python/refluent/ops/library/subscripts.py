"""Parses what stands between the brackets, and applies the part of it that makes a view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from refluent.ops import views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.integers import compare, logical
from refluent.ops.library.conversion import SEQUENCES, asarray, is_constant
from refluent.ops.library.positions import Span, is_integer, position, span
from refluent.ops.library.python_numbers import as_index, natively
from refluent.ops.sizes import same_shape
from refluent.ops.values import INT, Array, Scalar, dtype_of, is_number, shape_of

_INVALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean "
    "arrays are valid indices"
)


@dataclass(frozen=True)
class IndexArray:
    """An integer array or a mask, which indexes the view's axes from `axis` on."""

    values: Any
    axis: int
    # The axis of the array that was subscripted, for messages.
    source_axis: int

    @property
    def is_mask(self) -> bool:
        return bool(self.values.dtype.kind == "b")

    @property
    def axes(self) -> range:
        return range(self.axis, self.axis + (self.values.ndim if self.is_mask else 1))


@dataclass(frozen=True)
class Selection:
    view: Array
    index_arrays: list[IndexArray]
    # Where the axes of the index arrays go among the other axes of the result.
    place: int
    is_copy: bool


def element_positions(x: Array, items: Sequence[Any]) -> list[Any] | None:
    """The positions of the one element that these items name, if that is what they do."""
    if len(items) != x.ndim or not all(map(is_integer, items)):
        return None
    return [position(as_index(item), x.shape[axis], axis) for axis, item in enumerate(items)]


def _normalized(item: Any) -> Any:
    """Leaves None, `...`, a slice, an integer, or an array of integers or bools."""
    if item is None or item is Ellipsis or isinstance(item, slice) or is_integer(item):
        return item
    if isinstance(item, Array | np.ndarray):
        if item.dtype.kind not in "biu":
            raise Throw(IndexError("arrays used as indices must be of integer (or boolean) type"))
        return item
    if not isinstance(item, SEQUENCES) and not is_number(item) and not isinstance(item, str):
        raise Unsupported(f"a value of type `{type(item).__name__}` cannot be an index")
    if isinstance(item, str) or is_constant(item):
        constant = natively(np.asarray, item)
        result = constant if constant.size else constant.astype(INT)
    else:
        result = asarray(item)
    if result.dtype.kind not in "biu":
        raise Throw(IndexError(_INVALID))
    return result


def _axes_used(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return 1 if isinstance(item, slice) or dtype_of(item).kind != "b" else len(shape_of(item))


def _check_mask(mask: Any, x: Array, first_axis: int) -> None:
    for axis, size in enumerate(mask.shape, first_axis):
        message = (
            f"boolean index did not match indexed array along axis {axis}; "
            "size of axis is {} but size of corresponding boolean axis is {}"
        )
        # NumPy lets an empty mask stand for any axis.
        fits = compare("eq", size, x.shape[axis])
        fits = fits if fits is True else logical("or_", fits, compare("eq", size, 0))
        builder().require(fits, IndexError, message, x.shape[axis], size)


def take_spans(x: Array, spans: Sequence[Span], drop: Sequence[int] = ()) -> Array:
    """`views.window`, with one `Var` for equal views so that assigning one to itself is free."""
    starts, sizes, steps = ([getattr(one, field) for one in spans] for field in Span._fields)
    is_whole = same_shape(starts, [0] * x.ndim) and same_shape(steps, [1] * x.ndim)
    if is_whole and not drop and same_shape(sizes, x.shape):
        return views.alias(x)
    numbers = (n.var if isinstance(n, Scalar) else n for one in spans for n in one)
    key = (take_spans, x.var, x.layout, tuple(drop), *numbers)
    view = builder().block.recall(key)
    if view is None:
        view = builder().block.facts[key] = views.window(x, starts, sizes, steps, drop)
    return replace(x, var=view.var, shape=view.shape, layout=view.layout, is_view=True)


def along(x: Array, axis: int, start: Any, size: Any, step: Any = 1) -> Array:
    """A part of one axis, which is known to be in range."""
    spans = [Span(0, whole, 1) for whole in x.shape]
    spans[axis] = Span(start, size, step)
    return take_spans(x, spans)


def with_new_axes(x: Array, axes: Sequence[int]) -> Array:
    """Adds axes of size 1, which have these numbers in the result."""
    rank = x.ndim + len(axes)
    sizes = dict(zip((a for a in range(rank) if a not in axes), x.shape, strict=True))
    return views.broadcast(x, tuple(sizes.get(axis, 1) for axis in range(rank)), list(sizes))


def select(x: Array, subscripts: Sequence[Any]) -> Selection:
    """Applies the integers, slices and new axes, and finds what the index arrays apply to."""
    items = [_normalized(item) for item in subscripts]
    ellipses = sum(item is Ellipsis for item in items)
    if ellipses > 1:
        raise Throw(IndexError("an index can only have a single ellipsis ('...')"))
    used = sum(map(_axes_used, items))
    if used > x.ndim:
        message = f"array is {x.ndim}-dimensional, but {used} were indexed"
        raise Throw(IndexError(f"too many indices for array: {message}"))

    spans: list[Span] = []
    dropped: list[int] = []
    added: list[int] = []
    index_arrays: list[IndexArray] = []
    # Beside an index array, integers count as index arrays when the result's axes are placed.
    advanced: dict[int, int] = {}
    for number, item in enumerate(items if ellipses else [*items, Ellipsis]):
        source = len(spans)
        axis = source - len(dropped) + len(added)
        whole = 0
        if item is Ellipsis:
            whole = x.ndim - used
        elif item is None:
            added.append(axis)
        elif isinstance(item, slice):
            spans.append(span(item, x.shape[source]))
        elif is_integer(item):
            advanced[number] = axis
            dropped.append(source)
            spans.append(Span(position(as_index(item), x.shape[source], source), 1, 1))
        else:
            advanced[number], whole = axis, _axes_used(item)
            if not item.ndim:
                added.append(axis)
                item = views.broadcast(asarray(item), (1,))
            elif item.dtype.kind == "b":
                _check_mask(item, x, source)
            index_arrays.append(IndexArray(item, axis, source))
        spans += [Span(0, size, 1) for size in x.shape[source : source + whole]]

    are_adjacent = bool(advanced) and max(advanced) - min(advanced) < len(advanced)
    return Selection(
        with_new_axes(take_spans(x, spans, dropped), added),
        index_arrays,
        place=min(advanced.values()) if are_adjacent else 0,
        is_copy=any(isinstance(item, Array | np.ndarray) for item in items),
    )
