"""Complex arrays that are long enough for vector code, with every kind of tail and stride."""

import numpy as np
import pytest

import refluent as rf
from support import check

dtypes = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])


def numbers(dtype, *shape):
    real, imag = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imag).astype(dtype)


@dtypes
def test_every_length_of_tail(dtype):
    @rf.jit(strict=True)
    def blend(z, scale):
        z[1:-1] = np.where(z.real > 0, z * scale, 1j)[1:-1]
        return abs(z), z.conj() / (z + 9), z.sum(), z.astype(np.complex64)

    # The first few lengths are compiled as they are, and the rest share a dynamic size.
    for n in (65, 67, 70, *range(20), 101):
        check(blend, numbers(dtype, n), 0.5 - 2j)


@dtypes
def test_strides_and_gathers(dtype):
    def waves(z, picks):
        z[::2, 0] = np.exp(z[::-2, 3])
        return np.exp(z[:, 1][picks]), np.sqrt(z.T), z[:, :1] * z[0], z.sum(axis=0), z.sum(axis=1)

    check(waves, numbers(dtype, 38, 21), np.arange(51) * 7 % 38)


@dtypes
def test_absolute_value_neither_overflows_nor_underflows(dtype):
    info = np.finfo(dtype)
    parts = [0.0, -0.0, info.smallest_subnormal, info.tiny, -3.0, info.max / 2, -np.inf, np.nan]
    z = np.array([complex(x, y) for x in parts for y in parts], dtype)
    np.testing.assert_allclose(rf.jit(lambda z: abs(z), strict=True)(z), abs(z), rtol=2 * info.eps)
