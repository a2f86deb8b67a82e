"""Products, `einsum` and convolutions, against NumPy."""

import numpy as np
import pytest

from support import check

DTYPES = [np.bool_, np.int8, np.uint64, np.float16, np.float32, np.float64, np.complex128]


def sample(*shape, dtype=np.float64):
    """Small whole numbers, whose sums of products are exact in any order."""
    real, imaginary = np.random.default_rng(shape).integers(-3, 4, (2, *shape))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(dtype):
    def products(m, v):
        return m @ m.T, m @ v, v @ v, np.vdot(v, v), np.vecmat(v, m.T), np.convolve(v, m[0, :2])

    check(products, sample(3, 4, dtype=dtype), sample(4, dtype=dtype))


def test_batches_broadcast():
    def products(a, b, m, v):
        return a @ b, a @ m, m.T @ b[:, :, :2].T[:, :, :], v @ b, a @ v, np.matvec(a, v)

    check(products, sample(2, 1, 3, 4), sample(4, 4, 2), sample(4, 5, dtype=np.int32), sample(4))


def test_large_matrix_by_vector():
    check(lambda m, v: (m @ v, v @ m), sample(600, 600), sample(600))


def test_empty_and_unit_sizes():
    check(
        lambda e, c: (e @ e.T, e.T @ e, e[0] @ e[1], c @ c.T, c.T @ c), sample(3, 0), sample(3, 1)
    )


def test_run_time_sizes():
    def products(m, v, counts):
        i, j = counts
        return m[:i, :j] @ v[:j], m[:i] @ m[:, :j], v[:i] @ v[4 - i :], np.outer(v[:i], v[:j])

    for counts in ([2, 3], [4, 0], [0, 1]):
        check(products, sample(4, 4), sample(4), np.array(counts))


def test_out():
    def products(a, b, out):
        a @= b
        return np.matmul(a, b, out=out) is out, np.dot(b, b, out=a) is a

    check(products, sample(3, 3), sample(3, 3).T, np.zeros((3, 3), np.float32))


def test_other_products():
    def products(t, m, v):
        return (
            (np.dot(t, m), np.dot(m.T, t.transpose(0, 2, 1)), v.dot(2), np.inner(t, v)),
            (np.tensordot(t, m, 1), np.tensordot(m, m), np.tensordot(t, t, ([0, 2], [0, -1]))),
            (np.kron(m, v), np.kron(m, m), np.outer(m, v), np.vecdot(m, m, axis=0)),
            (np.cross(m, v[:3]), np.cross(t, t[::-1] + 1, axis=1), np.trace(m), t.trace(1, 1, 2)),
            (np.linalg.multi_dot([v, m, m.T, m]), np.linalg.multi_dot([m, m.T, m])),
        )

    check(products, sample(2, 3, 4), sample(4, 3), sample(4, dtype=np.float32))


def test_dot_with_one_element():
    def scale(m, k):
        return np.dot(m.T, k).ravel("K"), np.dot(k, m[0]), np.dot(m[:1, :1] * k, m[:1])

    for k in (0.0, -2.0):
        check(scale, np.array([[1, np.inf], [0, np.nan]]), k)


def test_einsum():
    def sums(t, m, v):
        return (
            (np.einsum("ii", m), np.einsum("ij,jk", m, m), np.einsum("kj,ji", m, m)),
            (np.einsum("...i,i", t, v), np.einsum("b...,b...->...", t, t), np.einsum("i,j", v, v)),
            (np.einsum("bij,jk,kl,l->bi", t, m, m, v), np.einsum("i,ij,j", v, m, v)),
            (np.einsum("bij,bkj->kbi", t, t), np.einsum("bij,jk->k", t, m), np.einsum("ij->j", m)),
            (np.einsum(m, [0, 1], v, [1]), np.einsum("ij,ij->i", m[:, :1], m)),
            np.einsum("bij,jk->kib", t, m, optimize=True).ravel("K"),
            np.einsum("ij,ij->ji", m, m).ravel("K"),
        )

    check(sums, sample(2, 3, 5), sample(5, 5), sample(5))


def test_einsum_gives_views():
    def write(m):
        np.einsum("ii->i", m)[:] = 7
        np.einsum("ji", m)[0] += 1

    check(write, sample(3, 3))


@pytest.mark.parametrize(("n", "m"), [(7, 4), (2, 5), (20, 18), (18, 21)])
def test_convolution(n, m):
    def slide(a, v):
        return (
            (np.convolve(a, v), np.convolve(a, v, "same"), np.convolve(a, v, "valid")),
            (np.correlate(a, v, "same"), np.polyval(v, a / 4), np.polyval(a, 0.5)),
        )

    check(slide, sample(n), sample(m))


def test_infinite_coefficient_stays_in_its_window():
    check(lambda a, v: np.convolve(a, v), np.arange(1.0, 6), np.array([1, np.inf, 2]))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda m: m @ m,
        lambda m: m @ 2.0,
        lambda m: np.dot(m, m),
        lambda m: m[0, : int(m[0, 0])] @ m[1],
        lambda m: np.einsum("ii", m),
        lambda m: np.einsum("ij->k", m),
        lambda m: np.einsum("ij,ji,jk", m, m, m),
        lambda m: np.tensordot(m, m, 1),
        lambda m: np.cross(m.T, m.T),
        lambda m: np.convolve(m[0], m[0, :0]),
    ],
)
def test_errors(mistake):
    check(mistake, np.ones((2, 3)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_thin_products_of_every_remainder_and_layout(dtype):
    def products(a, b, sizes):
        m, k, n = sizes
        x, y = a[:m, :k], b[:k, :n]
        return x @ y, a[:k, :m].T @ y, x @ b[:n, :k].T, x[::-1] @ b[: 2 * k : 2, n::-1]

    a, b = sample(600, 300, dtype=dtype), sample(600, 301, dtype=dtype)
    for m in [*range(2, 15), 33, 140]:
        for k, n in [(3, 16), (9, 37), (64, 5), (70, 8), (300, 17)]:
            products = check(products, a, b, np.array([m, k, n]))


@pytest.mark.parametrize("size", [20, 200])
def test_product_is_added_to_an_array(size):
    def accumulate(c, a, b, k):
        c[0] += a @ b
        c[1] += a[:, :k] @ b[:k]
        c[2].T[...] += a @ b
        c[3] += c[3] @ b
        total = c[0].copy()
        total += a @ b.T
        total += total @ a
        return total

    for k in (0, 7):
        check(accumulate, sample(4, size, size), sample(size, size), sample(size, size).T, k)
