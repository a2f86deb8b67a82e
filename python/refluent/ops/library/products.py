"""Matrix, vector and tensor products."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.ops import elementwise, integers, layout, memory, views
from refluent.ops.builder import Message, Throw, Unsupported, builder
from refluent.ops.graph import DType
from refluent.ops.library import lanes
from refluent.ops.library.contraction import Term, contract
from refluent.ops.library.conversion import asarray, normalize_axis
from refluent.ops.registry import implementation, implements, method
from refluent.ops.sizes import broadcast_shapes, format_shape, same_shape
from refluent.ops.values import Array, Shape, dtype_of, shape_of, supported

_SIGNATURES: dict[str, str] = {
    ufunc.__name__: ufunc.signature for ufunc in (np.matmul, np.vecdot, np.matvec, np.vecmat)
}


def loop_dtype(operands: Sequence[Array], dtype: Any, casting: Any) -> DType:
    """The dtype that a product is computed in."""
    dtypes = [x.dtype for x in operands]
    result = np.result_type(*dtypes) if dtype is None else supported(dtype)
    if not all(np.can_cast(source, result, casting) for source in dtypes):
        raise Unsupported(f"the operands cannot be cast to {result} by the rule {casting!r}")
    return result


def delivered(result: Any, out: Any, casting: Any, *, loose_axes: int = 0) -> Any:
    """`result`, or `out` once it holds it. NumPy may broadcast along the first `loose_axes`."""
    if isinstance(out, tuple):
        (out,) = out
    if out is None:
        return result
    shape = shape_of(result)
    if not isinstance(out, Array) or out.ndim != len(shape):
        raise Unsupported("`out` must be an array with as many dimensions as the result")
    if not np.can_cast(dtype_of(result), out.dtype, casting):
        raise Unsupported(f"a {dtype_of(result)} result cannot be written to {out.dtype}")
    memory.require_writeable(out, "output array")
    for axis, sizes in enumerate(zip(shape, out.shape, strict=True)):
        fits = integers.compare("eq", *sizes)
        if axis < loose_axes:
            builder().assume(fits, "`out` does not have the shape of the result", ValueError)
        else:
            builder().require(fits, ValueError, "output array has wrong dimensions")
    if shape:
        result = views.assume_shape(result, out.shape)
    memory.write(out, elementwise.cast(result, out.dtype))
    return out


def _stacked(
    name: str, operands: Sequence[Array], cores: Sequence[str], out: Any, dtype: Any, casting: Any
) -> Any:
    """A generalised ufunc that sums over the core axis `k`, and broadcasts the leading axes."""
    signature = _SIGNATURES[name]
    for position, (x, core) in enumerate(zip(operands, cores, strict=True)):
        if x.ndim < len(core):
            raise Throw(
                ValueError(
                    f"{name}: Input operand {position} does not have enough dimensions (has "
                    f"{x.ndim}, gufunc core with signature {signature} requires {len(core)})"
                )
            )
    dtype = loop_dtype(operands, dtype, casting)
    axes = [core.index("k") - len(core) for core in cores]
    left, right = (x.shape[axis] for x, axis in zip(operands, axes, strict=True))
    message = (
        f"{name}: Input operand 1 has a mismatch in its core dimension 0, with gufunc signature "
        f"{signature} (size {{}} is different from {{}})"
    )
    inner = lanes.agreed(left, right, ValueError, message, right, left)
    ranks = [x.ndim - len(core) for x, core in zip(operands, cores, strict=True)]
    batch = broadcast_shapes(*(x.shape[:rank] for x, rank in zip(operands, ranks, strict=True)))
    sizes: dict[Any, Any] = dict(enumerate(batch))
    terms, orders = [], []
    for x, core, axis, rank in zip(operands, cores, axes, ranks, strict=True):
        fitted, first = lanes.with_size(x, axis, inner), len(batch) - rank
        sizes.update(zip(core, fitted.shape[rank:], strict=True))
        terms.append(Term(fitted, [*range(first, len(batch)), *core]))
        orders.append([first + a for a in x.layout.order if a < rank])
    output = [*range(len(batch)), *"".join(cores).replace("k", "")]
    result = contract(terms, output, sizes, dtype)
    if len(batch) > 1:
        order = [*layout.common_order(len(batch), orders), *range(len(batch), len(output))]
        result = memory.copy(result, order)
    return delivered(result, out, casting, loose_axes=len(batch))


@implements(np.matmul, np.linalg.matmul)
def matmul(
    a: Any, b: Any, /, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    a, b = asarray(a), asarray(b)
    cores = ["mk" if a.ndim > 1 else "k", "kn" if b.ndim > 1 else "k"]
    return _stacked("matmul", [a, b], cores, out, dtype, casting)


@implements(operator.matmul)
def matmul_operator(a: Any, b: Any) -> Any:
    if not isinstance(a, Array) and not isinstance(b, Array):
        raise Unsupported("`@` needs an array on one side")
    return matmul(a, b)


@implements(operator.imatmul)
def matmul_in_place(a: Any, b: Any) -> Any:
    if not isinstance(a, Array):
        return matmul_operator(a, b)
    if not a.ndim or asarray(b).ndim < 2:
        message = (
            "inplace matrix multiplication requires the first operand to have at least one and "
            "the second at least two dimensions."
        )
        raise Throw(ValueError(message))
    return matmul(a, b, out=a)


@implements(np.matvec)
def matvec(
    a: Any, b: Any, /, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    return _stacked("matvec", [asarray(a), asarray(b)], ["mk", "k"], out, dtype, casting)


def _conjugate_array(x: Any) -> Array:
    return asarray(lanes.conjugated(asarray(x)))


@implements(np.vecmat)
def vecmat(
    a: Any, b: Any, /, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    return _stacked("vecmat", [_conjugate_array(a), asarray(b)], ["k", "kn"], out, dtype, casting)


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(
    a: Any,
    b: Any,
    /,
    out: Any = None,
    *,
    axis: Any = -1,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    operands = [
        lanes.to_last(x, normalize_axis(axis, x.ndim)) if x.ndim else x
        for x in (_conjugate_array(a), asarray(b))
    ]
    return _stacked("vecdot", operands, ["k", "k"], out, dtype, casting)


def _paired(a: Array, b: Array, pairs: Sequence[tuple[int, int]], mismatch: Message) -> Any:
    """Sums over pairs of axes. The other axes of `a` come first, then those of `b`."""
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for i, j in pairs:
        size = lanes.agreed(a.shape[i], b.shape[j], ValueError, mismatch, a.shape, b.shape)
        a, b, right[j] = lanes.with_size(a, i, size), lanes.with_size(b, j, size), i
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    output = [label for label in left + right if (label in left) != (label in right)]
    dtype = np.result_type(a.dtype, b.dtype)
    return contract([Term(a, left), Term(b, right)], output, sizes, dtype)


def _along_last(a: Array, b: Array, axis: int) -> Any:
    def describe(left: Sequence[int], right: Sequence[int]) -> str:
        return (
            f"shapes {format_shape(left)} and {format_shape(right)} not aligned: "
            f"{left[-1]} (dim {len(left) - 1}) != {right[axis]} (dim {axis})"
        )

    result = _paired(a, b, [(a.ndim - 1, axis)], describe) if a.ndim and b.ndim else a * b
    if result.dtype.char not in "fdFD" or max(a.ndim, b.ndim) > 2:
        return result
    factors = [x for x in (a, b) if same_shape(x.shape, (1,) * x.ndim)]
    if len(factors) != 1:
        return result
    # NumPy has BLAS add a multiple of the other operand to zeros, and a multiple of 0 is skipped.
    is_zero = memory.load(factors[0], [0] * factors[0].ndim) == 0
    zero = result.dtype.type(0)
    scaled = elementwise.select(is_zero, zero, result + zero)
    return lanes.row_major(scaled) if shape_of(result) else result


@implements(np.dot)
@method("dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = asarray(a), asarray(b)
    result = _along_last(a, b, max(b.ndim - 2, 0))
    is_plain = isinstance(out, Array) and out.layout.is_row_major and out.ndim and a.ndim and b.ndim
    if out is not None and not is_plain:
        raise Unsupported("the `out` of `dot` must be a C-contiguous array")
    return delivered(result, out, "no")


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    b = asarray(b)
    return _along_last(asarray(a), b, b.ndim - 1)


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return _along_last(lanes.flat(_conjugate_array(a)), lanes.flat(asarray(b)), 0)


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    a, b = asarray(a), asarray(b)
    if not isinstance(axes, tuple | list):
        count = builder().concrete(axes, "the number of axes")
        axes = (range(-count, 0), range(count))
    left, right = (
        [
            range(x.ndim)[builder().concrete(axis, "an axis")]
            for axis in (given if isinstance(given, tuple | list | range) else [given])
        ]
        for x, given in zip((a, b), axes, strict=True)
    )
    if len(set(left)) < len(left) or len(set(right)) < len(right):
        raise Throw(ValueError("duplicate axes are not allowed in tensordot"))
    if len(left) != len(right):
        raise Throw(ValueError("shape-mismatch for sum"))
    pairs = list(zip(left, right, strict=True))
    return asarray(_paired(a, b, pairs, lambda *_: "shape-mismatch for sum"))


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    a, b = lanes.flat(asarray(a)), lanes.flat(asarray(b))
    shape = (*a.shape, *b.shape)
    factors = views.broadcast(a, shape, [0]), views.broadcast(b, shape, [1])
    multiply = implementation(np.multiply)
    return lanes.row_major(multiply(*factors)) if out is None else multiply(*factors, out=out)


@implements(np.linalg.outer)
def outer_of_vectors(a: Any, b: Any, /) -> Any:
    a, b = asarray(a), asarray(b)
    if a.ndim != 1 or b.ndim != 1:
        ranks = f"x1.ndim={a.ndim} and x2.ndim={b.ndim}"
        raise Throw(ValueError(f"Input arrays must be one-dimensional, but they are {ranks}."))
    return outer(a, b)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = asarray(a), asarray(b)
    if not b.ndim:
        return np.multiply(a, b)
    rank = max(a.ndim, b.ndim)
    pairs = list(zip(*((1,) * (rank - x.ndim) + x.shape for x in (a, b)), strict=True))
    shape = tuple(itertools.chain.from_iterable(pairs))
    factors: Any = (
        views.broadcast(x, shape, range(2 * (rank - x.ndim) + side, 2 * rank, 2))
        for side, x in enumerate((a, b))
    )
    merged: Shape = tuple(integers.wrapping("mul", *pair) for pair in pairs)
    return lanes.regroup(np.multiply(*factors), merged)


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = asarray(a), asarray(b)
    if not a.ndim or not b.ndim:
        raise Throw(ValueError("At least one array has zero dimension"))
    a = lanes.to_last(a, normalize_axis(axisa, a.ndim))
    b = lanes.to_last(b, normalize_axis(axisb, b.ndim))
    message = (
        "Both input arrays must be (arrays of) 3-dimensional vectors, "
        "but they are {} and {} dimensional instead."
    )
    for x in (a, b):
        lanes.agreed(x.shape[-1], 3, ValueError, message, a.shape[-1], b.shape[-1])
    u, v = ([lanes.entry(x, i) for i in range(3)] for x in (a, b))
    parts = [u[i] * v[j] - u[j] * v[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    result = lanes.row_major(np.stack(parts, axis=-1))
    return lanes.from_last(result, normalize_axis(axisc, result.ndim))


@implements(np.linalg.cross)
def cross_along(a: Any, b: Any, /, *, axis: Any = -1) -> Array:
    return cross(a, b, axis=axis)


@implements(np.trace)
@method("trace")
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(asarray(a), offset, axis1, axis2), axis=-1, dtype=dtype)


@implements(np.linalg.trace)
def trace_of_stack(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[Any]) -> Any:
    factors = [asarray(x) for x in arrays]
    if len(factors) < 2:
        raise Throw(ValueError("Expecting at least two arrays."))
    if len(factors) == 2:
        return dot(*factors)
    ends = (0, len(factors) - 1)
    if any(x.ndim != 2 and not (x.ndim == 1 and i in ends) for i, x in enumerate(factors)):
        raise Throw(np.linalg.LinAlgError("Array must be two-dimensional"))
    first, last = factors[0], factors[-1]
    sizes = [1 if first.ndim == 1 else first.shape[0], *(x.shape[-1] for x in factors[:-1])]
    sizes.append(1 if last.ndim == 1 else last.shape[1])
    splits = _cheapest_splits([integers.bounds_of(size)[1] for size in sizes])

    def product(start: int, stop: int) -> Any:
        if stop == start + 1:
            return factors[start]
        return dot(product(start, splits[start, stop]), product(splits[start, stop], stop))

    return product(0, len(factors))


def _cheapest_splits(sizes: Sequence[int]) -> dict[tuple[int, int], int]:
    """For each run of a chain of matrices, where to split it for the fewest multiplications."""
    count = len(sizes) - 1
    costs = {(i, i + 1): 0 for i in range(count)}
    splits = {}
    for length in range(2, count + 1):
        for i in range(count - length + 1):
            j = i + length
            costs[i, j], splits[i, j] = min(
                (costs[i, k] + costs[k, j] + sizes[i] * sizes[k] * sizes[j], k)
                for k in range(i + 1, j)
            )
    return splits
