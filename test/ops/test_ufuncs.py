"""Ufuncs and the other elementwise functions, against NumPy."""

import numpy as np
import pytest

from support import check

FLOATS = [0.0, -0.0, 0.5, 1.0, -1.0, 2.0, -2.5, 0.1, np.inf, -np.inf, np.nan]
INTS = [0, 1, 2, 7, 12, 70, -1, -7, -128]


def named(names):
    return [getattr(np, name) for name in names.split()]


def check_each(ufuncs, *operands):
    def apply(*values):
        return [ufunc(*values) for ufunc in ufuncs]

    check(apply, *operands)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_functions_of_floats(dtype):
    x = np.array(FLOATS, dtype)
    unary = named("""
        negative absolute sign signbit square reciprocal floor ceil trunc rint isnan isinf isfinite
        logical_not sqrt exp log arcsin tanh degrees spacing modf frexp sinc nan_to_num angle
    """)
    binary = named("""
        add divide floor_divide remainder fmod power logaddexp logaddexp2 copysign nextafter
        heaviside hypot arctan2 less not_equal logical_xor isclose
    """)
    check_each(unary, x)
    check_each(binary, x[:, None], x)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_functions_of_integers(dtype):
    ufuncs = named("""
        subtract multiply divide floor_divide remainder fmod left_shift right_shift bitwise_xor
        maximum fmin greater_equal gcd lcm
    """)

    def apply(a, b):
        alone = -b, ~b, abs(b), np.sign(b), np.bitwise_count(b), np.floor(b), b // 4, b % 4, b**3
        return [ufunc(a, b) for ufunc in ufuncs], alone, a ** (b & 7), np.ldexp(0.75, b % 100 > 3)

    x = np.array(INTS).astype(dtype)
    check(apply, x[:, None], x)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_functions_of_complex_numbers(dtype):
    z = np.array([0.5 + 2j, -1.5 - 0.25j, 3 - 1j, -0.75 + 0.5j], dtype)
    unary = "absolute sign reciprocal sqrt exp log sin cos tanh arcsin arccosh arctan angle round"
    check_each(named(unary), z)
    check_each(named("multiply divide power maximum less equal"), z, z[::-1] + 1)


def test_complex_special_values():
    parts = [0.0, -0.0, -2.0, np.inf, np.nan]
    z = np.array([complex(x, y) for x in parts for y in parts])
    check_each(named("absolute sqrt log exp reciprocal isnan isinf isfinite logical_not"), z)


def test_parts_of_a_complex_array_are_views():
    def update(z, x):
        z.real[0] = 5.0
        np.imag(z)[1:] *= 2
        return z.conj(), z[0].imag, x.real is x, x.conj() is x, x.imag

    check(update, np.array([1 + 2j, 3 - 4j]), np.ones(2))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int32, np.float32])
def test_python_numbers_are_weak(dtype):
    def mix(x, n, t):
        return x + n, x * t, x + True, x * 1j, x + np.int16(n), x[0] * t, np.add(n, t), x**2

    check(mix, np.array([0, 1, 3], dtype), 5, 0.1)


@pytest.mark.parametrize("n", [255, 256, -1])
def test_python_ints_must_fit_except_in_comparisons(n):
    x = np.array([0, 255], np.uint8)
    check(lambda x, n: x + n, x, n)
    check(lambda x, n: (x < n, n == x, x > -(2**70), x.clip(-5, n + 1)), x, n)


def test_signed_and_unsigned_compare_exactly():
    signed, unsigned = np.array([-1, 2**63 - 1, 5]), np.array([2**64 - 1, 2**63, 5], np.uint64)
    check(lambda a, b: (a < b, a == b, b <= a, b > -1, a < 2**63), signed, unsigned)


def test_powers():
    def powers(x, half):
        return x**0, x**1, x**2, x**3, x**-1, x**0.5, x**half, x[9] ** 0.5, 2**x

    check(powers, np.array(FLOATS), 0.5)
    check(lambda x: 2**x, np.array([1, -1]))


def test_outputs():
    def update(x, y, out):
        x[1:] += x[:-1]
        y //= 2
        returned = np.multiply(x, y, out=out, where=y > 0)
        return returned is out, np.add(y, y, dtype=np.float32), np.divmod(y, 2, out=(None, y))[0]

    check(update, np.arange(4.0), np.arange(4), np.zeros((2, 4), np.float32))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.add(x, 0.5, out=x),
        lambda x: np.add(x, x[:, None], out=x),
        lambda x: (x > 0) - (x > 1),
        lambda x: np.sqrt(x) & 1,
        lambda x: x + None,
        lambda x: np.where(x, x.astype(np.uint8), 300),
    ],
)
def test_errors(function):
    check(function, np.arange(3))


def test_choosing_clipping_and_rounding():
    def apply(x, n):
        chosen = np.where(x > 1, x, n), np.where(n, 1, 2.5), np.select([x > 2, x > 0], [x, -x], 9)
        limited = np.clip(x, -1, n), x.clip(max=1), np.clip(n, 0, 1)
        rounded = np.round(x, 1), x.round(-1), np.round(x.astype(int), -1), round(x[0, 0], 1)
        same = np.allclose(x, x + 1e-9), np.array_equal(x[:n], x[:2]), np.array_equal(x[:n], x)
        return chosen, limited, rounded, same

    check(apply, np.asfortranarray([[1.25, -15.5], [0.35, 25.0], [2.5, 7.0]]), 2)


def test_outer_and_at():
    def update(x, counts, places):
        np.add.at(x, places, 1.5)
        np.subtract.at(counts, places, places)
        np.maximum.at(x, places, places)
        np.divide.at(x, places, 2)
        np.negative.at(counts, places)
        return np.subtract.outer(x, places)

    check(update, np.arange(4.0), np.zeros(4, np.int16), np.array([0, 3, 0, -1, 2]))
