"""Making arrays of other values, casts, and the attributes of arrays."""

import numpy as np
import pytest

import refluent as rf
from support import check

MATRIX = np.arange(6.0).reshape(2, 3)


def test_nested_sequences():
    def build(m, i, f):
        numbers = np.array([f, 1]), np.array([[i, 2], [True, 4]]), np.array((m[0, 0], 1j), "F")
        rows = np.array([m[0], [f, i, 3], range(3)]), np.array([m, m], np.int8), np.array([m.T])
        constants = np.array([]), np.array([[1, 2.5]]), np.array(range(3, 900, 7)), np.array(2**63)
        return numbers, rows, constants, np.array(f), np.array(i, ndmin=2), np.array([m[0, :i]] * 2)

    check(build, MATRIX.astype(np.float32), np.int16(2), 0.1)


@pytest.mark.parametrize("m", [MATRIX, MATRIX.T, MATRIX[:, ::2]], ids=["C", "F", "strided"])
def test_copies_are_made_only_where_numpy_makes_them(m):
    def convert(m):
        maybe = np.asarray(m), np.ascontiguousarray(m), np.asfortranarray(m), np.float64(m)
        always = np.array(m), np.copy(m), m.copy(), m.copy("F"), m.astype(float), m.astype("i1")
        return maybe, always, m.astype(float, copy=False), np.asarray(m, np.float32), m.view()

    check(convert, m)


def test_attributes_and_items():
    def describe(m, n):
        part, x = m[:, :n], m[1, 1]
        sizes = m.shape, m.ndim, m.size, m.itemsize, m.nbytes, part.shape, part.size, np.size(m, 1)
        scalar = x.shape, x.ndim, x.size, x.T, x.copy(), x.astype(np.int8), x.view(np.int64)
        kinds = np.isscalar(x), np.isscalar(m), np.result_type(m, 1j) == np.complex128, np.ndim(2)
        items = x.item(), m.item(4), m.item(-n), m.item(1, n), m[:1, :1].item(), part.item(3)
        return sizes, scalar, kinds, items, m.tolist(), m.T, m.mT, m.view(np.uint64)

    check(describe, MATRIX, np.int64(2))


@rf.jit(strict=True)
def store_in_one_way(signed, unsigned, number, which):
    if which == 0:
        signed[0] = number
    elif which == 1:
        signed[:] = number
    elif which == 2:
        unsigned[0] = number
    elif which == 3:
        signed[[0]] = number
    else:
        return np.int8(number), np.float32(number), np.bool_(number)
    return None


@pytest.mark.parametrize(
    "number",
    [
        300,
        -1,
        127.9,
        -128.9,
        -0.5,
        float("nan"),
        np.int64(300),
        np.float64(-3.5),
        np.float64("inf"),
    ],
    ids=repr,
)
def test_numbers_that_may_not_fit(number):
    for which in range(5):
        check(
            store_in_one_way, np.zeros(2, np.int8), np.zeros(2, np.uint8), number, np.int64(which)
        )


def test_whole_array_writes():
    def write(a, b, c):
        a.fill(2.5)
        np.copyto(b, c[0])
        np.copyto(c, 7, where=b > 1)

    check(write, MATRIX.astype(int), MATRIX.astype(np.float32), MATRIX.copy())


@pytest.mark.parametrize(
    "convert",
    [
        lambda m: np.array([m[0], m[:, 0]]),
        lambda m: np.array([m[0], 1.0]),
        lambda m: np.array([300], np.int8),
        lambda m: np.array(m, np.int8, copy=False),
        lambda m: m.astype(int, casting="safe"),
        lambda m: np.copyto(m.astype(int), m),
        lambda m: m.item(),
        lambda m: m[0].mT,
    ],
)
def test_errors(convert):
    check(convert, MATRIX)
