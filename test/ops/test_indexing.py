"""Subscripts, and the functions that read or write at arrays of indices."""

import itertools

import numpy as np
import pytest

import refluent as rf
from support import check


def block(*shape, dtype=float):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


LAYOUTS = {
    "C": lambda: block(3, 4, 5),
    "F": lambda: np.asfortranarray(block(3, 4, 5, dtype=np.int16)),
    "strided": lambda: block(6, 4, 10, dtype=np.complex64)[::2, ::-1, 1::2],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_basic_reads(layout):
    def read(t):
        elements = t[0, 1, 2], t[-1, -1, -1], t[1][2][3], t[np.uint8(1), np.array(2), 0]
        parts = t[1], t[:, 2], t[..., -2], t[None, 1, ..., None], t[()], t[0, 1, 2, ...]
        steps = t[::-1, 3:0:-2, 1::3], t[5:, 2:1], t[-100:100, 100:-100:-3], t[True:, :, :: 2**70]
        return elements, parts, steps, t[np.array(1)], t[0, 0, 0][None], t[0, 0, 0][()]

    check(read, LAYOUTS[layout]())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_index_arrays_are_placed_and_laid_out_as_in_numpy(layout):
    def read(t, i, j):
        adjacent = t[i], t[:, i], t[..., i], t[:, i, j], t[1, i], t[:, j, 0], t[j, i, i]
        apart = t[i, :, j], t[0, :, i], t[:, i, None, i], t[:, i, ..., i], t[None, i, 1:]
        listed = t[[2, -1]], t[[[0], [1]], [1, 2]], t[[]], t[range(2), [i[0], 1]], t[[], [9]]
        return adjacent, apart, listed

    arguments = LAYOUTS[layout](), np.array([2, -3, 1]), np.array([[0], [2]], np.uint8)
    check(read, *arguments)
    for ours, numpys in zip(rf.jit(read, strict=True)(*arguments), read(*arguments), strict=True):
        for a, b in zip(ours, numpys, strict=True):
            assert (a.flags.c_contiguous, a.flags.f_contiguous) == (
                b.flags.c_contiguous,
                b.flags.f_contiguous,
            )


def test_masks():
    def read(t, flag):
        rows = t[:, 0, 0] > 0
        plain = t[t % 7 == 0], t[rows], t[:, t[0] > 12], t[t < 0], t[[True, False, True], 1]
        return plain, t[rows, :, [0, 4]], t[flag], t[True, 0], t[0, False]

    check(read, block(3, 4, 5), np.True_)


def test_every_slice_with_run_time_parts():
    def cut(x, start, stop, step):
        return x[start:stop:step], x[start::step], x[:stop:step], x[start:stop], x[start:stop:-2]

    compiled, x = rf.jit(cut, strict=True), block(5)
    bounds = [-(2**63), -7, -5, -2, -1, 0, 1, 4, 5, 6, 2**63 - 1]
    for parts in itertools.product(bounds, bounds, [-(2**63), -3, -1, 1, 2, 2**63 - 1]):
        for ours, numpys in zip(compiled(x, *map(np.int64, parts)), cut(x, *parts), strict=True):
            np.testing.assert_array_equal(ours, numpys, str(parts))


def test_slices_in_loops():
    def eliminate(a, x):
        for k in range(len(a)):
            x[k] -= (a[k, :k] * x[:k]).sum()
            a[k + 1 :, k] += a[k, k + 1 :]
        for i in range(len(x) - 2):
            x[i : i + 3] += x[:3][::-1]
        for i in range(2):
            x[2 * i : 2 * (i + 1)] *= x[-2:]

    arguments = block(5, 5), block(5)
    check(eliminate, *arguments)
    assert "rf.check" not in rf.jit(eliminate, strict=True).lower(*arguments).ir("rf")


def test_indices_within_known_bounds_are_not_checked():
    def smooth(x):
        for i in range(1, len(x) - 1):
            x[i] = x[i - 1] + x[i + 1]

    ir = rf.jit(smooth, strict=True).lower(block(9)).ir("rf")
    assert "rf.select" not in ir and "rf.slice" not in ir and "rf.check" not in ir


@pytest.mark.parametrize("layout", LAYOUTS)
def test_writes(layout):
    def write(t, i):
        t[0, 1, -1], t[1, 0, 0] = 7, np.array(2.5)
        t[1, 1:3] = t[0, 0]
        t[2, ::-1, 0] = [1, t[0, 0, 1], 3, 4]
        t[0, 0, 1:] = t[0, 0, :-1]
        t[2, 3] = t[None, None, 1, 1]
        first = t.copy()
        t[i] = t[0] + 1
        t[i, :, i] = t[0, :3, :4] * 2
        t[:, i, [[0], [4]]] = [1, 2, 3]
        t[1, [0, 0]] += 1
        second = t.copy()
        t[t.real > 20] = 0
        t[:, t[0].real > 3] = i[0]
        t[t.real == 1] = t[t.real == 1] + 5
        t[t[:, 0, 0].real > 0, 1] = t[0, 2]
        return first, second

    check(write, LAYOUTS[layout](), np.array([2, -3, 1]))


def test_take_and_put():
    def move(m, i):
        taken = m.take(i), np.take(m, i, 1), m.T.take(5), m.take(1, 0), m.take([[0], [1]], -1)
        modes = m.take(i * 9, mode="wrap"), m.take(i * 9, 0, mode="clip"), m.take(-20, mode="wrap")
        along = np.take_along_axis(m, i[:, None], 1), m[np.ix_(i, [True, False, True, False])]
        a, b, c, d = m.copy(), m.copy().T, m.copy(), m.copy()
        np.put_along_axis(a, i[:, None], -1, 1)
        b.put(i * 3, [8, 9])
        np.putmask(c, m > 4, [1, 2, 3, 4, 5])
        np.fill_diagonal(d, i)
        np.fill_diagonal(m[1:], 0.5)
        return taken, modes, along, a, b, c, d, m[:0].take(9, 1), m[: i[0]].take(i, 1)

    check(move, block(3, 4), np.array([2, -3, 1]))


@rf.jit(strict=True)
def access_in_one_way(x, n, which):
    if which == 0:
        return x[n]
    if which == 1:
        x[np.array([0, n])] = -1
    elif which == 2:
        x[:n] = x[1:]
    elif which == 3:
        x[x < n] = x[:3]
    elif which == 4:
        return x[::n].sum()
    elif which == 5:
        return x[x[:n] > 0].sum()
    return x[0]


@pytest.mark.parametrize("n", [-5, -4, 0, 3, 4])
def test_run_time_errors(n):
    for which in range(6):
        check(access_in_one_way, block(4), np.int64(n), np.int64(which))


@pytest.mark.parametrize(
    "access",
    [
        lambda m: m[2],
        lambda m: m[0, 0, 0],
        lambda m: m[..., ...],
        lambda m: m[1.0],
        lambda m: m[m],
        lambda m: m[0.5:],
        lambda m: m[[0, 1], [0, 1, 2]],
        lambda m: m[:, [3]],
        lambda m: m[m[0] > 0],
        lambda m: m[0, 0][0],
        lambda m: m.take(6),
    ],
)
def test_errors(access):
    check(access, block(2, 3))
