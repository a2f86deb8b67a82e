"""Finds the right answers for a program with derivatives, by finite differences.

Its inputs are arbitrary real numbers, so a tie between two values is either one that holds all
around the point, where it does no harm, or as unlikely as a kink within a step. A central and a
one-sided difference disagree wherever there is a kink, a jump or a change of path.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from generated.layers import Layer, Stencil

# By the order of the derivative.
_STEPS = {1: (1e-5, 1e-6), 2: (2e-4, 4e-5)}
_TOLERANCES = {1: 1e-6, 2: 1e-4}
NARROW_TOLERANCE = 1e-3


def order_of(layers: Sequence[Layer]) -> int:
    return sum(layer.is_derivative for layer in layers)


def tolerance_for(source: str, layers: Sequence[Layer]) -> float:
    return NARROW_TOLERANCE if "float32" in source else _TOLERANCES[order_of(layers)]


def is_close(got: Any, want: Any, tolerance: float) -> bool:
    """Each is a sequence of arrays, or the class of an exception."""
    if isinstance(got, type) or isinstance(want, type):
        return got is want
    if list(map(np.shape, got)) != list(map(np.shape, want)):
        return False
    # A small sum of large terms has their rounding errors.
    floor = tolerance * (1 + max(np.max(np.abs(x), initial=0) for x in want) / 100)
    return all(np.allclose(g, w, tolerance, floor) for g, w in zip(got, want, strict=True))


def settle(
    observe: Callable[[Stencil], dict[str, Any]], order: int, tolerance: float
) -> dict[str, Any] | None:
    """What a call gives with a central difference, if a one-sided one bears out its result."""
    for step in _STEPS[order]:
        central = observe({step: 0.5 / step, -step: -0.5 / step})
        one_sided = observe({0: -1.5 / step, step: 2 / step, 2 * step: -0.5 / step})
        if is_close(one_sided["result"], central["result"], tolerance / 4):
            return central
    return None
