"""Programs that are large enough for each kind of grid kernel, and the launches they take."""

from typing import Any, NamedTuple

import numpy as np

RNG = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


def integers(high, *shape, dtype=np.int64):
    return RNG.integers(0, high, shape).astype(dtype)


def with_nans(x):
    x.flat[RNG.integers(0, x.size, 3)] = np.nan
    return x


class Program(NamedTuple):
    function: Any
    args: tuple
    launches: int


PROGRAMS = {}


def program(*args, launches=1):
    def register(function):
        PROGRAMS[function.__name__] = Program(function, args, launches)
        return function

    return register


@program(normal(20003), normal(20003))
def elementwise_with_a_tail(x, y):
    return np.tanh(x) * y + np.sqrt(np.abs(y))


@program(normal(17000, dtype=np.float64) ** 2 + 1.5)
def library_math(x):
    inverses = np.arccosh(x) + np.arcsinh(x) + np.arctanh(1 / x) + np.arctan2(x, 2.0)
    return inverses + np.fmod(x, 1.5) + x**0.3 + np.trunc(x) + np.cbrt(x) + np.hypot(x, 3.0)


@program(normal(150, 132), normal(132), normal(150, 1))
def broadcasts(x, row, column):
    return x * row + column


@program(normal(20010))
def unaligned_and_reversed_views(x):
    return x[1:20001] - x[3:20003] + x[::-1][:20000]


@program(normal(150, 130), launches=2)
def transposed(x):
    return x.T * np.arange(150, dtype=np.float32)


@program(normal(20000, dtype=np.float16), integers(100, 20000, dtype=np.int8))
def halves_bytes_and_booleans(x, n):
    return x * x + 1, n * 3, (x > 0) & (n < 50)


@program(normal(20000) + 1j * normal(20000))
def complex_numbers(z):
    return z * z.conj() + z


@program(normal(70001, dtype=np.float64), launches=3)
def full_reductions(x):
    return np.sqrt((x * x).sum()) / x.max()


@program(with_nans(normal(40, 700)))
def row_maxima_with_nans(x):
    return x.max(axis=1)


@program(integers(1000, 3, 40000), launches=2)
def few_long_rows(x):
    return x.sum(axis=1)


@program(normal(6000, 5))
def many_short_rows(x):
    return x / np.abs(x).sum(axis=1, keepdims=True)


@program(normal(600, 70, dtype=np.float64), launches=2)
def column_sums(x):
    return x.sum(axis=0)


@program(integers(2, 20, 40, 36, dtype=np.bool_), launches=2)
def middle_axis_of_booleans(x):
    return x.all(axis=1)


@program(normal(130, 256))
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


@program(normal(4, 8, 1030), normal(1030), normal(1030))
def layer_norm(x, gain, bias):
    centred = x - x.mean(axis=-1, keepdims=True)
    variance = (centred * centred).mean(axis=-1, keepdims=True)
    return centred / np.sqrt(variance + 1e-5) * gain + bias


@program(normal(150, 150), launches=2)
def rows_that_read_other_rows(x):
    total = x.sum(axis=1)
    return x - total


@program(integers(100, 20000), launches=5)
def long_scan(x):
    return x.cumsum()


@program(normal(30, 40, dtype=np.float64))
def scan_down_columns(x):
    return x.cumsum(axis=0)


@program(normal(300, 70), integers(300, 300), launches=2)
def gather_rows(table, rows):
    return table[rows]


@program(np.zeros(50), integers(50, 2000), normal(2000, dtype=np.float64), launches=2)
def scatter_sums(totals, places, values):
    np.add.at(totals, places, values)


@program(np.zeros(50, np.float32), integers(50, 2000), normal(2000), launches=2)
def scatter_maxima(best, places, values):
    np.maximum.at(best, places, values)


@program(np.zeros(50, np.int8), integers(50, 900), integers(9, 900, dtype=np.int8), launches=2)
def scatter_bytes(totals, places, values):
    np.add.at(totals, places, values)


@program(np.zeros((50, 3)), integers(50, 700), normal(700, 3, dtype=np.float64), launches=4)
def last_write_wins(table, places, rows):
    table[places] = rows


@program(with_nans(normal(3, 700)), launches=6)
def sort_with_nans(x):
    return np.sort(x)


@program(integers(9, 300, dtype=np.uint8) * 30, launches=5)
def stable_argsort(x):
    return np.argsort(x, kind="stable")


@program(normal(40, 30), launches=7)
def masked_elements(x):
    return x[x > 0]


@program(normal(2, 70, 33), normal(2, 33, 67))
def stack_of_products(a, b):
    return a @ b


@program(normal(40, 35) + 1j * normal(40, 35), normal(37, 70) - 1j * normal(37, 70))
def strided_complex_product(a, b):
    return a @ b[:, ::2].T
