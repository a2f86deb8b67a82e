"""The stream of bits: Threefry-2x32 with 20 rounds, of a counter under a key."""

from __future__ import annotations

import operator
import os
from typing import Any

import numpy as np

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = np.uint32(0x1BD11BDA)
_ROUND_GROUPS = (1, 2, 3, 4, 5)


class Generator:
    """`state` is a uint64 array of the key and the counter. Each number drawn takes one count.

    With no seed, the key comes from the operating system.
    """

    def __init__(self, seed: int | None = None) -> None:
        self.state = np.zeros(2, np.uint64)
        self.seed(int.from_bytes(os.urandom(8)) if seed is None else seed)

    def seed(self, seed: int) -> None:
        """Starts the stream of this seed, which is any integer that fits in 64 bits."""
        number = operator.index(seed)
        self.state[0] = np.uint64(number) if number >= 0 else np.int64(number).astype(np.uint64)
        self.state[1] = 0

    def state_dict(self) -> dict[str, Any]:
        return {"state": self.state.copy()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        given = np.asarray(state["state"]) if list(state) == ["state"] else None
        if given is None or given.shape != (2,) or given.dtype != np.uint64:
            raise ValueError("this is not the state of a generator")
        self.state[...] = given


default_generator = Generator()


def seed(seed: int) -> None:
    """Seeds the generator that initialisers, dropout and calls without a `generator` use."""
    default_generator.seed(seed)


def state_of(generator: Generator | None) -> Any:
    return (default_generator if generator is None else generator).state


def _halves(word: Any) -> tuple[Any, Any]:
    return word.astype(np.uint32), (word >> 32).astype(np.uint32)


def threefry(key: Any, counters: Any) -> tuple[Any, Any]:
    """Two uint32 words for each uint64 counter."""
    low, high = _halves(key)
    keys = low, high, low ^ high ^ _KEY_PARITY
    x, y = _halves(counters)
    x, y = x + low, y + high
    for group in _ROUND_GROUPS:
        for distance in _ROTATIONS[(group - 1) % 2]:
            x = x + y
            y = ((y << distance) | (y >> (32 - distance))) ^ x
        x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group)
    return x, y


def draw(state: Any, count: int) -> tuple[Any, Any]:
    """The next `count` pairs of words."""
    key, first = state[0], state[1]
    state[1] = first + np.uint64(count)
    return threefry(key, np.arange(count).astype(np.uint64) + first)
