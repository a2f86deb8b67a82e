"""Checks derivatives against central differences of the plain function."""

import copy

import numpy as np

import refluent as rf
from conformance.compare import assert_same


def along(function, args, position, direction, step=1e-6):
    def at(distance):
        moved = list(copy.deepcopy(args))
        moved[position] = moved[position] + distance * direction
        return np.asarray(function(*moved))

    return (at(step) - at(-step)) / (2 * step)


def numeric_gradient(function, args, position):
    shape = np.shape(args[position])
    units = np.eye(int(np.prod(shape))).reshape(-1, *shape)
    return np.reshape([along(function, args, position, unit) for unit in units], shape)


def check_gradient(function, *args, argnums=(0,), plain=None, second=True):
    """Checks the value, the writes, reverse mode, forward mode and one second derivative."""
    plain = plain or function
    compiled = rf.jit(rf.value_and_grad(function, argnums), strict=True)
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    value, gradients = compiled(*ours)
    assert_same(value, plain(*theirs), "value")
    assert_same(ours, theirs, "arguments afterwards")
    for position, gradient in zip(argnums, gradients, strict=True):
        want = numeric_gradient(plain, args, position)
        np.testing.assert_allclose(gradient, want, rtol=1e-5, atol=1e-7)

    first = argnums[0]
    direction = np.random.default_rng(0).uniform(0.5, 1.5, np.shape(args[first]))[()]

    def slope(*values):
        def of_one(x):
            return function(*values[:first], x, *values[first + 1 :])

        return rf.jvp(of_one, (values[first],), (direction,))[1]

    got = rf.jit(slope, strict=True)(*copy.deepcopy(args))
    np.testing.assert_allclose(got, np.sum(gradients[0] * direction), rtol=1e-9, atol=1e-12)
    if second:

        def backward_slope(*values):
            return np.sum(rf.grad(function, first)(*values) * direction)

        want = along(lambda *a: compiled(*a)[1][0], args, first, direction, 1e-5)
        for inner in (slope, backward_slope):
            got = rf.jit(rf.grad(inner, first), strict=True)(*copy.deepcopy(args))
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6)
