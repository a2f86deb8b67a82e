"""Factorisations of matrices, and what is computed from singular values."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from refluent.ops import elementwise, integers, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.graph import DType
from refluent.ops.kinds import NO_DERIVATIVE
from refluent.ops.library import lanes
from refluent.ops.library.conversion import asarray, known_flag
from refluent.ops.library.linalg import (
    INT32,
    identity,
    lapack,
    matrices,
    real_dtype,
    result_dtype,
    square_matrices,
    widened,
)
from refluent.ops.library.products import matmul
from refluent.ops.library.python_numbers import truth
from refluent.ops.registry import implements
from refluent.ops.smoothing import detached, with_derivative_of
from refluent.ops.values import FLOAT, Array, is_number

# NumPy does not export the classes of its results.
_EighResult = type(np.linalg.eigh(np.empty((0, 0))))
_QRResult = type(np.linalg.qr(np.empty((0, 0))))
_SVDResult = type(np.linalg.svd(np.empty((0, 0))))
_ABSENT = object()


def _transposed(a: Array) -> Array:
    return lanes.to_last(a, a.ndim - 2)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: Any = False) -> Any:
    a = square_matrices(a)
    if known_flag(upper, "upper"):
        return lanes.row_major(_transposed(cholesky(_transposed(a))))
    failure = "Matrix is not positive definite"
    return lapack("cholesky", [a], [(result_dtype(a), a.shape)], failure)[0]


def _eigenproblem(routine: str, a: Any, triangle: str) -> list[Any]:
    if triangle.upper() not in ("L", "U"):
        raise Throw(ValueError("UPLO argument must be 'L' or 'U'"))
    a = square_matrices(a)
    dtype = result_dtype(a)
    outputs = [(real_dtype(dtype), a.shape[:-1]), *([(dtype, a.shape)] * (routine == "eigh"))]
    inputs = [a, int(triangle.upper() == "L")]
    return lapack(routine, inputs, outputs, "Eigenvalues did not converge")


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:  # noqa: N803
    return _EighResult(*_eigenproblem("eigh", a, UPLO))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:  # noqa: N803
    return _eigenproblem("eigvalsh", a, UPLO)[0]


def _without_derivative(vectors: str, remedy: str) -> dict[str, int]:
    """The attributes of a routine that completes a basis in a way of its own."""
    if not builder().may_differentiate():
        return {}
    message = f"the extra {vectors} are arbitrary, and have no derivative. Pass `{remedy}`."
    return {NO_DERIVATIVE: builder().backward_failure(LinAlgError, message)}


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    a = matrices(x)
    shape = (*a.shape[:-2], integers.minimum(*a.shape[-2:]))
    return lapack("svdvals", [a], [(real_dtype(result_dtype(a)), shape)], "SVD did not converge")[0]


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    if known_flag(hermitian, "hermitian"):
        raise Unsupported("`hermitian=True` is not supported", "Use `np.linalg.eigh`.")
    if not known_flag(compute_uv, "compute_uv"):
        return svdvals(a)
    a = matrices(a)
    *batch, m, n = a.shape
    dtype, k = result_dtype(a), integers.minimum(m, n)
    left, right = (m, n) if known_flag(full_matrices, "full_matrices") else (k, k)
    outputs = [
        (dtype, (*batch, m, left)),
        (real_dtype(dtype), (*batch, k)),
        (dtype, (*batch, right, n)),
    ]
    refusal = _without_derivative("singular vectors of a full `svd`", "full_matrices=False")
    return _SVDResult(*lapack("svd", [a], outputs, "SVD did not converge", **refusal))


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise Unsupported(f"the mode {mode!r} of `qr` is not supported")
    a = matrices(a)
    *batch, m, n = a.shape
    dtype, k = result_dtype(a), m if mode == "complete" else integers.minimum(m, n)
    refusal = _without_derivative("columns of a complete `qr`", "mode='reduced'")
    q, r = lapack("qr", [a], [(dtype, (*batch, m, k)), (dtype, (*batch, k, n))], None, **refusal)
    return r if mode == "r" else _QRResult(q, r)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    a, b = asarray(a), asarray(b)
    is_vector = b.ndim == 1
    if is_vector:
        b = views.broadcast(b, (*b.shape, 1), [0])
    for x in (a, b):
        if x.ndim != 2:
            message = f"{x.ndim}-dimensional array given. Array must be two-dimensional"
            raise Throw(LinAlgError(message))
    m = lanes.agreed(a.shape[0], b.shape[0], LinAlgError, "Incompatible dimensions")
    n, count, dtype = a.shape[1], b.shape[1], result_dtype(a, b)
    a, b = (elementwise.cast(lanes.with_size(x, 0, m), widened(dtype)) for x in (a, b))
    if rcond is None:
        rcond = np.finfo(FLOAT).eps * integers.maximum(m, n)
    real = real_dtype(dtype)
    x, singular, rank = lapack(
        "lstsq",
        [a, b, elementwise.cast(lanes.unwrapped(rcond), FLOAT)],
        [(a.dtype, (n, count)), (real, (integers.minimum(m, n),)), (INT32, ())],
        "SVD did not converge in Linear Least Squares",
    )
    residuals = elementwise.cast(lanes.total(squared_magnitude(b - matmul(a, x)), [0]), real)
    has_residuals = integers.logical("and_", integers.compare("gt", m, n), truth(rank == n))
    residuals = lanes.span(residuals, 0, integers.choose(has_residuals, count, 0))
    x = elementwise.cast(x, dtype)
    return lanes.entry(x, 0) if is_vector else x, residuals, rank, singular


def squared_magnitude(x: Any) -> Any:
    parts = [elementwise.unary(p, x) for p in ("real", "imag")] if x.dtype.kind == "c" else [x]
    squares = [elementwise.binary("mul", part, part) for part in parts]
    return elementwise.binary("add", *squares) if len(squares) == 2 else squares[0]


def _per_matrix(value: Any) -> Any:
    return asarray(value)[..., None]


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: Any = False, *, rtol: Any = _ABSENT) -> Any:
    if rcond is not None and rtol is not _ABSENT:
        raise Throw(ValueError("`rtol` and `rcond` can't be both set."))
    a = matrices(a)
    if a.dtype.kind not in "fc":
        is_filled = integers.compare("gt", integers.minimum(*a.shape[-2:]), 0)
        builder().assume(is_filled, "the pseudo-inverse of an empty matrix keeps its dtype")
    if rtol is None:
        rcond = integers.maximum(*a.shape[-2:]) * np.finfo(a.dtype).eps
    elif rcond is None:
        rcond = 1e-15 if rtol is _ABSENT else rtol
    if not is_number(rcond):
        return _inverse_by_svd(a, rcond, hermitian)
    result = _inverse_by_svd(detached(a), rcond, hermitian)
    # Singular vectors have no derivative where their values are equal, but the result has.
    return with_derivative_of(result, lambda: _inverse_by_least_squares(a, rcond, result.dtype))


def _inverse_by_least_squares(a: Array, rcond: Any, dtype: DType) -> Any:
    *batch, m, n = a.shape
    if isinstance(m, int) and isinstance(n, int) and m > n:
        return _transposed(_inverse_by_least_squares(_transposed(a), rcond, dtype))
    unit = views.broadcast(identity(m, widened(dtype)), (*batch, m, m))
    cutoff = elementwise.cast(lanes.unwrapped(rcond), FLOAT)
    outputs = [(dtype, (*batch, n, m)), (FLOAT, (*batch, integers.minimum(m, n)))]
    return lapack("lstsq", [a, unit, cutoff], [*outputs, *[(INT32, tuple(batch))] * 2])[0]


def _inverse_by_svd(a: Array, rcond: Any, hermitian: Any) -> Any:
    u, s, vh = svd(lanes.conjugated(a), False, hermitian=hermitian)
    cutoff = _per_matrix(rcond) * np.max(s, axis=-1, keepdims=True, initial=0)
    reciprocals = elementwise.select(s > cutoff, 1 / s, 0.0)
    return matmul(_transposed(vh), _per_matrix(reciprocals) * _transposed(u))


@implements(np.linalg.matrix_rank)
def matrix_rank(
    A: Any,  # noqa: N803
    tol: Any = None,
    hermitian: Any = False,
    *,
    rtol: Any = None,
) -> Any:
    if tol is not None and rtol is not None:
        raise Throw(ValueError("`tol` and `rtol` can't be both set."))
    a = asarray(A)
    if a.ndim < 2:
        return integers.choose(truth(lanes.everywhere(a == 0)), 0, 1)
    s = np.abs(eigvalsh(a)) if known_flag(hermitian, "hermitian") else svdvals(a)
    if tol is not None:
        return np.sum(s > _per_matrix(tol), axis=-1)
    default = integers.maximum(*a.shape[-2:]) * np.finfo(s.dtype).eps
    relative = default if rtol is None else _per_matrix(rtol)
    return np.sum(s > np.max(s, axis=-1, keepdims=True, initial=0) * relative, axis=-1)
