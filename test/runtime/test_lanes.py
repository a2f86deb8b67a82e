"""Lanes on threads and in vectors behave as if they ran one after another."""

import math
import os
import signal
import sys
import threading

import numpy as np
import pytest

import refluent as rf
from lanes.comparison import compare
from lanes.marking import loops_as_lanes
from refluent import _native
from support import check


@pytest.fixture(params=[1, 2, 5])
def threads(request):
    previous = _native.thread_count()
    _native.set_thread_count(request.param)
    yield request.param
    _native.set_thread_count(previous)


def batch(lane, shape=(), dtype=float):
    def program(xs, *shared):
        out = np.empty((len(xs), *shape), dtype)
        for i in range(len(xs)):
            out[i] = lane(xs[i], *shared)
        return out

    return rf.jit(program, strict=True)


def check_lanes(compiled, *args, in_vectors, **options):
    """Checks a first call against Python, and whether it ran in vectors."""
    with loops_as_lanes(**options) as widths:
        check(compiled, *args)
    assert widths
    assert (max(widths) > 1) == in_vectors
    return compiled


def collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def newton(a):
    x = a
    while abs(x * x - a) > 1e-5 * a:
        x = (x + a / x) / 2
    return x


def orbit(c):
    z = c
    for k in range(40):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4:
            return k
    return -1


def euclid(a, b):
    a = int(a)
    while a:
        a, b = b % a, a
    return b


def harmonic(n):
    total = 0.0
    for k in range(1, n):
        total += 1 / k
    return total


def adaptive(y):
    t, h = 0.0, 0.1
    while t < 0.3:
        slope = np.array([y[1] - y[0], y[0] * y[2], -y[2]])
        if h * np.sqrt((slope * slope).sum()) < 0.1:
            y, t, h = y + h * slope, t + h, h * 1.5
        else:
            h /= 2
    return y


@pytest.mark.parametrize("count", [4, 5, 23, 24, 25, 1001])
def test_the_last_group_may_be_partial(count, threads):
    # A lane past the end would hold 0, and never finish.
    check_lanes(batch(collatz, dtype=int), np.arange(1, count + 1), in_vectors=True)


@pytest.mark.parametrize(
    ("lane", "shape", "args"),
    [
        (newton, (), [np.linspace(0.1, 1e6, 77)]),
        (newton, (), [np.linspace(0.1, 1e6, 77, dtype=np.float32)]),
        (newton, (), [np.linspace(0.1, 1e6, 77)[::-2]]),
        (orbit, (), [np.linspace(-2 + 0.1j, 0.5 + 0.6j, 77)]),
        (euclid, (), [np.arange(-30, 47), 360]),
        (harmonic, (), [np.arange(77) * 7 % 31]),
        (adaptive, (3,), [np.linspace(-2, 3, 231).reshape(77, 3)]),
    ],
)
def test_small_programs_run_in_vectors(lane, shape, args):
    check_lanes(batch(lane, shape), *args, in_vectors=True)


def test_a_count_known_only_at_run_time():
    def program(xs, count):
        out = np.zeros(len(xs))
        for i in range(count):
            out[i] = newton(xs[i])
        return out

    compiled = check_lanes(rf.jit(program, strict=True), np.arange(1.0, 40), 39, in_vectors=True)
    for count in (-1, 0, 1, 13, 40):
        check(compiled, np.arange(1.0, 40), count)


def test_math_functions_give_the_same_on_any_number_of_threads(threads):
    def kepler(mean):
        x = mean
        while abs(step := (x - 0.6 * math.sin(x) - mean) / (1 - 0.6 * math.cos(x))) > 1e-9:
            x -= step
        return math.hypot(x, math.exp(x))

    means = np.linspace(0, 3, 5001)
    with loops_as_lanes() as widths:
        compiled = batch(kepler)
        got = compiled(means)
    assert widths != [1]
    np.testing.assert_allclose(got, [kepler(mean) for mean in means], rtol=1e-13)
    _native.set_thread_count(1)
    assert compiled(means).tobytes() == got.tobytes()


def test_a_lane_on_another_path_does_not_hang_raise_or_fault():
    def lane(n, table):
        n = int(n)
        if n > 0:
            return collatz(n) + 100 // n
        if n > -4:
            return table[-n]
        return n * 2**60 if n > -8 else 0

    numbers = np.array([5, 0, -3, -(10**15), 27, -7, 1, -(2**63)] * 5)
    check_lanes(batch(lane, dtype=int), numbers, np.arange(4), in_vectors=True, registers=2)


def test_a_lane_that_has_finished_does_not_write():
    def program(rows, lengths):
        for i in range(len(rows)):
            k = 0
            while k < lengths[i]:
                rows[i, k] = i
                k += 1

    arguments = np.full((21, 6), -1), np.arange(21) % 7
    check_lanes(rf.jit(program, strict=True), *arguments, in_vectors=True, registers=2)


def test_lanes_that_update_their_inputs_do_so_once_though_one_fails():
    def program(xs):
        for i in range(len(xs)):
            xs[i] += 1
            if xs[i] == 16:
                raise ValueError

    check_lanes(rf.jit(program, strict=True), np.arange(16), in_vectors=False, registers=1)


def delayed_failure(job):
    """Runs for `job[0]` trips, which is for ever if that is negative, then fails if `job[1]`."""
    left, x = job[0], 1.0
    while left != 0:
        left -= left > 0
        x = x * 0.5 + 1
    if job[1]:
        raise ValueError(int(job[1]), x)
    return x


def with_allocation(job):
    return delayed_failure(job) + np.ones(job[1] + 100).sum()


@pytest.fixture(params=[delayed_failure, with_allocation])
def jobs(request, threads):
    """A batch that runs in vectors or does not, and 100 quick jobs for it."""
    compiled, quick = batch(request.param), np.zeros((100, 2), int)
    check_lanes(compiled, quick, in_vectors=request.param is delayed_failure)
    # A batch that was quick last time would start on one thread.
    compiled(quick + np.array([10_000, 0]))
    return compiled, quick


@pytest.mark.parametrize("later", [4, 90])
def test_the_lowest_lane_is_reported_though_it_fails_last(jobs, later):
    compiled, work = jobs
    work[3], work[later] = (5_000_000, 3), (0, later)
    with pytest.raises(ValueError, match=r"^\(3, 2\.0\)"):
        compiled(work)


@pytest.mark.parametrize("failing", [0, 50])
def test_a_failure_stops_later_lanes_that_are_endless(jobs, failing):
    compiled, work = jobs
    work[failing], work[failing + 1 :] = (2_000_000, 7), (-1, 0)
    with pytest.raises(ValueError, match=r"^\(7, 2\.0\)"):
        compiled(work)


def test_a_lane_fails_on_its_second_round_though_the_next_is_stuck_in_its_first():
    def lane(job):
        x = 0.0
        for number in range(job[1]):
            left = job[0]
            while left != 0:
                if number == 1:
                    raise ValueError(x)
                left, x = left - (left > 0), x * 0.5 + 1
        return x

    compiled = check_lanes(batch(lane), np.ones((8, 2), int), in_vectors=True, registers=1)
    with pytest.raises(ValueError, match=r"^1\.0"):
        compiled(np.array([(1, 2), *[(-1, 2)] * 7]))


@pytest.mark.parametrize("endless", [0, 50, 99])
def test_ctrl_c_stops_an_endless_lane(jobs, endless):
    compiled, work = jobs
    work[:, 0], work[endless, 0] = 100_000, -1
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            compiled(work)
    finally:
        signal.signal(signal.SIGINT, previous)
    check(compiled, np.zeros_like(work))


def test_a_failure_hands_over_a_lanes_own_array(threads):
    def lane(n):
        own = np.arange(n)
        if n > 300:
            raise ValueError(own)
        return own.sum()

    with loops_as_lanes(), pytest.raises(ValueError, match="300") as raised:
        batch(lane)(np.arange(400))
    assert raised.value.args[0].tolist() == list(range(301))


def test_a_lane_that_runs_out_of_memory(threads):
    sizes = np.full(64, 10_000)
    sizes[40] = 2**50
    with loops_as_lanes(), pytest.raises(MemoryError):
        batch(lambda n: np.cumsum(np.ones(n))[-1])(sizes)


def count_down(n):
    return 0 if n == 0 else 1 + count_down(n - 1)


def test_recursion_ends_before_any_threads_stack_does(threads):
    compiled = check_lanes(batch(count_down), np.arange(64), in_vectors=False)
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(2**30)
    try:
        with pytest.raises(RecursionError):
            compiled(np.repeat([20_000, -1], 32))
    finally:
        sys.setrecursionlimit(limit)


def halvings(xs, depth):
    if depth == 0:
        return xs.sum()
    smaller = np.empty(len(xs))
    for i in range(len(xs)):
        smaller[i] = newton(xs[i]) / 2
    return halvings(smaller, depth - 1) + smaller[0]


def test_a_recursive_function_runs_lanes():
    compiled = rf.jit(halvings, strict=True)
    check_lanes(compiled, np.linspace(1, 1e6, 50), 300, in_vectors=True)


def test_lanes_have_their_own_lists_and_read_outer_ones(threads):
    def program(lengths, count):
        outer = [np.full(2, 1.0 * k) for k in range(count)]
        out = np.empty(len(lengths))
        for i in range(len(lengths)):
            own = [outer[0]]
            while len(own) < lengths[i]:
                own.append(own[-1] + outer[len(own) % count])
            out[i] = own[-1][0] + own[len(own) // 2][1]
        return out

    check_lanes(rf.jit(program, strict=True), np.arange(500) % 37, 5, in_vectors=False)


@pytest.mark.parametrize("count", [1, 2, 11])
def test_lanes_call_blas_and_run_large_kernels(count, threads):
    def lane(a):
        a = a @ a.T + np.eye(len(a))
        return np.linalg.solve(a, np.tanh(a)).sum(axis=0)

    matrices = np.random.default_rng(0).normal(size=(count, 200, 200))
    with loops_as_lanes():
        got = batch(lane, (200,))(matrices)
    np.testing.assert_allclose(got, [lane(a) for a in matrices], atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 50), (50, 3), (20, 30)])
def test_lanes_within_lanes(shape, threads):
    def program(xs):
        out = np.empty(xs.shape)
        for i in range(xs.shape[0]):
            for j in range(xs.shape[1]):
                if xs[i, j] < 0:
                    raise ValueError(i, j)
                out[i, j] = newton(xs[i, j])
        return out

    xs = np.linspace(1, 1e9, math.prod(shape)).reshape(shape)
    compiled = check_lanes(rf.jit(program, strict=True), xs, in_vectors=True, depth=2)
    row = shape[0] // 2
    xs[row:, 2:] = -1
    with pytest.raises(ValueError, match=rf"^\({row}, 2\)"):
        compiled(xs)


def test_random_programs_agree_with_the_plain_loop():
    widths = [compare(seed) for seed in range(20)]
    assert sum(width > 1 for width in widths) >= len(widths) // 2


def oscillator(x, steps):
    speed = 0.0
    for _ in range(steps):
        speed -= 0.01 * x * x * x
        x += 0.01 * speed
    return x


def decay(x, limit):
    while x > 1 / limit:
        x -= x * x / (limit + x)
    return x


# The last of each is too much for a whole group to store at once.
@pytest.mark.parametrize(("lane", "sizes"), [(oscillator, [0, 7, 10**6]), (decay, [2, 30, 1000])])
def test_gradients_in_vectors_equal_those_of_single_lanes(lane, sizes):
    xs, slope = np.linspace(0.01, 2, 24), rf.jit(rf.grad(lane), strict=True)
    with loops_as_lanes(registers=3) as widths:
        compiled = batch(rf.grad(lane))
        got = [compiled(xs, size).tolist() for size in sizes]
    assert widths != [1]
    assert got == [[slope(x, size) for x in xs] for size in sizes]


def test_vmap_of_a_loop_runs_in_vectors():
    numbers, compiled = np.arange(1, 200), rf.jit(rf.vmap(collatz), strict=True)
    assert "vector<" in compiled.lower(numbers).ir("buffers")
    assert compiled(numbers).tolist() == [collatz(n) for n in numbers]
