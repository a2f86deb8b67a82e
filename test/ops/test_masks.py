"""Listing, reading and writing where a mask is true."""

import numpy as np
import pytest

import refluent as rf
from support import check

NOISE = np.random.default_rng(0).random((3, 5, 70))
# Runs of each kind and mixtures take different paths, as do the ends of a row.
MASKS = [NOISE < 0, NOISE < 0.02, NOISE < 0.5, np.sort(NOISE) < 0.6, NOISE < 0.99, NOISE < 1]
LAYOUTS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[::-1, 1:, 3:],
    "strided": lambda x: x[1, 2, ::-2],
    "empty": lambda x: x[:, :0],
}


@pytest.mark.parametrize("arrange", LAYOUTS.values(), ids=LAYOUTS)
def test_whole_masks(arrange):
    @rf.jit(strict=True)
    def use(x, mask):
        x[mask] = x[mask][::-1] * 2
        return np.nonzero(mask), np.flatnonzero(mask), np.argwhere(mask), x[~mask]

    for mask in MASKS:
        check(use, arrange(NOISE), arrange(mask))


def test_masks_over_some_axes():
    @rf.jit(strict=True)
    def use(x, mask):
        x[:, mask[0]] += x[0, mask[0]]
        x[mask[..., 0]] *= np.arange(70)
        return x[:, mask[1]], x[mask[..., 1], 2:], x[1, mask[2]], x[None, ..., mask[0], None]

    for mask in MASKS:
        check(use, NOISE, mask)


def test_a_repeated_mask():
    check(lambda row: np.nonzero(np.broadcast_to(row, (4, 70))), MASKS[2][0, 0])
    check(lambda flag: np.nonzero(np.full((2, 40), flag)), np.True_)
