"""Reshaping, joining, splitting, repeating and padding."""

import numpy as np
import pytest

import refluent as rf
from support import check

BLOCK = np.arange(24.0).reshape(2, 3, 4)
LAYOUTS = pytest.mark.parametrize(
    "t",
    [BLOCK, np.asfortranarray(BLOCK), np.arange(48, dtype=np.int8).reshape(2, 3, 8)[::-1, :, ::2]],
    ids=["C", "F", "strided"],
)


@LAYOUTS
def test_reshapes_are_views_where_numpy_makes_views(t):
    def regroup(t):
        shapes = t.reshape(6, 4), t.reshape((2, -1)), np.reshape(t, -1), t.reshape(4, 6, order="F")
        lines = t.ravel(), t.ravel("F"), t.ravel("K"), t.flatten(), t[0, :, 0].ravel()
        units = (
            t[:1, :, None].squeeze(),
            t.squeeze(),
            np.expand_dims(t, (0, -1)),
            t[:0].reshape(3, 0),
        )
        scalars = t[0, 0, 0].reshape(1), t[0, 0, 0].squeeze(), np.atleast_2d(t[0, 0, 0], t[0, 0])
        return shapes, lines, units, scalars, np.atleast_3d(t[0]), np.atleast_1d(t)

    check(regroup, t)


@LAYOUTS
def test_axes(t):
    def turn(t):
        moved = (
            t.transpose(1, 0, 2),
            np.transpose(t),
            t.swapaxes(0, -1),
            np.moveaxis(t, (0, 1), (2, 0)),
        )
        flipped = np.flip(t), np.flip(t, 1), np.fliplr(t), np.flipud(t)
        turned = [np.rot90(t, k, (1, 2)) for k in (0, 1, 2, -1)]
        wide = np.broadcast_to(t[0, 0], (2, 4)), np.broadcast_arrays(t, t[0, :, :1])[1] + 0
        return moved, flipped, turned, wide

    check(turn, t)


@LAYOUTS
def test_joins_and_splits(t):
    def join(t):
        m, v = t[0], t[0, 0]
        joined = np.concatenate([t, t[:, :1]], 1), np.concatenate((m, v), None), np.concatenate(t)
        stacked = (
            np.stack([m, m + 1], -1),
            np.stack([v[0], 2]),
            np.hstack([v, 1]),
            np.vstack([m, v]),
        )
        others = np.dstack([m, m]), np.column_stack([m, m[:, 0]]), np.append(m, [1, 2])
        parts = np.split(t, 2, 2), np.array_split(v, 3), np.split(v, [1, 9]), np.hsplit(m, 2)
        return joined, stacked, others, parts, np.unstack(m, axis=1), np.unstack(v)

    check(join, t)


def test_insert_and_delete():
    def edit(m, i):
        inserted = np.insert(m, 1, 9), np.insert(m, i, [7, 8, 9], 1), np.insert(m[0], -1, [1, 2])
        deleted = np.delete(m, i, 0), np.delete(m, [0, 2], 1), np.delete(m, slice(1, None, 2))
        return inserted, deleted, np.delete(m[0], m[0] > 1), np.delete(m[0], [i, 0])

    check(edit, BLOCK[0], np.int64(-2))


@LAYOUTS
def test_repeats(t):
    def repeat(t, n):
        rolled = np.roll(t, 1), np.roll(t, -5, 2), np.roll(t, (1, n), (0, 1)), np.roll(t, 0, 0)
        tiled = np.tile(t, 2), np.tile(t[0, 0], (2, 1, 2)), np.tile(t[0], n), np.tile(t, 1)
        return rolled, tiled, t.repeat(2), np.repeat(t, n, 1), np.repeat(t, [2, 0], 0)

    check(repeat, t, np.int64(2))


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
def test_pad(mode):
    def pad(m, n):
        narrow = np.pad(m, 1, mode), np.pad(m.T, ((0, 2), (2, 0)), mode)
        return narrow, np.pad(m[0], (9, 14), mode), np.pad(m[0, :1], 3, mode), np.pad(m[0], n, mode)

    check(pad, BLOCK[1], np.int64(5))


def test_pad_with_values():
    check(lambda m: np.pad(m, (1, 2), constant_values=((m[0, 1], 2), (3, 4.5))), BLOCK[1])


@rf.jit(strict=True)
def regroup_first_rows(m, n):
    part = m[:n]
    shapes = part.reshape(-1, 2), part.ravel(), part.T.flatten(), np.expand_dims(part, 1)
    joined = np.concatenate([m[n:], part]), np.stack([part, part]), np.append(part, 1)
    moved = np.roll(part, 1, 0), np.tile(part, 2), np.flip(part), np.array_split(part, 2)
    return shapes, joined, moved, np.pad(part, 1)


@pytest.mark.parametrize("n", [0, 1, 2, 3])
def test_run_time_shapes(n):
    check(regroup_first_rows, BLOCK[0], np.int64(n))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.reshape(5, -1),
        lambda t: t.reshape(-1, -1),
        lambda t: t.reshape(int(t[0, 1, 1]), 5),
        lambda t: t.transpose(0, 0, 1),
        lambda t: t.swapaxes(0, 3),
        lambda t: t.squeeze(0),
        lambda t: np.broadcast_to(t, (3, 3, 4)),
        lambda t: np.concatenate([t, t[:, :1]]),
        lambda t: np.stack([t, t[0]]),
        lambda t: np.split(t, 3),
        lambda t: np.repeat(t, -1),
        lambda t: np.pad(t[:0], 1, "edge"),
    ],
)
def test_errors(change):
    check(change, BLOCK)
