"""Decide whether a result is right, using only NumPy and the workload's plain function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from spec import Array, Workload

DIRECTIONS = 2
STEP = 1e-6
# Of a larger batch than this, Python runs only an even sample of the lanes.
MOST_LANES = 40_000


class WrongResult(Exception):
    pass


def leaves(result: Any) -> list[Any]:
    if isinstance(result, (tuple, list)):
        return [leaf for item in result for leaf in leaves(item)]
    return [result]


class Oracle:
    """Values come from running the function; gradients from its float64 central differences."""

    def __init__(self, workload: Workload, inputs: Sequence[Array]) -> None:
        self.workload, self.inputs = workload, inputs
        self.arguments_after = [a.copy() for a in inputs]
        count = len(inputs[0]) if workload.vmapped else 0
        self.lanes = slice(None, None, count // MOST_LANES * 8 + 1)
        is_only_slopes = workload.argnums and not workload.with_value and not workload.vmapped
        self.values = [] if is_only_slopes else self._values()
        rng = np.random.default_rng(1)
        self.slopes = {
            position: [self._slope(position, rng) for _ in range(DIRECTIONS)]
            for position in workload.argnums
            if not workload.vmapped
        }

    def check_results(self, results: Sequence[Array]) -> None:
        count = len(self.values) + len(self.slopes)
        if len(results) != count:
            raise WrongResult(f"{len(results)} results, expected {count}")
        for index, expected in enumerate(self.values):
            actual = results[index][self.lanes] if self.workload.vmapped else results[index]
            self._check_value(f"result {index}", actual, expected)
        for position, gradient in zip(self.slopes, results[len(self.values) :], strict=True):
            self._check_gradient(position, gradient)

    def check_arguments(self, arguments: Sequence[Array]) -> None:
        for index, expected in enumerate(self.arguments_after):
            self._check_value(f"argument {index} after the call", arguments[index], expected)

    def _values(self) -> list[Array]:
        function = self.workload.function
        if not self.workload.vmapped:
            return [np.asarray(leaf) for leaf in leaves(function(*self.arguments_after))]
        run = self._lane_slopes if self.workload.argnums else function
        sample = zip(*(a[self.lanes] for a in self.arguments_after), strict=True)
        lanes = [leaves(run(*lane)) for lane in sample]
        return [np.array(column) for column in zip(*lanes, strict=True)]

    def _lane_slopes(self, *scalars: float) -> list[float]:
        def value_at(position: int, offset: float) -> float:
            moved = (x + offset * (i == position) for i, x in enumerate(scalars))
            return float(self.workload.function(*moved))

        return [
            (value_at(p, STEP) - value_at(p, -STEP)) / (2 * STEP) for p in self.workload.argnums
        ]

    def _slope(self, position: int, rng: np.random.Generator) -> tuple[Array, float]:
        """A random direction, and the function's derivative along it."""
        direction = rng.standard_normal(self.inputs[position].shape)
        step = STEP * _typical_size(self.inputs[position])

        def value_at(offset: float) -> float:
            moved = [a.astype(np.float64 if a.dtype.kind == "f" else a.dtype) for a in self.inputs]
            moved[position] += offset * direction
            return float(self.workload.function(*moved))

        return direction, (value_at(step) - value_at(-step)) / (2 * step)

    def _check_value(self, what: str, actual: Array, expected: Array) -> None:
        _check_type(what, actual, expected)
        if np.array_equal(actual, expected):
            return
        tolerance = self.workload.tolerance if expected.dtype.kind == "f" else 0
        close = np.isclose(actual, expected, tolerance, tolerance * _typical_size(expected))
        if not close.all():
            raise WrongResult(f"{what} differs in {np.sum(~close)} of {close.size} places")

    def _check_gradient(self, position: int, gradient: Array) -> None:
        what = f"gradient by argument {position}"
        _check_type(what, gradient, self.inputs[position])
        # The slopes measure the true gradient's norm, so a huge wrong one cannot excuse itself.
        slopes = self.slopes[position]
        allowed = self.workload.tolerance * max(abs(slope) for _, slope in slopes)
        for direction, expected in slopes:
            actual = float(np.sum(gradient * direction))
            if not abs(actual - expected) <= allowed:
                raise WrongResult(f"{what} gives slope {actual:.9g}, expected {expected:.9g}")


def _typical_size(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)]).mean())


def _check_type(what: str, actual: Array, expected: Array) -> None:
    # Numba returns every scalar as a Python number, so only arrays have a dtype to compare.
    if actual.shape != expected.shape or (expected.ndim and actual.dtype != expected.dtype):
        raise WrongResult(
            f"{what} is {actual.dtype}{list(actual.shape)}, "
            f"expected {expected.dtype}{list(expected.shape)}"
        )
