"""Sorting, searching, counting and estimates from samples, against NumPy."""

import numpy as np
import pytest

from support import check

EDGES = np.array([2.0, np.nan, -np.inf, 0.0, 2.0, np.inf, np.nan, -1.5])


def sample(*shape, dtype=np.float64):
    return np.random.default_rng(shape).integers(-4, 9, shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int64, np.float32, np.complex128])
def test_sorting(dtype):
    def order(m):
        results = np.sort(m, axis=0), np.sort(m, axis=None), m.argsort(0, kind="stable")
        m[::2].sort()
        return results, np.median(m), np.median(m, axis=0, keepdims=True), np.unique(m)

    check(order, sample(3, 4, dtype=dtype))


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
def test_quantiles(dtype):
    def summarise(m, q):
        return (
            (np.quantile(m, q), np.quantile(m, 1), np.quantile(m, q, axis=0, method="nearest")),
            np.percentile(m, [0, 35, 100], axis=1, keepdims=True),
        )

    check(summarise, sample(3, 5, dtype=dtype), 0.3)


def test_median_keeps_the_order_of_axes():
    check(lambda t: np.median(t.T, axis=1).ravel("K"), sample(2, 3, 4))


def test_edge_values():
    def order(x):
        ordered = np.sort(x)
        return (
            (np.median(x), np.quantile(x, 0.5), np.argsort(x, stable=True), np.isin(x, x[:3])),
            (np.searchsorted(ordered, x), ordered.searchsorted(x, "right"), np.nonzero(x)),
            (np.unique(x, True, True, True), np.unique(x, equal_nan=False)),
            np.interp(x, ordered[1:5], x[2:6]),
        )

    check(order, EDGES)


def test_run_time_sizes():
    def order(x):
        kept = np.sort(x[x > 0])
        return (
            (np.searchsorted(kept, x), np.searchsorted(kept, 2), np.median(kept), np.isin(x, kept)),
            (np.unique(kept, return_counts=True), np.bincount(kept), np.repeat(kept, kept)),
        )

    for x in (sample(20, dtype=int), np.arange(20) - 16, np.zeros(20, int)):
        check(order, x)


def test_positions():
    def find(t, counts):
        return (
            (np.nonzero(t), np.argwhere(t > 5), np.flatnonzero(t.T), np.where(t > 100)),
            (np.argwhere(t[0, 0, 0]), np.repeat(t, counts, axis=1)),
        )

    check(find, sample(2, 3, 4), np.array([2, 0, 1]))


@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64])
def test_bins(dtype):
    def count(x, edges):
        return (
            (np.histogram(x, 5), np.histogram(x, 4, (0, 6), density=True)),
            (np.histogram(x, edges, weights=x * np.float64(2)), np.digitize(x, edges)),
            (np.digitize(x, edges[::-1], right=True), np.bincount(x > 0, x, minlength=3)),
        )

    check(count, sample(30, dtype=dtype), np.array([-1.0, 0, 2.5, 7]))


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_estimates(dtype):
    def estimate(m, step):
        return (
            (np.gradient(m), np.gradient(m, step, axis=1, edge_order=2)),
            (np.cov(m), np.cov(m[0]), np.cov(m[0], m[1], ddof=0), np.corrcoef(m, rowvar=False)),
            (np.interp(m, [0, 2, 7], m[0, :3], left=-1), np.interp(step, [0, 1], [3, 5])),
        )

    check(estimate, sample(3, 5, dtype=dtype), 0.5)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: np.sort(x, axis=1),
        lambda x: np.bincount(x),
        lambda x: np.repeat(x, x),
        lambda x: np.quantile(x, 1.5),
        lambda x: np.digitize(x, x),
        lambda x: np.histogram(x, x),
        lambda x: np.gradient(x[:1]),
    ],
)
def test_errors(mistake):
    check(mistake, np.array([1, -2, 3]))
