"""Filled arrays, ranges, grids, diagonals and triangles."""

import numpy as np
import pytest

import refluent as rf
from support import check

MATRIX = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_filled_arrays():
    def create(m):
        plain = np.zeros(3), np.ones((2, 0), int), np.zeros((), bool), np.ones([2, 3], "F", "F")
        full = np.full(2, 7), np.full((2, 4), m[0]), np.full(2, m[1, 1]), np.full(2, 2.7, np.int8)
        like = np.zeros_like(m.T), np.ones_like(m, int, shape=5), np.full_like(m, 0.1)
        empty = np.empty_like(m.T)
        empty[...] = 1
        return plain, full, like, empty, np.zeros_like(m[0, 0]), np.empty((2, 3)).shape

    check(create, MATRIX)


@rf.jit(strict=True)
def create_with_size(n):
    filled = np.zeros(n), np.full((n, 2, n), n), np.eye(n, k=1), np.tri(n, 3)
    spaced = np.arange(n), np.arange(9, n, -2), np.arange(0, n, 0.3), np.linspace(1, n, n)
    return filled, spaced, np.diag(np.arange(n))


@pytest.mark.parametrize("n", [0, 1, 4, -1, 2**62])
def test_run_time_sizes(n):
    check(create_with_size, np.int64(n))


def test_ranges():
    def create(x):
        whole = np.arange(5), np.arange(7, -3, -3), np.arange(3, 1), np.arange(2, 9, dtype="u1")
        real = np.arange(0.1, 1, 0.1), np.arange(x, 3), np.arange(0, 1, x), np.arange(4, dtype="f")
        odd = np.arange(0, 5, 0.5, dtype=int), np.arange(0, 1, np.inf), np.arange(np.uint64(3))
        lines = (
            np.linspace(0, 1, 7),
            np.linspace(x, 2, 4, False, True),
            np.linspace(-3, 3, 5, dtype=int),
        )
        short = np.linspace(1, 2, 1), np.linspace(1, 2, 0), np.linspace(0, 5e-324, 4)
        wide = np.linspace([0, x], 1, 3, axis=1), np.logspace(0, x, 3), np.linspace(0, 1j, 3)
        return whole, real, odd, lines, short, wide

    check(create, np.float32(0.3))


def test_grids():
    def create(x, y):
        meshes = (
            np.meshgrid(x, y),
            np.meshgrid(x, y, x, indexing="ij"),
            np.meshgrid(x, y, sparse=True),
        )
        return meshes, np.indices((2, 3)), np.indices((2, 3), np.int8, sparse=True)

    check(create, MATRIX[0], np.arange(2))


def test_arrays_of_indices():
    def create(m, n):
        places = np.unravel_index(m.argmax(), m.shape), np.unravel_index([[5, n]], (2, n, 3))
        flat = np.ravel_multi_index((1, n), (3, 4)), np.ravel_multi_index(([0, 2], 1), m.shape)
        return places, flat, np.diag_indices(n), np.triu_indices(3, 1), np.tril_indices(n, -1, 4)

    check(create, MATRIX, np.int64(3))


def test_diagonals_and_triangles():
    def create(m, k):
        patterns = np.eye(3), np.eye(2, 4, k, int), np.identity(2, bool), np.tri(3, k=-1)
        triangles = np.tril(m), np.triu(m.T, k), np.tril(m[0]), np.triu(m.reshape(2, 2, 3), -1)
        built = np.diag(m[0]), np.diag(m[0], 2), np.diag(m[:, 0], -1)
        seen = np.diag(m), m.diagonal(k), m.diagonal(-2), m.diagonal(9)
        return patterns, triangles, built, seen, m.reshape(2, 3, 2).diagonal(0, 2, 0)

    check(create, MATRIX, np.int64(1))


@pytest.mark.parametrize(
    "create",
    [
        lambda m: np.zeros((2, -1)),
        lambda m: np.zeros(2.0),
        lambda m: np.ones((2**40, 2**40)),
        lambda m: np.full(2, 300, np.int8),
        lambda m: np.full(3, m[0]),
        lambda m: np.arange(0, 1, 0),
        lambda m: np.arange(m[0, 0] * np.nan),
        lambda m: np.linspace(0, 1, -1),
        lambda m: m.diagonal().fill(0),
    ],
)
def test_errors(create):
    check(create, MATRIX)
