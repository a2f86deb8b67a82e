"""Linear systems, inverses, determinants and powers of matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from refluent.ops import arrays, elementwise, integers, layout, memory, views
from refluent.ops.builder import Throw, builder
from refluent.ops.graph import DType
from refluent.ops.library import lanes
from refluent.ops.library.conversion import asarray
from refluent.ops.library.products import matmul
from refluent.ops.library.python_numbers import as_index
from refluent.ops.registry import implements, interpreted
from refluent.ops.sizes import broadcast_shapes
from refluent.ops.values import COMPLEX, FLOAT, Array, Scalar, Shape, Size

INT32 = np.dtype(np.int32)
_SlogdetResult = type(np.linalg.slogdet(np.empty((0, 0))))


def matrices(a: Any) -> Array:
    x = asarray(a)
    if x.ndim < 2:
        message = f"{x.ndim}-dimensional array given. Array must be at least two-dimensional"
        raise Throw(LinAlgError(message))
    return x


def square_matrices(a: Any) -> Array:
    x = matrices(a)
    message = "Last 2 dimensions of the array must be square"
    size = lanes.agreed(x.shape[-2], x.shape[-1], LinAlgError, message)
    return views.assume_shape(x, (*x.shape[:-2], size, size))


def result_dtype(*operands: Array) -> DType:
    if any(x.dtype == np.float16 for x in operands):
        raise Throw(TypeError("array type float16 is unsupported in linalg"))
    return np.result_type(*(x.dtype if x.dtype.kind in "fc" else FLOAT for x in operands))


def real_dtype(dtype: DType) -> DType:
    return np.finfo(dtype).dtype


def widened(dtype: DType) -> DType:
    """NumPy calls LAPACK in double precision whatever it is given."""
    return COMPLEX if dtype.kind == "c" else FLOAT


def lapack(
    name: str,
    inputs: Sequence[Any],
    outputs: Sequence[tuple[DType, Shape]],
    failure: str | None = None,
    **attributes: Any,
) -> list[Any]:
    """Calls a routine and rounds its results. One that has an `info` raises `failure`."""
    working = widened(np.result_type(*(x.dtype for x in inputs if isinstance(x, Array))))
    operands = [elementwise.cast(x, working) if isinstance(x, Array) else x for x in inputs]
    wide = [(dtype if dtype == INT32 else widened(dtype), shape) for dtype, shape in outputs]
    if failure:
        wide.append((INT32, inputs[0].shape[:-2]))
        *results, info = arrays.routine(name, operands, wide, **attributes)
        builder().require(
            lanes.everywhere(elementwise.compare("eq", info, 0)), LinAlgError, failure
        )
    else:
        results = arrays.routine(name, operands, wide, **attributes)
    return [
        elementwise.cast(lanes.unwrapped(result), dtype)
        for result, (dtype, _) in zip(results, outputs, strict=True)
    ]


def identity(size: Size, dtype: DType) -> Any:
    rows, columns = (views.broadcast(arrays.iota(size), (size, size), [axis]) for axis in (0, 1))
    return elementwise.cast(elementwise.compare("eq", rows, columns), dtype)


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = square_matrices(a), asarray(b)
    dtype, is_vector = result_dtype(a, b), b.ndim == 1
    if not b.ndim:
        raise Throw(ValueError("solve: Input operand 1 does not have enough dimensions"))
    if is_vector:
        b = views.broadcast(b, (*b.shape, 1), [0])
    message = "solve: Input operand 1 has a mismatch in its core dimension 0 ({} is not {})"
    n = lanes.agreed(a.shape[-1], b.shape[-2], ValueError, message, b.shape[-2], a.shape[-1])
    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a = views.broadcast(views.assume_shape(a, (*a.shape[:-2], n, n)), (*batch, n, n))
    b = views.broadcast(lanes.with_size(b, -2, n), (*batch, n, b.shape[-1]))
    (x,) = lapack("solve", [a, b], [(dtype, b.shape)], "Singular matrix")
    return lanes.entry(x, 0) if is_vector else x


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = square_matrices(a)
    dtype = result_dtype(a)
    unit = views.broadcast(identity(a.shape[-1], widened(dtype)), a.shape)
    return lapack("solve", [a, unit], [(dtype, a.shape)], "Singular matrix")[0]


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = square_matrices(a)
    dtype, batch = result_dtype(a), a.shape[:-2]
    return _SlogdetResult(*lapack("slogdet", [a], [(dtype, batch), (real_dtype(dtype), batch)]))


@implements(np.linalg.det)
def det(a: Any) -> Any:
    a = square_matrices(a)
    return lapack("det", [a], [(result_dtype(a), a.shape[:-2])])[0]


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: Any) -> Any:
    original = asarray(a)
    square = square_matrices(original)
    n = builder().settled(as_index(n))
    if isinstance(n, Scalar):
        # The dtype and the identity of the result depend on which of these cases holds.
        if builder().concrete(integers.compare("gt", n, 1), "whether the exponent exceeds 1"):
            return _power_by_looping(square, n)
        n = builder().concrete(n, "the exponent")
    if n == 0:
        unit = views.broadcast(identity(square.shape[-1], square.dtype), square.shape)
        return memory.copy(unit, layout.common_order(square.ndim, [square.layout.order]))
    if n == 1:
        return original
    base = inv(square) if n < 0 else square
    result = base
    for bit in bin(abs(n))[3:]:
        result = matmul(result, result)
        if bit == "1":
            result = matmul(result, base)
    return result


@interpreted
def _power_by_looping(base: Any, exponent: Any) -> Any:
    result = base.copy()
    square = base.copy()
    exponent -= 1
    while exponent > 0:
        if exponent & 1:
            result = result @ square
        exponent >>= 1
        if exponent > 0:
            square = square @ square
    return result
