"""Checks many functions' derivatives in each compilation, against differences of the plain ones."""

import itertools
import warnings
from typing import NamedTuple

import numpy as np

import refluent as rf

# The tolerance for each precision.
TOLERANCES = {np.float64: 2e-6, np.float32: 2e-3, np.float16: 5e-2}
STEP = 1e-4
CASES_PER_COMPILATION = 6


class Case(NamedTuple):
    name: str
    # Gives a number or an array, or a tuple of them.
    function: object
    arguments: tuple


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple) else (result,)


def weighed(result, weights):
    """Not linear, so that even a linear function has a second derivative to get wrong."""
    total = 0.0
    for part, weight in zip(as_tuple(result), weights, strict=True):
        total = total + np.vdot(weight, part * (1 + 0.25 * part)).real
    return total


def dot(gradients, directions):
    total = 0.0
    for gradient, direction in zip(gradients, directions, strict=True):
        total = total + np.vdot(np.conj(direction), gradient).real
    return total


def random_like(rng, x):
    kind = np.result_type(x).kind
    parts = rng.uniform(0.5, 1.5, (2, *np.shape(x))) * rng.choice([-1, 1], (2, *np.shape(x)))
    found = (parts[0] + 1j * parts[1] if kind == "c" else parts[0])[()]
    return type(x)(found) if type(x) in (float, complex) else found


def rounded(x, precision):
    if type(x) in (float, complex):
        return x
    return x.astype(np.result_type(precision, np.complex64) if x.dtype.kind == "c" else precision)


def differences(function):
    """The first and second derivatives at 0, to fourth order."""
    f = {k: function(k * STEP) for k in range(-2, 3)}
    first = (8 * (f[1] - f[-1]) - (f[2] - f[-2])) / (12 * STEP)
    return first, (16 * (f[1] + f[-1]) - (f[2] + f[-2]) - 30 * f[0]) / (12 * STEP**2)


def check_cases(cases, **options):
    chunks = itertools.batched(cases, CASES_PER_COMPILATION)
    faults = [fault for chunk in chunks for fault in faults_of(chunk, **options)]
    assert not faults, "\n".join(faults)


def faults_of(cases, *, precision=np.float64, is_dynamic=False, second=True):
    """Along a random direction: reverse mode, forward mode, and reverse mode of reverse mode."""
    rng, functions = np.random.default_rng(0), tuple(case.function for case in cases)
    points, directions, weights, wanted = [], [], [], []
    for _, function, arguments in cases:
        direction = tuple(random_like(rng, x) for x in arguments)

        def at(distance):
            pairs = zip(arguments, direction, strict=True)  # noqa: B023
            with warnings.catch_warnings(action="ignore"):
                return function(*(x + distance * d for x, d in pairs))  # noqa: B023

        weight = tuple(random_like(rng, part) for part in as_tuple(at(0)))
        wanted.append(differences(lambda t: weighed(at(t), weight)))  # noqa: B023
        for column, values in zip(
            (points, directions, weights), (arguments, direction, weight), strict=True
        ):
            column.append(tuple(rounded(x, precision) for x in values))

    def derivatives(*flat):
        points, directions, weights = nested(flat)

        def losses(points):
            return [
                weighed(function(*[fresh(x) for x in point]), weight)
                for function, point, weight in zip(functions, points, weights, strict=True)
            ]

        def slopes(points):
            gradients = rf.grad(lambda p: sum(losses(p)))(points)
            found = [dot(g, d) for g, d in zip(gradients, directions, strict=True)]
            return sum(found), found

        forward = rf.jvp(losses, (points,), (directions,))[1]
        if not second:
            return slopes(points)[1], forward
        curvatures, backward = rf.grad(slopes, has_aux=True)(points)
        return backward, forward, [dot(c, d) for c, d in zip(curvatures, directions, strict=True)]

    flat, spans = [], []
    for column in (points, directions, weights):
        spans.append([])
        for values in column:
            spans[-1].append((len(flat), len(flat) + len(values)))
            flat += values
    spans = tuple(map(tuple, spans))

    def nested(flat):
        return [[flat[start:end] for start, end in column] for column in spans]

    compiled = rf.jit(derivatives, strict=True)
    if is_dynamic:
        axes = ((i, axis) for i, x in enumerate(flat) for axis in range(np.ndim(x)))
        compiled._history.dynamic_axes.update(axes)
    faults, tolerance = [], TOLERANCES[precision]
    modes = ("reverse", 0, tolerance), ("forward", 0, tolerance), ("second", 1, 20 * tolerance)
    for (mode, order, limit), found in zip(modes, compiled(*flat), strict=False):
        for case, got, want in zip(cases, found, wanted, strict=True):
            if not abs(got - want[order]) <= limit * max(1, abs(want[order]), abs(want[0])):
                faults.append(f"{case.name}, {mode}: {got} is not {want[order]}")
    return faults


def fresh(x):
    return x.copy() if isinstance(x, np.ndarray) else x
