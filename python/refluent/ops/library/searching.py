"""Finding where elements are, or where they would go."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, integers, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.library import lanes
from refluent.ops.library.conversion import asarray, known_flag
from refluent.ops.library.sorting import sorted_along
from refluent.ops.registry import implements, interpreted, method
from refluent.ops.sizes import broadcast_shapes, element_count
from refluent.ops.values import BOOL, INT, Array, Size, shape_of

# Up to this many candidates, `isin` compares with each of them and does not sort.
_FEW_CANDIDATES = 16


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Array:
    return nonzero(lanes.flat(asarray(a)))[0]


@implements(np.nonzero)
@method("nonzero")
def nonzero(a: Any) -> tuple[Array, ...]:
    x = asarray(a)
    if not x.ndim:
        message = (
            "Calling nonzero on 0d arrays is not allowed. Use np.atleast_1d(scalar).nonzero() "
            "instead."
        )
        raise Throw(ValueError(message))
    mask, size = elementwise.cast(x, BOOL), element_count(x.shape)
    # Narrower sums put more elements in a vector.
    counter = np.dtype(np.int32) if integers.bounds_of(size)[1] < 2**31 else INT
    total = arrays.reduce("add", elementwise.cast(mask, counter), range(x.ndim))
    count = lanes.as_size(elementwise.cast(total, INT), size)
    return tuple(arrays.routine("nonzero", [mask], [(INT, (count,))] * x.ndim))


@implements(np.argwhere)
def argwhere(a: Any) -> Array:
    x = asarray(a)
    if not x.ndim:
        return views.broadcast(np.int64(0), (*flatnonzero(x).shape, 0))
    rows = [views.broadcast(indices, (1, *indices.shape)) for indices in nonzero(x)]
    return views.transpose(arrays.concat(rows, 0), (1, 0))


def repeat_each(x: Array, counts: Any, axis: int) -> Array:
    """`np.repeat` with a vector of integer counts, which is checked here."""
    counts, size = elementwise.cast(asarray(counts), INT), x.shape[axis]
    (length,) = broadcast_shapes(shape_of(counts), (size,))
    lanes.agreed(length, size, ValueError, "operands could not be broadcast together")
    counts = views.broadcast(counts, (size,))
    is_positive = elementwise.compare("ge", arrays.reduce("min", counts, [0]), 0)
    builder().require(is_positive, ValueError, "repeats may not contain negative values.")
    is_modest = elementwise.compare("lt", arrays.reduce("max", counts, [0]), 2**32)
    builder().assume(is_modest, "an element is repeated too many times", MemoryError)
    total = lanes.as_size(arrays.reduce("add", counts, [0]))
    # The source of a position is the number of runs that end at or before it.
    endings = lanes.zeros(INT, integers.wrapping("add", total, 1))
    memory.scatter(endings, [arrays.scan("add", counts, 0)], np.int64(1), "add")
    sources = arrays.scan("add", lanes.span(endings, 0, total), 0)
    gathered = arrays.gather(lanes.from_last(lanes.to_last(x, axis), 0), [sources])
    result: Array = lanes.row_major(lanes.from_last(lanes.to_last(gathered, 0), axis))
    return result


def _precedes(element: Any, key: Any, or_equals: bool) -> Any:
    """The order of `sort`, in which NaN is the greatest value."""
    a, b = (key, element) if or_equals else (element, key)
    is_less = elementwise.compare("lt", a, b)
    if a.dtype.kind == "f":
        is_less = is_less | ((b != b) & (a == a))
    return ~is_less if or_equals else is_less


def _advance(ordered: Array, keys: Any, base: Any, offset: Size, step: Size, right: bool) -> Any:
    """Moves each key's base on by `step`, if it belongs after the element at `base + offset`."""
    element = lanes.pick(ordered, elementwise.binary("add", base, offset))
    moved = elementwise.binary("add", base, step)
    return elementwise.select(_precedes(element, keys, right), moved, base)


def _bisect(ordered: Any, keys: Any, base: Any, right: bool) -> Any:
    """Halves every key's range in step, so that there is no branch on the data."""
    length = ordered.shape[0]
    while length > 1:
        half = length >> 1
        base = _advance(ordered, keys, base, half, half, right)
        length -= half
    if length > 0:
        base = _advance(ordered, keys, base, 0, 1, right)
    return base


_bisect_in_a_loop = interpreted(_bisect)


def insertion_points(ordered: Array, keys: Any, *, right: bool) -> Any:
    """`searchsorted`, for a vector and keys of one real dtype."""
    keys = lanes.unwrapped(keys)
    start: Any = views.broadcast(np.int64(0), keys.shape) if shape_of(keys) else np.int64(0)
    if isinstance(ordered.shape[0], int):
        return lanes.row_major(_bisect(memory.copy(ordered), keys, start, right))
    if shape_of(keys):
        keys, start = memory.stored(keys), memory.stored(start)
    return lanes.row_major(_bisect_in_a_loop(memory.stored(ordered), keys, start, right))


def _comparable(*operands: Array) -> list[Any]:
    dtype = np.result_type(*(x.dtype for x in operands))
    if dtype.kind == "c":
        raise Unsupported("searching among complex numbers is not supported")
    return [elementwise.cast(x, dtype) for x in operands]


def as_vector(a: Any) -> Array:
    x = asarray(a)
    if x.ndim != 1:
        problem = "too deep" if x.ndim else "of too small depth"
        raise Throw(ValueError(f"object {problem} for desired array"))
    return x


@implements(np.searchsorted)
@method("searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left", sorter: None = None) -> Any:
    if side not in ("left", "right"):
        raise Throw(ValueError(f"search side must be 'left' or 'right' (got {side!r})"))
    if sorter is not None:
        raise Unsupported("`sorter` is not supported", "Search in `a[sorter]`.")
    return insertion_points(*_comparable(as_vector(a), asarray(v)), right=side == "right")


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    edges, keys = _comparable(as_vector(bins), asarray(x))
    builder().assume(lanes.everywhere(edges == edges), "a bin's edge is NaN", ValueError)
    lower, upper = lanes.neighbours(elementwise.cast(edges, np.dtype(float)))
    rises, falls = lanes.everywhere(lower <= upper), lanes.everywhere(lower >= upper)
    message = "bins must be monotonically increasing or decreasing"
    builder().require(rises | falls, ValueError, message)
    ordered = elementwise.select(rises, edges, lanes.backwards(edges))
    places = insertion_points(ordered, keys, right=not known_flag(right, "right"))
    return elementwise.select(rises, places, edges.shape[0] - places)


@implements(np.isin)
def isin(element: Any, test_elements: Any, *, invert: Any = False) -> Array:
    x, candidates = asarray(element), lanes.flat(asarray(test_elements))
    kinds = {x.dtype.kind, candidates.dtype.kind}
    if "f" not in kinds and np.result_type(x.dtype, candidates.dtype).kind == "f":
        raise Unsupported("`isin` of uint64 and signed integers is not supported")
    (count,) = candidates.shape
    if integers.bounds_of(count)[1] <= _FEW_CANDIDATES or "c" in kinds:
        matches = views.broadcast(x, (*x.shape, count), range(x.ndim)) == candidates
        found = lanes.total(matches, [x.ndim])
    else:
        ordered, keys = _comparable(sorted_along(candidates, 0), x)
        places = insertion_points(ordered, keys, right=False)
        padded = arrays.concat([ordered, views.broadcast(ordered.dtype.type(0), (1,))], 0)
        found = (places < count) & (lanes.pick(padded, places) == keys)
    return memory.copy(~found if known_flag(invert, "invert") else found, range(x.ndim))
