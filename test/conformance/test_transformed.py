"""The cases' derivatives match central differences, and their batches match a loop."""

import copy

import numpy as np
import pytest

import refluent as rf
from conformance.collection import arguments, collect_cases
from conformance.compare import assert_same, leaves

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::refluent.FallbackWarning"
)

FIRST_TOLERANCE, SECOND_TOLERANCE = 2e-4, 5e-3


def jit_for(case, function):
    return rf.jit(function, strict=not case.spec.fallback)


def moved(args, position, step):
    new = list(copy.deepcopy(args))
    new[position] = new[position] + step
    return new


def central_difference(loss, args, position, size=1e-6):
    gradient = np.zeros(np.shape(args[position]))
    for index in np.ndindex(gradient.shape):
        step = np.zeros_like(gradient)
        step[index] = size
        rise = loss(*moved(args, position, step)) - loss(*moved(args, position, -step))
        gradient[index] = rise / (2 * size)
    return gradient


def weighted_loss(case, args):
    """Unequal weights, so that the gradient of one element cannot pass for another's."""
    weights = np.random.default_rng(7).uniform(0.5, 1.5, np.shape(case(*copy.deepcopy(args))))
    return lambda *values: np.sum(case(*values) * weights)


def slope_along(gradient, direction):
    return lambda *values: np.sum(gradient(*values) * direction)


def lanes_of(case):
    """One for each call. An argument that is not mapped is the first call's."""
    assert len(case.spec.calls) > 1, "a vmap case needs two calls or more"
    return [
        [arguments(case, 0 if axis is None else i)[p] for p, axis in enumerate(case.spec.vmap)]
        for i in range(len(case.spec.calls))
    ]


def batch_of(case):
    columns = zip(zip(*lanes_of(case), strict=True), case.spec.vmap, strict=True)
    return [column[0] if axis is None else np.stack(column, axis) for column, axis in columns]


def gradients_by_lane(case):
    """A loss, and each lane's gradient of it by the first argument to differentiate by."""
    lanes = lanes_of(case)
    loss = weighted_loss(case, lanes[0])
    return loss, [central_difference(loss, lane, case.spec.grad[0]) for lane in lanes]


@pytest.mark.parametrize("case", collect_cases("grad"))
def test_grad(case):
    for index in range(len(case.spec.calls)):
        args = arguments(case, index)
        loss = weighted_loss(case, args)
        want = tuple(central_difference(loss, args, position) for position in case.spec.grad)
        got = jit_for(case, rf.grad(loss, case.spec.grad))(*args)
        assert_same(got, want, f"call {index} gradients", FIRST_TOLERANCE)


@pytest.mark.parametrize("case", collect_cases("second"))
def test_second_derivative(case):
    position, size = case.spec.grad[0], 1e-4
    for index in range(len(case.spec.calls)):
        args = arguments(case, index)
        loss = weighted_loss(case, args)
        direction = np.random.default_rng(8).uniform(0.5, 1.5, np.shape(args[position]))
        up, down = (
            central_difference(loss, moved(args, position, step * direction), position, size)
            for step in (size, -size)
        )
        second = rf.grad(slope_along(rf.grad(loss, position), direction), position)
        got = jit_for(case, second)(*args)
        assert_same(got, (up - down) / (2 * size), f"call {index}", SECOND_TOLERANCE)


@pytest.mark.parametrize("case", collect_cases("vmap"))
def test_vmap(case):
    columns = zip(*(leaves(case(*lane)) for lane in lanes_of(case)), strict=True)
    got = jit_for(case, rf.vmap(case, case.spec.vmap))(*batch_of(case))
    assert_same(list(leaves(got)), list(map(np.stack, columns)), "result")


@pytest.mark.parametrize("case", collect_cases("grad", "vmap"))
def test_vmap_of_grad(case):
    loss, want = gradients_by_lane(case)
    got = jit_for(case, rf.vmap(rf.grad(loss, case.spec.grad[0]), case.spec.vmap))(*batch_of(case))
    assert_same(got, np.stack(want), "gradients", FIRST_TOLERANCE)


@pytest.mark.parametrize("case", collect_cases("grad", "vmap"))
def test_grad_of_vmap(case):
    position = case.spec.grad[0]
    loss, by_lane = gradients_by_lane(case)
    losses, axis = rf.vmap(loss, case.spec.vmap), case.spec.vmap[position]
    want = np.sum(by_lane, axis=0) if axis is None else np.stack(by_lane, axis)
    got = jit_for(case, rf.grad(lambda *values: np.sum(losses(*values)), position))(*batch_of(case))
    assert_same(got, want, "gradient", FIRST_TOLERANCE)
