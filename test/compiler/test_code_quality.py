"""What the generated code looks like, and how accurate it is."""

import re

import numpy as np
import pytest

import refluent as rf
from support import check

RANGES = {
    np.exp: (-80, 80),
    np.log: (1e-3, 1e3),
    np.tanh: (-6, 6),
    np.sin: (-1e3, 1e3),
    np.cos: (-1e3, 1e3),
}
ULP_BOUNDS = {np.exp: 1.1, np.log: 1.3, np.tanh: 2.7, np.sin: 1.6, np.cos: 1.6}


def ulp_error(got, exact):
    return float(np.max(np.abs(got - exact) / np.spacing(np.abs(exact).astype(got.dtype))))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("function", list(RANGES))
def test_vector_math_is_within_its_stated_error(function, dtype):
    x = np.random.default_rng(0).uniform(*RANGES[function], 200_000).astype(dtype)
    got = rf.jit(lambda x: function(x), strict=True)(x)
    assert ulp_error(got, function(x.astype(np.longdouble))) <= ULP_BOUNDS[function]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vector_pow_is_within_one_ulp(dtype):
    x, y = np.random.default_rng(0).uniform(0.1, 9, (2, 200_000)).astype(dtype)
    assert (
        ulp_error(rf.jit(lambda x, y: x**y, strict=True)(x, y), x.astype(np.longdouble) ** y) <= 1
    )


def test_a_chain_and_its_reduction_are_one_vector_kernel():
    x = np.ones(1000, np.float32)
    lowered = rf.jit(lambda x: (np.tanh(x * 2 + 1) * x).sum()).lower(x)
    assert lowered.ir("linalg").count("linalg.generic") == 1
    assert re.search(r"llvm\.fmul .*vector<\d+xf32>", lowered.ir("llvm"))
    assert "tanh" not in lowered.ir("asm")


def test_only_large_work_is_shared_among_threads():
    f = rf.jit(lambda x: np.exp(x) + 1)
    assert "scf.parallel" not in f.lower(np.ones(100)).ir("buffers")
    assert "scf.parallel" in f.lower(np.ones(10**6)).ir("buffers")


def test_only_large_products_call_blas():
    f = rf.jit(lambda a: a @ a)
    assert "routine.matmul" not in f.lower(np.ones((3, 3))).ir("linalg")
    assert "routine.matmul" in f.lower(np.ones((200, 200))).ir("linalg")


def test_a_float_accumulator_is_a_plain_addition():
    def total(x, n):
        t = 0.0
        for i in range(n):
            t += x[i]
        return t

    assert rf.jit(total).lower(np.ones(9), 9).ir("linalg").count("arith.addf") == 1


def test_indices_that_are_proved_in_range_are_not_checked():
    def smooth(x):
        for i in range(1, len(x) - 1):
            x[i] = x[i - 1] + x[i + 1]

    assert "rf.check" not in rf.jit(smooth).lower(np.ones(9)).ir("rf")


def test_every_op_has_the_users_location():
    text = rf.jit(lambda x: x + 1).lower(np.ones(3)).ir("rf", locations=True)
    assert __file__ in text
    assert "loc(unknown)" not in text


def test_maximum_of_equal_zeros_is_numpys():
    def signs(a, b):
        return np.signbit(np.maximum(a, b)), np.signbit(np.minimum(a, b))

    check(signs, np.tile([0.0, -0.0], 20), np.tile([-0.0, 0.0], 20))


@pytest.mark.parametrize("shape", [(3, 40), (21, 33), (17, 256), (2, 300)])
def test_a_skewed_recurrence_gives_the_same_bits(shape):
    def sweep(u):
        n, m = u.shape
        for i in range(1, n - 1):
            for j in range(m - 3, 1, -1):
                u[i, j] = (u[i, j + 1] + u[i - 1, j - 2] + u[i + 1, j + 2] - u[i, j - 1]) / 3
        return u

    u = np.random.default_rng(0).normal(size=shape)
    assert np.array_equal(rf.jit(sweep, strict=True)(u.copy()), sweep(u.copy()))
