"""Recursion: inlined where it ends at compile time, and a subroutine where it does not."""

import functools
import math
import signal
import sys
import threading
import traceback
from dataclasses import dataclass

import numpy as np
import pytest

import refluent as rf
from support import check

RANDOM = np.random.default_rng(0)


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def gcd(a, b):
    if b == 0:
        return a
    return gcd(b, a % b)


def ackermann(m, n):
    if m == 0:
        return n + 1
    return ackermann(m - 1, ackermann(m, n - 1) if n else 1)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def female(n):
    return n - male(female(n - 1)) if n else 1


def male(n):
    return n - female(male(n - 1)) if n else 0


def search(a, wanted, low=0, high=None):
    high = len(a) if high is None else high
    if low >= high:
        return None
    middle = (low + high) // 2
    if a[middle] == wanted:
        return middle
    if a[middle] < wanted:
        return search(a, wanted, middle + 1, high)
    return search(a, wanted, low, high=middle)


def simpson(f, a, b, tolerance):
    def rule(a, b):
        return (b - a) / 6 * (f(a) + 4 * f((a + b) / 2) + f(b))

    middle = (a + b) / 2
    halves = rule(a, middle) + rule(middle, b)
    if abs(halves - rule(a, b)) <= 15 * tolerance:
        return halves
    return simpson(f, a, middle, tolerance / 2) + simpson(f, middle, b, tolerance / 2)


def integrate(rates, end):
    return [simpson(lambda t: math.sin(rate * t), 0.0, end, 1e-9) for rate in rates]  # noqa: B023


def partition(a, low, high):
    split = low
    for i in range(low, high):
        if a[i] < a[high]:
            a[i], a[split] = a[split], a[i]
            split += 1
    a[high], a[split] = a[split], a[high]
    return split


def quicksort(a, low, high):
    if low < high:
        split = partition(a, low, high)
        quicksort(a, low, split - 1)
        quicksort(a, split + 1, high)


def quicksort_slices(a):
    if len(a) > 1:
        split = partition(a, 0, len(a) - 1)
        quicksort_slices(a[:split])
        quicksort_slices(a[split + 1 :])


def quicksort_copies(a):
    if len(a) <= 1:
        return a
    below, above = quicksort_copies(a[a < a[0]]), quicksort_copies(a[a > a[0]])
    return np.concatenate([below, a[a == a[0]], above])


def fft(x):
    n = len(x)
    if n == 1:
        return x.astype(complex)
    even, odd = fft(x[::2]), fft(x[1::2]) * np.exp(-2j * np.pi * np.arange(n // 2) / n)
    return np.concatenate([even + odd, even - odd])


def count_islands(land):
    seen = np.zeros(land.shape, bool)

    def flood(i, j):
        if not (0 <= i < land.shape[0] and 0 <= j < land.shape[1]) or seen[i, j] or not land[i, j]:
            return 0
        seen[i, j] = True
        return 1 + sum(flood(i + di, j + dj) for di, dj in ((0, 1), (1, 0), (0, -1), (-1, 0)))

    sizes = []
    for i in range(land.shape[0]):
        for j in range(land.shape[1]):
            if size := flood(i, j):
                sizes.append(size)
    return sizes, seen


def queens(columns, row):
    if row == len(columns):
        return 1
    total = 0
    for column in range(len(columns)):
        gaps = np.abs(columns[:row] - column)
        if not ((gaps == 0) | (gaps == row - np.arange(row))).any():
            columns[row] = column
            total += queens(columns, row + 1)
    return total


def power(m, n):
    if n == 1:
        return m
    half = power(m, n // 2)
    return half @ half @ m if n % 2 else half @ half


def swapped(a, b, n):
    if n == 0:
        return a, b
    a[1:] += b[:-1]
    return swapped(b, a, n - 1)


def writes_through_results(x, n):
    before = x * 2
    a, b = swapped(x, x[::-1], n)
    a[0] = -1
    return before + b, a


def twice_the_same(n):
    if n == 0:
        made = np.zeros(40)
        return made, made[::-1]
    a, b = twice_the_same(n - 1)
    a[1:] = b[1:] + n
    return a, b


def keeps_its_own(x, n):
    own = x + n
    if n:
        deeper = keeps_its_own(own, n - 1)
        for _ in range(n):
            deeper = keeps_its_own(deeper / 2, 0)
        own += deeper
    return own


@dataclass
class Pair:
    low: int
    high: complex


def pairs(n):
    if n == 0:
        return Pair(0, 1j)
    inner = pairs(n - 1)
    inner.low += n
    inner.high *= 1 + 1j
    return inner


def passing_on(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@passing_on
def decorated(n, *, step):
    return 0 if n <= 0 else n + decorated(n - step, step=step)


def calls_decorated(n):
    return decorated(n, step=2)


def finds_negative(a, i):
    if a[i] < 0:
        raise ValueError(f"item {i} of {a} is negative")
    a[i] = 0
    return finds_negative(a, i + 1)


def count_down(n):
    return 0 if n == 0 else 1 + count_down(n - 1)


def long_but_constant(x):
    return x * count_down(500) + fib(25)


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (fib, [(0,), (1,), (18,)]),
        (gcd, [(1071, 462), (-12, 18), (5, 0)]),
        (gcd, [(np.int32(1071), 462)]),
        (ackermann, [(2, 3), (3, 3)]),
        (is_even, [(0,), (7,), (300,)]),
        (female, [(0,), (20,)]),
        (search, [(np.arange(0, 200, 2), wanted) for wanted in (0, 51, 52, 198)]),
        (integrate, [(np.array([1.0, 2.5]), 3.0)]),
        (quicksort, [(RANDOM.normal(size=300), 0, high) for high in (299, 10, 300)]),
        (quicksort_slices, [(RANDOM.normal(size=600)[::-2],)]),
        (quicksort_copies, [(RANDOM.integers(0, 99, 200),)]),
        (fft, [(RANDOM.normal(size=1024),)]),
        (count_islands, [(RANDOM.random((18, 20)) < 0.55,)]),
        (queens, [(np.zeros(6, int), 0)]),
        (power, [(RANDOM.random((3, 3)), n) for n in (1, 2, 13)]),
        (power, [(RANDOM.random((40, 40)) / 20, n) for n in (1, 13)]),
        (writes_through_results, [(np.arange(50.0), n) for n in range(4)]),
        (twice_the_same, [(0,), (5,)]),
        (keeps_its_own, [(np.arange(3.0), 6)]),
        (keeps_its_own, [(np.arange(300.0), 6)]),
        (pairs, [(0,), (9,)]),
        (calls_decorated, [(41,)]),
        (finds_negative, [(np.array([1, 2, last]), 0) for last in (-3, 3)]),
        (long_but_constant, [(2.0,)]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_matches_python(function, calls):
    compiled = rf.jit(function, strict=True)
    for args in calls:
        check(compiled, *args)
    assert compiled.cache_info().compilations == 1


def halves(x):
    return x[0] if len(x) == 1 else halves(x[: len(x) // 2]) * halves(x[len(x) // 2 :])


def bounded(x, depth):
    return x if depth == 0 or x < 1 else bounded(x / 2, depth - 1)


def branch_of(depth):
    return (float(depth), branch_of(depth - 1), [depth]) if depth else None


CHAIN = branch_of(40)


def descend(x, node=CHAIN):
    if node is None:
        return 0
    return node[2][0] if x > node[0] else descend(x, node[1])


@pytest.mark.parametrize(
    ("function", "argument"),
    [(halves, np.linspace(1, 2, 50)), (lambda x: bounded(x, 5), 9.0), (descend, 3.5)],
)
def test_recursion_that_ends_at_compile_time_is_inlined(function, argument):
    assert "call @" not in check(function, argument).lower(argument).ir()


def test_a_compiled_function_may_call_itself():
    @rf.jit(strict=True)
    def triangle(n):
        return 0 if n == 0 else n + triangle(n - 1)

    assert triangle(100) == 5050
    assert triangle.cache_info() == (0, 1, 1)


def test_prints_come_in_order(capsys):
    def hanoi(n, source, spare, target):
        if n:
            hanoi(n - 1, source, target, spare)
            print(n, source, target)
            hanoi(n - 1, spare, source, target)

    hanoi(4, "A", "B", "C")
    expected = capsys.readouterr().out
    rf.jit(hanoi, strict=True)(4, "A", "B", "C")
    assert capsys.readouterr().out == expected


def test_earlier_writes_survive_a_failure_deep_down():
    def logged(log, a):
        log.append(a[0] + 1)
        finds_negative(a, 0)

    check(logged, [], np.array([1, 2, -3]))


def factorial(n):
    return 1 if n == 0 else n * factorial(n - 1)


def test_an_overflow_runs_again_in_python():
    with pytest.warns(rf.FallbackWarning):
        assert rf.jit(factorial)(30) == math.factorial(30)


def test_an_overflow_does_not_repeat_the_effects_of_deeper_calls():
    def counted(n, calls):
        if n == 0:
            calls[0] += 1
            return 1
        return n * counted(n - 1, calls)

    calls = np.zeros(1, int)
    with pytest.raises(OverflowError):
        rf.jit(counted)(30, calls)
    assert calls[0] == 1


@pytest.fixture
def set_limit():
    limit = sys.getrecursionlimit()
    yield sys.setrecursionlimit
    sys.setrecursionlimit(limit)


def test_too_deep_is_an_error_at_the_line_and_follows_the_limit(set_limit):
    compiled = rf.jit(count_down, strict=True)
    set_limit(1000)
    with pytest.raises(RecursionError) as caught:
        compiled(1001)
    assert "count_down(n - 1)" in traceback.extract_tb(caught.tb)[-1].line
    set_limit(5000)
    assert compiled(4000) == 4000
    assert compiled.cache_info().compilations == 1


def test_recursion_with_no_end():
    def endless(x):
        return endless(x + 1)

    check(endless, 1.0)


@pytest.mark.parametrize("stack", [64 << 10, 8 << 20])
def test_the_native_stack_never_overflows(set_limit, stack):
    compiled, seen = rf.jit(count_down, strict=True), []
    compiled(1)
    set_limit(2**30)

    def run():
        seen.append(compiled(20))
        try:
            compiled(-1)
        except RecursionError as error:
            seen.append(type(error))

    previous = threading.stack_size(stack)
    thread = threading.Thread(target=run)
    thread.start()
    threading.stack_size(previous)
    thread.join()
    assert seen == [20, RecursionError]


def test_a_signal_interrupts_a_recursion_with_no_loop():
    def interrupt(*_):
        raise TimeoutError

    compiled = rf.jit(fib, strict=True)
    compiled(1)
    previous = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    try:
        with pytest.raises(TimeoutError):
            compiled(90)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


def counts_calls(n):
    calls = 0

    def visit(n):
        nonlocal calls
        calls += 1
        if n:
            visit(n - 1)

    visit(n)
    return calls


def collects(n, found=None):
    found = [] if found is None else found
    if n:
        found.append(n)
        collects(n - 1, found)
    return found


def catches(n):
    try:
        return catches(n - 1) + 1 if n else 1 // n
    except ZeroDivisionError:
        return 0


def nests(n):
    return (nests(n - 1), nests(n - 1)) if n else None


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (counts_calls, "changes `calls`"),
        (collects, "passes on a list"),
        (catches, "within `try`"),
        (nests, "a new type at every depth"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(rf.CaptureError, match=reason):
        rf.jit(function, strict=True)(3)


def test_recursion_writes_arrays_that_a_growing_list_holds():
    def program(x, n):
        rows = []
        for i in range(n):
            rows.append(x + i)

        def double_from(i):
            if i < n:
                row = rows[i]
                row *= 2
                double_from(i + 1)

        before = rows[0] + 1
        double_from(0)
        return before, rows[0] + rows[n - 1]

    check(program, np.arange(20.0), 5)
