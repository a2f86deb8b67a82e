"""Branches, loops and jumps, and the types that meet after them."""

import concurrent.futures
import itertools
import threading

import numpy as np
import pytest

import refluent as rf
from support import check, check_each

X = np.array([0.5, -1.5, 2.0, 0.25])


def test_a_python_float_stays_one_until_numpy_touches_it():
    def total(x, n):
        t = 0.0
        for i in range(n):
            t += x[i]
        return t, 1 / t if n != 1 else None

    compiled = check_each(total, (X, 0), (X, 1), (X, 4), (X, 5))
    assert compiled.cache_info().compilations == 1


def test_a_name_unbound_on_one_path_raises_only_there():
    def last_positive(x):
        for value in x:
            if value > 0:
                found = value
        return found

    check_each(last_positive, (X,), (-np.abs(X),))


def test_none_is_narrowed_by_a_test():
    def best_row(m, floor):
        best = None
        for row in m:
            if row.sum() > floor and (best is None or row.sum() > best.sum()):
                best = row
        if best is None:
            return "none"
        return best

    m = np.arange(400.0).reshape(4, 100)[[1, 3, 0, 2]]
    check_each(best_row, (m, 5.0), (m, 1e9))


def test_a_rank_that_grows_for_ever_is_refused_by_name():
    def descend(path, n):
        while n > 0:
            path = np.stack([path, path])
            n -= 1
        return path

    with pytest.raises(rf.CaptureError, match="`path` gets a new type on every trip"):
        rf.jit(descend, strict=True)(X, 2)


def test_a_loop_that_indexes_a_list_of_layers_is_unrolled():
    def forward(layers, x):
        for i in range(len(layers)):
            x = np.tanh(layers[i] @ x)
        i = 0
        while i < len(layers) and x.sum() < 1e9:
            x = x + layers[i].sum()
            i += 1
        return x

    check(forward, [np.ones((3, 4)), np.ones((5, 3)), np.ones((2, 5))], X)


def test_a_tuple_is_indexed_by_data():
    def pick(x):
        return (x * 2, 7, None)[int(x[0])]

    check_each(pick, *[(X * 0 + k,) for k in (0, 1, 2, -3, 3)])


def test_a_list_is_indexed_by_a_counter_of_unknown_range():
    def cycle(x, weights):
        i = 0
        while x.sum() < 50:
            x = x + weights[i % 3]
            i += 1
        return x, i

    check(cycle, X, [1.0, 2.0, 0.5])


def test_loop_else_and_nested_jumps():
    def search(m, target):
        for i, row in enumerate(m):
            for j in range(len(row)):
                if row[j] < 0:
                    continue
                if row[j] == target:
                    break
            else:
                continue
            return i, j
        return None

    m = np.array([[1, -2, 3], [4, 5, -6]])
    check_each(search, (m, 5), (m, -6), (m, 1))


def test_finally_runs_on_every_way_out():
    def guarded(x, log):
        for i in range(6):
            try:
                if x[i] < 0:
                    continue
                if x[i] > 1:
                    return i
                if x[i] == 0:
                    break
            finally:
                log[0] += 1
        return -1

    check_each(guarded, *[(x, np.zeros(1)) for x in (X, X * 0, -np.abs(X))])


def test_an_exception_crosses_a_call_to_the_matching_handler():
    def inner(x, i):
        if i == 2:
            raise KeyError(i)
        return x[i] / (1 // (i - 1))

    def outer(x, i):
        try:
            return inner(x, i)
        except IndexError:
            return "index"
        except ZeroDivisionError as error:
            raise ValueError("flat") from error

    check_each(outer, *[(X, i) for i in (0, 1, 2, 9)])


class Counting:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        self.log[0] += 1
        return 3

    def __exit__(self, kind, error, traceback):
        self.log[1] += 1
        return kind is IndexError


def test_a_context_manager_sees_the_exception():
    def work(x, i, log):
        result = 0
        with np.errstate(divide="ignore"), Counting(log) as factor:
            result = x[i] * (factor // i)
        return result + 1

    check_each(work, *[(X, i, np.zeros(2)) for i in (1, 0, 7)])


def test_match_on_structure():
    def classify(x, n):
        match (n, x.ndim):
            case (0, _):
                return "zero"
            case (1 | 2 as small, 1):
                return x * small
            case [int(other), *rest] if other < 0:
                return rest
        return None

    check_each(classify, *[(X, n) for n in (0, 2, -4, 9)])


def test_builtins_over_run_time_iterables():
    def summary(x, n):
        return (
            sum(v * v for v in x[:n]),
            sum(0.1 for _ in range(n * 3)),
            max((abs(v) for v in x[:n]), default=None),
            min(range(len(x)), key=lambda i: x[i]),
            next((i for i, v in enumerate(x) if v > n), -1),
            [a - b for a, b in zip(x, reversed(x), strict=True)],
            sum(i * j for i, j in itertools.product(range(n), range(3))),
            n in (1, 2),
        )

    check_each(summary, (X, 0), (X, 1), (X, 4))


def test_a_list_is_a_stack_at_run_time():
    def reachable(edges, start):
        seen, stack, order = np.zeros(len(edges), bool), [start], []
        while stack:
            node = stack.pop()
            if not seen[node]:
                seen[node] = True
                order.append(node)
                for other in range(len(edges)):
                    if edges[node, other]:
                        stack.append(other)
        return order, np.array(order)

    edges = np.random.default_rng(0).random((20, 20)) < 0.1
    check_each(reachable, (edges, 0), (edges, 7))


def test_a_fresh_object_on_each_trip_keeps_its_aliases():
    def walk(x, n):
        state = previous = {"x": x}
        for _ in range(n):
            previous, state = state, {"x": state["x"] + 1}
        state["x"] = state["x"] * 2
        return previous["x"], state["x"]

    check_each(walk, (X, 0), (X, 1), (X, 3))


def test_a_step_count_neither_grows_the_code_nor_recompiles():
    def few(x):
        for _ in range(10):
            x = np.sin(x)
        return x

    def many(x):
        for _ in range(10_000_000):
            x = np.sin(x)
        return x

    def counted(x, steps):
        for _ in range(steps):
            x = np.sin(x)
        return x

    sizes = [len(rf.jit(f).lower(X).ir("linalg").splitlines()) for f in (few, many)]
    assert sizes[0] == sizes[1]
    assert check_each(counted, (X, 10), (X, 0), (X, 1000)).cache_info().compilations == 1


def test_nested_loops_are_not_walked_exponentially_often(tmp_path, monkeypatch):
    from refluent.capture import loops

    lines = ["def nest(x, n):", "    total = 0"]
    lines += ["    " * (depth + 1) + f"for i{depth} in range(n):" for depth in range(12)]
    lines += ["    " * 13 + "total = total + x * i0", "    return total"]
    (tmp_path / "nested.py").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    walks, walk = [], loops._Loop._walk
    monkeypatch.setattr(loops._Loop, "_walk", lambda *args: walks.append(1) or walk(*args))

    check_each(__import__("nested").nest, (X, 2), (X, 0))
    assert len(walks) < 2 * 12**2


def test_a_long_chain_of_early_exits_compiles_and_an_absurd_one_is_refused():
    def first_above(x, items):
        for i, item in enumerate(items):
            if item > x[2]:
                return i
        return None

    usual = threading.stack_size(256 << 10)
    try:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(check, first_above, X, [0.5] * 299 + [3.0]).result()
    finally:
        threading.stack_size(usual)
    with pytest.raises(rf.CaptureError, match="too many branches"):
        rf.jit(first_above, strict=True)(X, [0.5] * 4000)
