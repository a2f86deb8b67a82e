"""Derivatives through control flow and mutation."""

import math

import numpy as np
import pytest

import refluent as rf
from transforms.differences import check_gradient


def values(*shape):
    return np.random.default_rng(sum(shape)).uniform(0.5, 1.5, shape)


def until_large(x):
    while x.sum() < 200:
        x = x * np.sqrt(x) + 1
    return np.log(x).sum()


def several_exits(x):
    total = 0
    for i in range(40):
        if i % 3 == 1:
            continue
        x = np.sin(x) + 0.1 * i * x
        total += x[i % 4] ** 2
        if total > 30:
            break
        if x[0] < -5:
            return x.sum()
    return total * x[1]


def swapped_buffers(x):
    old, new = x.copy(), np.zeros_like(x)
    for _ in range(5):
        new[1:-1] = np.tanh(old[:-2] * old[2:])
        new[0] += old[3]
        old, new = new, old
    return (old * new).sum()


def fresh_buffer_each_trip(u):
    for _ in range(4):
        new = u.copy()
        new[1:-1] += 0.2 * u[2:] * u[:-2]
        u = new
    return np.sin(u).sum()


def writes_its_argument(x):
    x[1:] = x[:-1] * x[1:]
    x *= x[3]
    return x @ x


def ragged_loops(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            term = x[i] * x[j]
            while term > 0.3:
                term = math.sin(term) * 0.8
            total += term
    return total


def collects_a_list(x):
    kept = []
    while x.sum() < 300:
        x = x * 1.5 + np.cos(x)
        kept.append((x, float(x[0]) ** 0.5))
    return sum(np.sin(a).sum() * b for a, b in kept)


def shrinks(x):
    while len(x) > 3:
        x = np.sin(x[x > x.min()]) + x[0]
    return (x**2).sum()


def descend(x, n):
    if n <= 0:
        return x
    left = descend(np.sin(x) * x[0], n - 1)
    return left * descend(x + 0.1, n - 2)


def recursion(x):
    return descend(x, int(x[0] * 0 + 4)).sum()


def fill(x, low, high):
    if high - low < 2:
        return x[low]
    middle = (low + high) // 2
    x[middle] = np.sin(x[middle] * x[low])
    return fill(x, low, middle) * fill(x, middle, high)


def recursion_that_writes(x):
    return fill(x, 0, int(x[0] * 0 + 20))


def carried_broadcast(x):
    y = x.copy()
    rows = np.broadcast_to(y, (3, len(x)))
    total = 0.0
    for i in range(3):
        y[i] *= y[i + 1]
        total += (rows[1:] ** 2).sum()
        if y[i] > 100:
            rows = np.ones((3, len(x)))
    return total


def sometimes_unset(x):
    last = None
    for i in range(6):
        if last is not None:
            x = x * np.cos(last)
        last = None if x[0] * i > 2 else x + 1
    return x.sum()


def catches(x):
    try:
        y = x * x
        if y.sum() > 1:
            raise ValueError
        return y.sum()
    except ValueError:
        return (y * x).sum()


def repeated_indices(x):
    y = np.zeros(5)
    places = np.array([1, 3, 1, 1, 0])
    y[places] = x[:5] ** 2
    np.add.at(y, places, x[places] * y[3])
    return (y * y).sum()


def complex_inside(x):
    z = x[:10] + 1j * x[10:]
    for _ in range(3):
        z[1:] += 0.1 * z[:-1] * z[1:]
    return np.abs(z.reshape(2, 5) @ z.reshape(5, 2)).sum()


PROGRAMS = [
    until_large,
    several_exits,
    swapped_buffers,
    fresh_buffer_each_trip,
    writes_its_argument,
    ragged_loops,
    collects_a_list,
    shrinks,
    recursion,
    recursion_that_writes,
    carried_broadcast,
    sometimes_unset,
    catches,
    repeated_indices,
    complex_inside,
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_derivatives_match_differences(program):
    check_gradient(program, values(20))


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_checkpoint_changes_no_derivative(program):
    saved = rf.checkpoint(program)
    check_gradient(lambda x: saved(x) ** 2 / 100, values(20), plain=lambda x: program(x) ** 2 / 100)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_pullback_can_be_called_again(program):
    def thrice(x):
        _, pullback = rf.vjp(program, x)
        return [pullback(1.0)[0], *rf.vmap(pullback)(np.array([2.0, -3.0]))[0]]

    once = rf.grad(program)(values(20))
    got = rf.jit(thrice, strict=True)(values(20))
    np.testing.assert_allclose(got, [once, 2 * once, -3 * once], rtol=1e-9, atol=1e-12)


def test_a_loop_that_does_not_run_passes_the_gradient_on():
    def squares(x, limit):
        while x < limit:
            x = x * x + 1
        return x

    gradient = rf.jit(rf.grad(squares, (0, 1)), strict=True)
    assert gradient(2.0, 2.0) == (1.0, 0.0)
    assert gradient(2.0, 30.0) == (2080.0, 0.0)
    assert gradient.cache_info().compilations == 1


def test_gradients_nest_to_the_fourth_order():
    def power(x, n):
        result = 1.0
        while n > 0:
            result, n = result * x, n - 1
        return result

    for want in (192, 480, 960, 1440):
        power = rf.grad(power)
        assert rf.jit(power, strict=True)(2.0, 6) == want


def test_an_inner_derivative_treats_the_outer_variable_as_a_constant():
    def outer(x):
        return x * rf.grad(lambda y: x + y)(x)

    assert rf.jit(rf.grad(outer), strict=True)(3.0) == 1.0


def test_a_closure_over_the_argument_is_a_constant():
    x = values(3)
    np.testing.assert_allclose(rf.grad(lambda y: (x * y).sum())(x), x)


def test_scratch_space_from_outside_carries_derivatives():
    def through(x, scratch):
        scratch[:] = x * scratch
        return (scratch[::-1] * scratch).sum()

    check_gradient(through, values(4), values(5)[:4])


def test_strided_arguments_are_reshaped_and_written():
    def flat(x):
        y = x.T.reshape(-1)
        y[1:] *= y[:-1]
        return (x * x).sum()

    x = values(3, 4)
    want = rf.grad(lambda t: flat(t.T))(x.T.copy()).T
    np.testing.assert_allclose(rf.jit(rf.grad(flat), strict=True)(np.asfortranarray(x)), want)


def test_thin_products_in_a_loop_are_gathered():
    def iterate(w, z, steps):
        for _ in range(steps):
            z = np.tanh(w @ z + 0.3)
        return z.sum()

    def by_hand(w, z, steps):
        states = [z]
        for _ in range(steps):
            states.append(np.tanh(w @ states[-1] + 0.3))
        total, back = np.zeros_like(w), np.ones_like(z)
        for before, after in zip(states[-2::-1], states[:0:-1], strict=True):
            back = back * (1 - after**2)
            total, back = total + np.outer(back, before), back @ w
        return total

    w, gradient = np.random.default_rng(0).normal(size=(40, 40)) / 4, rf.grad(iterate)
    for steps in (0, 3, 256, 300):
        np.testing.assert_allclose(
            gradient(w, values(40), steps), by_hand(w, values(40), steps), rtol=1e-6, atol=1e-9
        )


def test_a_discarded_side_leaks_no_nan():
    def guarded(x):
        return np.where(x > 0, np.log(x) * np.sqrt(x), x**2).sum()

    x = np.array([-1.0, 0.0, 1.0])
    np.testing.assert_array_equal(rf.grad(guarded)(x), [-2, 0, 1])
    np.testing.assert_array_equal(rf.hessian(guarded)(x), np.diag([2, 2, 0]))
    assert rf.jvp(guarded, (x,), (np.ones(3),))[1] == -1


def test_a_hessian_is_right_where_the_gradient_vanishes():
    np.testing.assert_allclose(
        rf.hessian(lambda x: (np.sin(x) ** 2).sum())(np.zeros(2)), 2 * np.eye(2)
    )


def test_a_masked_store_is_seen_by_a_later_load():
    def prefix(x, n):
        return np.sum(x[:n] ** 2) + (5 - n) * x[0]

    np.testing.assert_allclose(rf.grad(prefix)(np.arange(1.0, 6.0), 3), [4, 4, 6, 0, 0])


def newton_root(a, damping, weights):
    x = a
    while abs(x * x - a) > 1e-12:
        x -= damping * (x * x - a) / (2 * x)
    return x * (weights * a).sum() * damping


def relaxed_row(row, damping, weights):
    while row.sum() > 0.5:
        row *= damping * np.cos(row * weights)
    return row[0]


@pytest.mark.parametrize(("lane", "shape"), [(newton_root, (21,)), (relaxed_row, (21, 3))])
def test_the_gradient_of_a_batch_is_a_batch(lane, shape):
    def total(x, damping, weights):
        return np.sin(rf.vmap(lane, (0, None, None))(x, damping, weights)).sum()

    def in_turn(x, damping, weights):
        return np.sin([lane(row, damping, weights) for row in x]).sum()

    args = values(*shape), np.float64(0.9), values(3) / 2
    check_gradient(total, *args, argnums=(0, 1, 2), plain=in_turn)
    core = rf.jit(rf.value_and_grad(total, (0, 1, 2))).lower(*args).ir("core")
    assert core.count("{rf.lanes}") == 2


@pytest.mark.parametrize("rows", [4, 64])
@pytest.mark.parametrize("columns", [(), (5,)])
def test_a_product_that_is_left_unused_leaks_no_nan(rows, columns):
    def unless_broken(w, x):
        y = x @ w
        return y.sum() if np.isfinite(y).all() else w.sum()

    def without_padding(w, x):
        return (x @ w)[:-1].sum()

    x, w = values(rows, 40), values(40, *columns)
    x[-1] = np.nan
    np.testing.assert_array_equal(rf.grad(unless_broken)(w, x), np.ones_like(w))
    np.testing.assert_allclose(rf.grad(without_padding)(w, x).T, x[:-1].sum(0) + 0 * w.T)
