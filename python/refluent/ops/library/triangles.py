"""Diagonals and triangles of matrices."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.integers import choose, compare, maximum, minimum, wrapping
from refluent.ops.library.conversion import (
    as_shape,
    asarray,
    convert_number,
    converted,
    known_flag,
    normalize_axis,
    shapes_equal,
)
from refluent.ops.library.copying import require_cpu
from refluent.ops.library.creation import allocatable, filled
from refluent.ops.library.positions import Span
from refluent.ops.library.python_numbers import as_index
from refluent.ops.library.subscripts import take_spans
from refluent.ops.library.taking import cycled
from refluent.ops.registry import implements, method
from refluent.ops.sizes import MAXIMUM_SIZE
from refluent.ops.values import Array, Shape, is_number, supported


def _offset(k: Any) -> Any:
    return minimum(maximum(as_index(k), -MAXIMUM_SIZE), MAXIMUM_SIZE)


def _band(kind: str, shape: Shape, k: Any) -> Array:
    """Compares each element's column with that of the `k`-th diagonal in its row."""
    rows, columns = map(arrays.iota, shape)
    if not isinstance(k, int) or k:
        rows = elementwise.binary("add", rows, _offset(k))
    grids = (views.broadcast(columns, shape, [1]), views.broadcast(rows, shape, [0]))
    return memory.copy(elementwise.compare(kind, *grids), (0, 1))


def _pattern(kind: str, rows: Any, columns: Any, k: Any, dtype: Any) -> Array:
    wanted = supported(dtype)
    shape = allocatable(as_shape((rows, rows if columns is None else columns)), wanted)
    return converted(_band(kind, shape, k), wanted)


@implements(np.eye)
def eye(
    N: Any,  # noqa: N803
    M: Any = None,  # noqa: N803
    k: Any = 0,
    dtype: Any = float,
    order: Any = "C",
    *,
    device: Any = None,
) -> Array:
    require_cpu(device)
    return memory.copy(_pattern("eq", N, M, k, dtype), {"C": (0, 1), "F": (1, 0)}[order])


@implements(np.identity)
def identity(n: Any, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


@implements(np.tri)
def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:  # noqa: N803
    sizes = (maximum(builder().settled(as_index(n)), 0) for n in (N, N if M is None else M))
    return _pattern("le", next(sizes), next(sizes), k, dtype)


def _triangle(kind: str, m: Any, k: Any) -> Array:
    x = asarray(m)
    if not x.ndim:
        raise Throw(TypeError("a triangle needs an array with dimensions"))
    shape = x.shape[-2:] if x.ndim > 1 else x.shape * 2
    result: Array = elementwise.select(_band(kind, shape, k), x, x.dtype.type(0))
    return result


@implements(np.tril)
def tril(m: Any, k: Any = 0) -> Array:
    return _triangle("le", m, k)


@implements(np.triu)
def triu(m: Any, k: Any = 0) -> Array:
    return _triangle("ge", m, k)


def writeable_diagonal(x: Array, k: Any = 0) -> Array:
    """A view of the `k`-th diagonal of the last two axes."""
    *outer, rows, columns = x.shape
    row = minimum(maximum(wrapping("sub", 0, k), 0), rows)
    column = minimum(maximum(k, 0), columns)
    length = maximum(minimum(wrapping("sub", rows, row), wrapping("sub", columns, column)), 0)
    is_empty = compare("eq", length, 0) is True
    corner = [Span(choose(is_empty, 0, start), length, 1) for start in (row, column)]
    return views.diagonal(take_spans(x, [*(Span(0, size, 1) for size in outer), *corner]))


@implements(np.diagonal)
@method("diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    x = asarray(a)
    if x.ndim < 2:
        raise Throw(ValueError("diag requires an array of at least two dimensions"))
    pair = [normalize_axis(axis, x.ndim) for axis in (axis1, axis2)]
    if pair[0] == pair[1]:
        raise Throw(ValueError("axis1 and axis2 cannot be the same"))
    x = views.transpose(x, [*(axis for axis in range(x.ndim) if axis not in pair), *pair])
    return replace(writeable_diagonal(x, _offset(builder().settled(offset))), writeable=False)


@implements(np.diag)
def diag(v: Any, k: Any = 0) -> Array:
    x = asarray(v)
    if x.ndim == 2:
        return diagonal(x, k)
    if x.ndim != 1:
        raise Throw(ValueError("Input must be 1- or 2-d."))
    offset = builder().concrete(as_index(k), "the number of a diagonal")
    zero = x.dtype.type(0)
    if offset:
        x = arrays.concat([x, filled(zero, (abs(offset),))], 0)
    shape = allocatable(x.shape * 2, x.dtype)
    lines = views.broadcast(x, shape, [int(offset < 0)])
    return memory.copy(elementwise.select(_band("eq", shape, offset), lines, zero), (0, 1))


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: Any = False) -> None:
    if not isinstance(a, Array) or known_flag(wrap, "wrap"):
        raise Unsupported("`np.fill_diagonal` needs an array, and `wrap=False`")
    if a.ndim < 2:
        raise Throw(ValueError("array must be at least 2-d"))
    if a.ndim > 2:
        message = "All dimensions of input must be of equal length"
        builder().require(shapes_equal(a.shape[1:], a.shape[:-1]), ValueError, message)
    while a.ndim > 1:
        a = writeable_diagonal(a)
    if is_number(val):
        return memory.write(a, convert_number(val, a.dtype))
    return memory.write(a, cycled(asarray(val, a.dtype), a.shape))
