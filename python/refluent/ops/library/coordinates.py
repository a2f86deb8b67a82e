"""The functions that make arrays of indices."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, memory
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.integers import bounds_of, compare, logical, maximum
from refluent.ops.library.conversion import as_shape, as_tuple, asarray, known_integer, operand
from refluent.ops.library.creation import allocatable
from refluent.ops.library.joining import unstack
from refluent.ops.library.python_numbers import as_index
from refluent.ops.library.ranges import arange
from refluent.ops.library.triangles import tri
from refluent.ops.registry import implements
from refluent.ops.sizes import element_count
from refluent.ops.values import BOOL, INT, Array, Shape, Size, dtype_of, shape_of

_LARGEST_CONSTANT_MATRIX = 64 * 64


def _extent(shape: Any, order: Any) -> Shape:
    sizes = allocatable(as_shape(shape), BOOL)
    if order != "C" or not sizes:
        raise Unsupported("flat indices are supported in row-major order, for one axis or more")
    return sizes


def _in_range(values: Any, size: Size, message: str) -> Any:
    """Integers as int64, checked to lie in `range(size)`."""
    x = operand(values)
    if dtype_of(x).kind not in "biu":
        raise Throw(TypeError("only int indices permitted"))
    x = elementwise.cast(x, INT)
    axes = range(len(shape_of(x)))
    low, high = (as_index(arrays.reduce(kind, x, axes) if axes else x) for kind in ("min", "max"))
    fits = logical("and_", compare("ge", low, 0), compare("lt", high, size))
    builder().require(fits, ValueError, message, size)
    return x


def _row_major(x: Any) -> Any:
    if isinstance(x, Array):
        return memory.copy(x, range(x.ndim)) if x.ndim else memory.load(x, ())
    return x


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: Any = "C") -> tuple[Any, ...]:
    sizes = _extent(shape, order)
    message = "index is out of bounds for array with size {}"
    rest, found = _in_range(indices, element_count(sizes), message), []
    for size in reversed(sizes[1:]):
        found.append(elementwise.binary("rem", rest, maximum(size, 1)))
        rest = elementwise.binary("div", rest, maximum(size, 1))
    return tuple(map(_row_major, (rest, *reversed(found))))


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, *, order: Any = "C") -> Any:
    sizes = _extent(dims, order)
    is_table = isinstance(multi_index, Array) and multi_index.ndim > 1
    lines = unstack(multi_index) if is_table else as_tuple(multi_index)
    if len(lines) != len(sizes):
        raise Throw(ValueError(f"parameter multi_index must be a sequence of length {len(sizes)}"))
    result: Any = np.int64(0)
    for line, size in zip(lines, sizes, strict=True):
        place = _in_range(line, size, "invalid entry in coordinates array")
        result = elementwise.binary("add", elementwise.binary("mul", result, size), place)
    return _row_major(result)


@implements(np.diag_indices)
def diag_indices(n: Any, ndim: Any = 2) -> tuple[Array, ...]:
    return (memory.stored(arange(n)),) * known_integer(ndim, "`ndim`")


def _register_triangle(function: Any, *, is_upper: bool) -> None:
    @implements(function)
    def triangle_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[Any, ...]:
        numbers = [builder().settled(as_index(x)) for x in (n, k, n if m is None else m)]
        rows, offset, columns = numbers
        is_small = max(bounds_of(rows)[1], bounds_of(columns)[1]) ** 2 <= _LARGEST_CONSTANT_MATRIX
        if is_small and all(isinstance(number, int) for number in numbers):
            return tuple(map(asarray, function(*numbers)))
        lower = tri(rows, columns, offset - int(is_upper), BOOL)
        return np.nonzero(~lower if is_upper else lower)


_register_triangle(np.tril_indices, is_upper=False)
_register_triangle(np.triu_indices, is_upper=True)
