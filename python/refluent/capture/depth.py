"""Python's recursion limit, which capture raises for itself and compiled recursion obeys."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Capture recurses about this many Python frames deep for the most deeply nested program it takes.
_CAPTURE_FRAMES = 20_000

# The limits that captures in progress will put back, outermost first.
_saved: list[int] = []


@contextmanager
def raised_limit() -> Iterator[None]:
    """The caller must hold the lock for compiling."""
    _saved.append(sys.getrecursionlimit())
    sys.setrecursionlimit(_saved[-1] + _CAPTURE_FRAMES)
    try:
        yield
    finally:
        sys.setrecursionlimit(_saved[-1])
        _saved.pop()


def users_limit(_: object = None) -> int:
    """The limit as the program set it, even while some thread is capturing."""
    return next(iter(_saved), None) or sys.getrecursionlimit()
