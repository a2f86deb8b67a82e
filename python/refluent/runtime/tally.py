"""Lets a tool count compilations and fallbacks, whatever becomes of the warnings."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Tally:
    compiled: int = 0
    # How many calls ran as Python, for each reason.
    fallbacks: dict[str, int] = field(default_factory=dict)


_open: list[Tally] = []


@contextlib.contextmanager
def counting() -> Iterator[Tally]:
    """Counts what happens in any thread during the block."""
    _open.append(tally := Tally())
    try:
        yield tally
    finally:
        _open.remove(tally)


def note_compilation() -> None:
    for tally in _open:
        tally.compiled += 1


def note_fallback(reason: str) -> None:
    for tally in _open:
        tally.fallbacks[reason] = tally.fallbacks.get(reason, 0) + 1
