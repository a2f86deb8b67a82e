"""`np.linalg`, against NumPy."""

import numpy as np
import pytest
from numpy import linalg

from support import check

DTYPES = [np.int32, np.float32, np.float64, np.complex128]


def sample(*shape, dtype=np.float64):
    real, imaginary = 4 * np.random.default_rng(shape).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_systems(dtype):
    def solve(a, b):
        return (
            (linalg.solve(a, b), linalg.solve(a, b[0]), linalg.solve(a[0].T, b[:, 0])),
            (linalg.inv(a), linalg.det(a), linalg.det(b), linalg.slogdet(b).logabsdet),
        )

    check(solve, sample(2, 3, 3, dtype=dtype), sample(3, 3, dtype=dtype))


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_decompositions(dtype):
    def decompose(a, gram):
        w, v = linalg.eigh(gram)
        u, s, vh = linalg.svd(a, full_matrices=False)
        return (
            (linalg.cholesky(gram), linalg.cholesky(gram, upper=True), linalg.eigvalsh(gram, "U")),
            (w, abs(v), abs(u), s, abs(vh), linalg.svd(a).U.shape, linalg.svdvals(a)),
            (linalg.qr(a), linalg.qr(a, "complete").R, linalg.qr(a.T, "r")),
        )

    a = sample(4, 3, dtype=dtype)
    check(decompose, a, a.conj().T @ a)


def test_least_squares():
    def fit(a, b):
        return linalg.lstsq(a, b, 1e-9), linalg.pinv(a, 1e-9), linalg.matrix_rank(a)

    check(fit, sample(5, 3), sample(5))
    check(fit, np.ones((5, 3)), sample(5))
    check(fit, sample(2, 3, dtype=np.float32), sample(2, 2, dtype=np.float32))


@pytest.mark.parametrize("dtype", DTYPES)
def test_norms(dtype):
    def norms(m):
        return (
            [linalg.norm(m, order, axis=1) for order in (None, 0, 1, 3, -np.inf)],
            [linalg.norm(m, order) for order in (None, "nuc", 1, -2, np.inf)],
            (linalg.norm(m, keepdims=True), linalg.vector_norm(m, ord=1), linalg.matrix_norm(m)),
        )

    check(norms, sample(3, 4, dtype=dtype))


def test_condition_numbers():
    for m in (sample(2, 2), np.diag([1.0, 0.0]), np.zeros((2, 2))):
        check(lambda m: (linalg.cond(m), linalg.cond(m, 1), linalg.cond(m, "fro")), m)


def test_powers():
    def powers(m, n):
        fixed = [linalg.matrix_power(m, k) for k in (0, 5, -2)]
        return fixed, linalg.matrix_power(m, 1) is m, linalg.matrix_power(m, n)

    for n in (6, 11, 0):
        check(powers, np.array([[1, 1], [1, 0]]), n)


def test_run_time_sizes():
    def solve(a, counts):
        block = a[: counts[0], : counts[1]]
        return linalg.norm(block), linalg.inv(block), linalg.det(block), linalg.svdvals(block)

    for counts in ([2, 2], [0, 0], [2, 3]):
        check(solve, sample(4, 4), np.array(counts))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda m: linalg.inv(m),
        lambda m: linalg.cholesky(-m),
        lambda m: linalg.det(m[0]),
        lambda m: linalg.solve(m, m[0, :2]),
        lambda m: linalg.inv(m.astype(np.float16)),
        lambda m: linalg.norm(m, 3),
    ],
)
def test_errors(mistake):
    check(mistake, np.ones((3, 3)))
