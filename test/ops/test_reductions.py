"""Reductions, running totals and moments, against NumPy."""

import numpy as np
import pytest

from support import check

DTYPES = [np.bool_, np.int8, np.uint64, np.float16, np.float32, np.complex128]
WITH_NAN = np.array([[1.0, np.nan, 4.0, -2.0], [np.nan] * 4, [3.0, 3.0, -np.inf, 0.5]])


def sample(*shape, dtype=np.float64):
    values = np.random.default_rng(shape).integers(0, 4, shape).astype(dtype)
    return values + 1j * values[::-1] if values.dtype.kind == "c" else values


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    def summarise(m):
        whole = m.sum(), m[0].prod(), m.max(), m.any(), m.mean(), m.argmin(), np.count_nonzero(m)
        return (
            whole,
            m.min(0),
            m.all(1),
            m.argmax(1),
            m.var(0),
            m.cumsum(),
            m.cumprod(0),
            np.diff(m),
        )

    check(summarise, sample(3, 4, dtype=dtype))


def test_arguments():
    def summarise(t, mask, out):
        return (
            (t.sum((0, -1), keepdims=True), t.sum(()), t.sum(dtype=np.float32, initial=2)),
            (t.max(1, initial=1.5, where=mask), t.mean(where=mask), t.std(2, ddof=1)),
            (t.argmax(keepdims=True), np.ptp(t, 0), t.prod((1, 2), out=out) is out),
            np.average(t, 2, weights=mask + 1, returned=True),
            (np.cumulative_sum(t, axis=1, include_initial=True), np.diff(t, 2, prepend=0)),
            (np.trapezoid(t, dx=0.5), np.trapezoid(t, mask.cumsum())),
        )

    check(summarise, sample(4, 3, 2).T, np.array([True, False, True, True]), np.zeros(2))


def test_nan():
    functions = np.nansum, np.nanprod, np.nanmax, np.nanmin, np.nanmean, np.nanstd, np.nancumsum

    def summarise(m):
        skipping = [function(m, axis=1) for function in functions]
        return skipping, m.max(1), m.argmax(1), m.argmin(0), np.nanargmin(m), np.nanargmax(m, 0)

    check(summarise, WITH_NAN)
    check(lambda m: np.nanargmax(m, 1), WITH_NAN)


@pytest.mark.parametrize("rows", [0, 2])
def test_run_time_sizes(rows):
    def summarise(m, n):
        top = m[:n]
        return top.sum(0), top.mean(), top.var(0), top.max(1), top.cumsum(), np.diff(top, axis=0)

    check(summarise, sample(3, 4), rows)
    check(lambda m, n: m[m < n].max(), sample(3, 4), rows)
    check(lambda m, n: m[m < n].argmin(), sample(3, 4), rows)


def test_float16_is_summed_in_float32():
    check(lambda x: (x.sum(), x.mean(), x.cumsum()[-1]), np.ones(3000, np.float16))


def test_other_ufuncs():
    def fold(m):
        whole = m.astype(np.int32)
        return (
            (np.subtract.reduce(m), np.logaddexp.reduce(m, None), np.gcd.reduce(whole, 1)),
            (np.bitwise_and.reduce(whole), np.maximum.accumulate(m, 1), np.hypot.accumulate(m)),
        )

    check(fold, sample(3, 4) + 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda m: m.sum(2),
        lambda m: m.mean((0, 0)),
        lambda m: m[:0].min(0),
        lambda m: m.max(where=m > 0),
        lambda m: np.subtract.reduce(m, None),
        lambda m: np.average(m, weights=m * 0),
    ],
)
def test_errors(function):
    check(function, sample(3, 4))
