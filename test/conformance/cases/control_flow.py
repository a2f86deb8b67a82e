"""Branches and loops that depend on data. No array is written to, and every shape is static."""

import math

import numpy as np

from conformance.spec import case


def positive(r):
    return (r.uniform(0.5, 1.5, 3),)


def negative(r):
    return (r.uniform(-1.5, -0.5, 3),)


def mixed(r):
    return (r.uniform(0.5, 1.5, 5) * np.array([1, -1, 1, 1, -1]),)


def steps(n):
    return lambda r: (r.uniform(0.5, 1.5, 3), n)


@case(positive, negative, grad=(0,), second=True, vmap=(0,))
def if_else_on_a_sum(x):
    if x.sum() > 0:
        y = np.sin(x) * x
    else:
        y = x**3
    return y + 1


@case(
    lambda r: (np.float64(-3.0),),
    lambda r: (np.float64(-0.4),),
    lambda r: (np.float64(0.6),),
    lambda r: (np.float64(2.5),),
    grad=(0,),
    vmap=(0,),
)
def elif_ladder_with_chained_comparison(t):
    if t < -1:
        y = -2 * t - 1
    elif -1 <= t < 0:
        y = t * t
    elif 0 <= t < 1:
        y = np.expm1(t)
    else:
        y = np.e * t - 1
    return y


@case(positive, negative, lambda r: (r.uniform(5, 6, 3),), grad=(0,), vmap=(0,))
def early_returns_skip_the_rest(x):
    if x[0] < 0:
        return -x
    x = x * x
    if x.max() > 10:
        return x / x.sum()
    return np.log1p(x)


@case(positive, negative, grad=(0,), second=True, vmap=(0,))
def untaken_branch_would_be_nan(x):
    if x.min() > 0:
        return np.sqrt(x) * np.log(x)
    return np.sqrt(-x)


@case(positive, negative, grad=(0,), vmap=(0,))
def one_branch_returns_a_constant(x):
    if x[1] > 0:
        return x * x[1]
    return np.ones(3)


@case(positive, negative, grad=(0,), vmap=(0,))
def conditional_swap(x):
    low, high = x * 2, np.cos(x)
    if x[0] > 0:
        low, high = high, low
    return high - 3 * low


@case(steps(0), steps(1), steps(6), grad=(0,), second=True, vmap=(0, 0))
def gradient_through_a_runtime_trip_count(x, n):
    y = x
    for _ in range(n):
        y = np.sin(y) + 0.3 * x * y
    return y


@case(positive, lambda r: (r.uniform(20, 30, 3),), grad=(0,), vmap=(0,))
def while_that_runs_zero_times(x):
    y = x + 0.5
    while y.sum() > 8:
        y = np.sqrt(y)
    return y


@case(steps(3), steps(0), grad=(0,), vmap=(0, 0))
def value_from_before_a_loop_is_used_after_it(x, n):
    area = x[0] * x[1]
    load = x[2]
    for k in range(n):
        load = load + np.cos(k * x[2])
    return area * load


@case(
    lambda r: (r.normal(size=2), r.normal(size=3), 3),
    lambda r: (r.normal(size=2), r.normal(size=3), 0),
    grad=(1,),
    vmap=(None, 0, 0),
)
def constant_carry_starts_to_depend_on_the_input(state, phases, n):
    for i in range(n):
        state = np.sin(2 * state - phases[i])
    return state * 2


@case(steps(1), steps(2), steps(5), grad=(0,), vmap=(0, 0))
def dependence_takes_three_trips_to_arrive(x, n):
    a, b, c = np.zeros(3), np.ones(3), np.ones(3)
    for _ in range(n):
        a, b, c = b, c, c * x
    return a


@case(mixed, lambda r: (r.uniform(0.1, 0.3, 5),), grad=(0,), vmap=(0,))
def break_out_of_a_constant_range(x):
    product = np.float64(1.0)
    for i in range(5):
        if x[i] < 0:
            break
        product = product * (1 + x[i])
    return product * i


@case(mixed, mixed, mixed, grad=(0,), vmap=(0,))
def continue_in_a_running_maximum(x):
    best = -np.inf
    for i in range(len(x)):
        if x[i] < 0:
            continue
        score = x[i] ** 2
        if score > best:
            best = score
    return best


@case(positive, lambda r: (r.uniform(0.001, 0.002, 3),), grad=(0,), vmap=(0,))
def while_else_runs_only_without_break(x):
    tries = 0
    while tries < 4:
        x = x * 2.5
        if x.sum() > 10:
            break
        tries += 1
    else:
        x = -x
    return x


@case(mixed, lambda r: (r.uniform(0.5, 1.5, 5),), vmap=(0,))
def for_else_reports_not_found(x):
    for where, value in enumerate(x):
        if value < 0:
            break
    else:
        where = -1
    return where


@case(*[lambda r: (r.normal(size=(3, 4)),)] * 3, grad=(0,), vmap=(0,))
def break_leaves_only_the_inner_loop(m):
    total = 0.0
    for row in m:
        for value in row:
            total += value * value
            if value < 0:
                break
        total = total * 0.5
    return total


@case(
    lambda r: (r.uniform(0, 1, (3, 3)), 0.8),
    lambda r: (r.uniform(0, 1, (3, 3)), 2.0),
    grad=(0,),
    vmap=(0, 0),
)
def return_from_two_loops_deep(m, level):
    for i in range(m.shape[0]):
        for j in range(m.shape[1]):
            if m[i, j] > level:
                return m[i] * m[i, j]
    return m.sum(axis=0)


@case(positive, lambda r: (r.uniform(50, 90, 3),), grad=(0,), second=True, vmap=(0,))
def while_true_with_the_test_in_the_middle(x):
    while True:
        half = np.log1p(x) / 2
        if half.max() < 0.2:
            break
        x = half + x / 4
    return half * x


@case(lambda r: (1,), lambda r: (6,), lambda r: (27,), vmap=(0,))
def lanes_with_very_different_trip_counts(n):
    count, peak = 0, n
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        peak = max(peak, n)
        count += 1
    return count, peak


@case(lambda r: (np.float64(0.3),), lambda r: (np.float64(-0.7),), grad=(0,), vmap=(0,))
def loop_in_the_untaken_branch_would_never_end(t):
    if t > 0:
        while t < 5:
            t = t * 1.7
    return t * t


@case(
    lambda r: (np.array([1, 2, 3, 99]), 0),
    lambda r: (np.array([99, 0, 1, 2]), 0),
    lambda r: (np.array([1, 2, 3, 99]), 99),
    vmap=(0, 0),
)
def finished_lane_would_index_out_of_bounds(successor, start):
    node, hops = np.int64(start), 0
    while node != 99:
        node = successor[node]
        hops += 1
    return hops


@case(positive, negative, lambda r: (np.array([1.0, -1.0, 1.0]),), vmap=(0,))
def short_circuit_guards_an_index(x):
    i = 0
    while i < len(x) and x[i] > 0:
        i += 1
    return i, i == len(x) or x[i] < -0.9


@case(mixed, lambda r: (-mixed(r)[0],), grad=(0,), vmap=(0,))
def carried_flag_is_tested_by_identity(level):
    filling = False
    mark, gained = level[0], level[0] * 0
    for value in level:
        if filling is False:
            if value < 0:
                filling, mark = True, value
        elif value > 0:
            filling, gained = False, gained + value / mark
    return gained


@case(
    lambda r: (r.normal(size=6), 0, 6, 2),
    lambda r: (r.normal(size=6), 5, -1, -2),
    lambda r: (r.normal(size=6), 4, 2, 1),
    lambda r: (r.normal(size=6), -1, -5, -1),
    grad=(0,),
    vmap=(0, 0, 0, 0),
)
def range_with_runtime_start_stop_and_step(x, start, stop, step):
    y = x[0]
    for i in range(start, stop, step):
        y = y * 0.5 + x[i] * i
    return y


@case(lambda r: (4,), lambda r: (0,), vmap=(0,))
def rebinding_counter_and_bound_does_not_steer_a_for(n):
    i, total = -7, 0
    for i in range(n):
        total += i
        i += 10
        n -= 1
    return i, n, total


@case(steps(1), steps(4), grad=(0,), vmap=(0, 0))
def integer_zero_becomes_an_array_in_a_loop(x, n):
    total = 0
    for k in range(n):
        total = total + x ** (k + 1)
    return total * x


@case(steps(2), steps(0))
def integer_zero_stays_a_number_after_no_trips(x, n):
    total = 0
    for _ in range(n):
        total = total + x
    return np.size(total)


@case(*[lambda r: (r.normal(size=4).astype(np.float32), r.integers(1, 5))] * 3)
def python_float_carry_becomes_float32(x, n):
    total = 0.0
    for i in range(n):
        total += x[i]
    return x * total


@case(steps(1), steps(3), grad=(0,))
def none_marks_the_first_trip(x, n):
    previous = None
    for _ in range(n):
        current = np.tanh(x)
        if previous is not None:
            current = current + 0.5 * previous
        previous, x = current, x + current
    return x


@case(steps(1), steps(4), grad=(0,), vmap=(0, 0))
def name_first_bound_inside_a_loop(x, n):
    for k in range(n):
        last = x * np.cos(k * x)
    return last


@case(lambda r: (np.float64(np.nan),), lambda r: (np.float64(0.0),), lambda r: (np.float64(2.0),))
def nan_is_true_but_fails_every_comparison(t):
    code = 0
    if t:
        code += 1
    if not t < 1:
        code += 2
    if t >= 1:
        code += 4
    if t != t:
        code += 8
    return code


@case(lambda r: (0.4,), lambda r: (-2.3,), grad=(0,), second=True, vmap=(0,))
def series_on_python_floats_with_walrus(t):
    term, total, k = 1.0, 1.0, 1
    while abs(term := term * t / k) > 1e-5:
        total += term
        k += 1
    return total * math.cos(t)


@case(steps(0), steps(2), steps(3), steps(9), grad=(0,), vmap=(0, 0))
def match_on_a_runtime_integer(x, mode):
    match mode:
        case 0:
            return x * x
        case 1 | 2:
            return np.exp(x)
        case _ if mode > 5:
            return -x
    return 1 / x


@case(lambda r: (r.uniform(0.5, 1.5, 2), 3000), grad=(0,))
def long_loop_outgrows_a_small_tape(x, n):
    y = x
    while n > 0:
        y = y + 1e-3 * np.sin(y * x)
        n -= 1
    return y
