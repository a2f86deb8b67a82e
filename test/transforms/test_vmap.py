"""`vmap` means a loop over lanes and `np.stack`, however the lanes are run."""

import collections
import pickle
import re
import warnings

import numpy as np
import pytest

import refluent as rf
from conformance.compare import assert_same, leaves
from refluent.transforms.batching import strategy
from support import duplicate

RNG = np.random.default_rng(0)
X = RNG.normal(size=(6, 20))
W = RNG.normal(size=(20, 20)) / 5
Pair = collections.namedtuple("Pair", "first second")


@pytest.fixture(params=["batched", "chunked", "lanes"])
def any_strategy(request, monkeypatch):
    monkeypatch.setattr(strategy, "is_worth_batching", lambda _: request.param != "lanes")
    if request.param == "chunked":
        monkeypatch.setattr(strategy, "chunk_size", lambda *_: 4)


@pytest.fixture(params=["compiled", "python"])
def call(request, monkeypatch):
    """Calls `vmap(f, ...)` compiled, or as the loop that runs when it cannot be."""
    monkeypatch.setenv("REFLUENT_DISABLE_JIT", str(int(request.param == "python")))
    return lambda f, *options, **named: rf.jit(rf.vmap(f, *options, **named), strict=True)


def looped(f, in_axes, *args):
    pairs = list(zip(args, in_axes, strict=True))
    count = next(x.shape[axis] for x, axis in pairs if axis is not None)
    lanes = [
        duplicate(f(*(x if axis is None else np.moveaxis(x, axis, 0)[i] for x, axis in pairs)))
        for i in range(count)
    ]
    return [np.stack(column) for column in zip(*map(leaves, lanes), strict=True)]


def check(f, *args, in_axes=None):
    """Asserts the results and the writes of a loop, and gives the text of the core stage."""
    in_axes = in_axes or (0,) * len(args)
    compiled = rf.jit(rf.vmap(f, in_axes), strict=True)
    ours, theirs = duplicate(args), duplicate(args)
    assert_same(list(leaves(compiled(*ours))), looped(f, in_axes, *theirs), "result")
    assert_same(ours, theirs, "arguments afterwards")
    return compiled.lower(*args).ir("core")


@pytest.mark.parametrize("in_axis", [0, 1, 2, -1, -3])
@pytest.mark.parametrize("out_axis", [0, 1, -1])
def test_any_axis_in_and_out(call, in_axis, out_axis):
    x = RNG.normal(size=(5, 6, 7))
    got = call(lambda a: a.T * 2, in_axis, out_axis)(x)
    assert_same(got, np.stack([a.T * 2 for a in np.moveaxis(x, in_axis, 0)], out_axis), "result")
    assert got.flags.writeable and not np.shares_memory(got, x)


def test_containers_and_prefixes(call):
    def f(tree, pair, nothing, *, scale):
        total = tree["rows"][0] * tree["shared"] + tree["rows"][1] + pair.second
        return {"sum": total * scale, "rest": [Pair(pair.first, 3), nothing]}

    tree = {"rows": [X, X * 2], "shared": 1.5}
    in_axes = [{"shared": None, "rows": 0}, (-1, None), 0]
    got = call(f, in_axes, {"sum": 1, "rest": 0})(tree, Pair(X.T, W[0]), None, scale=X[:, 0])
    total = (X * 3.5 + W[0]) * X[:, :1]
    assert_same(got, {"sum": total.T, "rest": [Pair(X, np.full(6, 3)), None]}, "result")


def test_a_shared_result(call):
    got = call(lambda x, w: (x, w * 2, w, "text"), (0, None), (0, None, None, None))(X, W)
    assert_same(got, (X, W * 2, W, "text"), "result")
    assert got[2] is W and not np.shares_memory(got[0], X)
    with pytest.raises(ValueError, match=r"None in out_axes for the result\[1\], but it differs"):
        call(lambda x: (x, x), 0, (0, None))(X)


def test_a_lane_of_a_vector_is_a_scalar(call):
    assert call(lambda x: isinstance(x, np.float32))(np.ones(3, np.float32)).all()


@pytest.mark.parametrize(
    ("options", "args", "kind", "message"),
    [
        ((), (X, W), ValueError, "`a` has 6 along axis 0, `b` has 20 along axis 0"),
        (((0, 2),), (X, X), ValueError, "axis 2 in in_axes, but `b` has 2 dimensions"),
        ((-3,), (X, X), ValueError, "axis -3 in in_axes, but `a` has 2 dimensions"),
        ((0, 2), (X, X), ValueError, "axis 2 in out_axes, but the result has, once"),
        ((None,), (X, X), ValueError, "no array to map over"),
        (((0,),), (X, X), ValueError, "is for 1 positional arguments, but the call has 2"),
        ((), (X, 2.0), ValueError, "cannot map over `b`, which is of type float"),
        ((), (X, {"k": "text"}), TypeError, "cannot map over `b['k']`, which is of type str"),
        (((0, (0, 0)),), (X, X), ValueError, "(0, 0) in in_axes, but `b` is not a tuple"),
        (((0, {"j": 0}),), (X, {"k": X}), ValueError, "but `b` has the keys ['k']"),
        ((0, (0, 0)), (X, X), ValueError, "(0, 0) in out_axes, but the result is not a tuple"),
    ],
)
def test_wrong_use(call, options, args, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        call(lambda a, b: a + b, *options)(*args)


def test_wrong_results(call):
    with pytest.raises(TypeError, match=r"cannot stack the result\[1\], which is of type str"):
        call(lambda x: (x, "text"))(X)
    with pytest.raises(ValueError, match="shape differs between lanes"):
        call(lambda x: x[x > 0])(X)


@pytest.mark.parametrize("options", [{"in_axes": 0.5}, {"in_axes": {"x": 0}}, {"out_axes": [True]}])
def test_wrong_options(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        rf.vmap(np.sum, **options)


def test_a_size_that_only_the_lane_knows(call):
    order = np.argsort(X, axis=1)
    got = call(lambda x, rank: (x[rank < 4], x[0]), 0, (1, 0))(X, order)
    assert_same(got, (X[order < 4].reshape(6, 4).T, X[:, 0]), "result")


def test_results_of_several_types_are_promoted():
    def f(x):
        return x if x > 0 else 0

    check(f, X[0])


def test_a_missing_return_is_left_to_python():
    def first_positive(x):
        for i in range(len(x)):
            if x[i] > 0:
                return i
        return None

    check(first_positive, X)
    with pytest.warns(rf.FallbackWarning), pytest.raises(ValueError, match="structure differs"):
        rf.vmap(first_positive)(np.array([[1.0], [-1.0]]))


def test_an_empty_batch_runs_no_lane(any_strategy):
    def f(x, shared):
        return x * shared[shared[0]], x.sum()

    compiled, out_of_range = rf.jit(rf.vmap(f, (0, None)), strict=True), np.array([9])
    for sizes in [(), range(1, 7)]:
        for size in sizes:
            compiled(X[:size], np.array([0]))
        assert_same(compiled(X[:0], out_of_range), (X[:0], np.empty(0)), "result")


def test_sizes_found_at_run_time(any_strategy):
    def f(x, y):
        return np.diff(x) * y

    compiled = rf.jit(rf.vmap(f), strict=True)
    for size in range(2, 12):
        x, y = RNG.normal(size=(size, size + 1)), RNG.normal(size=size)
        assert_same(compiled(x, y), np.diff(x) * y[:, None], "result")
    assert compiled.cache_info().compilations == 4
    with pytest.raises(ValueError, match="`x` has 11 along axis 0, `y` has 12 along axis 0"):
        compiled(x, np.ones(12))


def collatz(n):
    steps = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
    return steps


def test_nested_batches(any_strategy):
    pairwise = rf.vmap(rf.vmap(lambda a, b: a @ b, (None, 0)), (0, None))
    assert_same(rf.jit(pairwise, strict=True)(X, W), X @ W.T, "result")
    starts = np.arange(1, 31).reshape(5, 6)
    got = rf.jit(rf.vmap(rf.vmap(collatz), 1, 1), strict=True)(starts)
    assert_same(got, np.vectorize(collatz)(starts), "result")


def test_inside_compiled_code(any_strategy):
    @rf.jit(strict=True)
    def f(x, w, steps):
        for step in range(steps):
            x = rf.vmap(lambda row, shift=step: np.tanh(w @ row) + shift)(x)
        return x

    want = X
    for step in range(3):
        want = np.tanh(want @ W.T) + step
    assert_same(f(X, W, 3), want, "result")


def test_a_lane_on_another_path_never_hangs_raises_or_writes(any_strategy):
    def f(n, index, row):
        if n > 0:
            row[index] = collatz(n)
            return 10 // int(n)
        return -1

    check(f, np.array([27, 0, 1, -5, 6, 0]), np.array([0, 99, 2, -99, -1, 50]), X)


def test_lanes_write_to_their_rows(any_strategy):
    def f(row, other, i):
        row[1:] += other[:-1]
        row[i], other[0] = other[i], row[0]
        row[::2] = row[:10]
        row.reshape(4, 5)[i % 4] *= 2
        return row.sum()

    check(f, X.T.copy(), X * 2, np.arange(6) * 3, in_axes=(1, 0, 0))


def test_the_lowest_failing_lane_is_reported(any_strategy):
    compiled = rf.jit(rf.vmap(lambda x, i: x[i]), strict=True)
    with pytest.raises(IndexError, match="index 70000000000 is out"):
        compiled(X, np.array([0, 1, 7 * 10**10, 3, -(10**12), 21]))


def test_an_exception_can_be_caught_outside():
    def lane(x):
        if x[0] > 1:
            raise ValueError(f"{x[0]}")
        x += 1
        return x[0]

    @rf.jit(strict=True)
    def f(x):
        try:
            return rf.vmap(lane)(x).sum()
        except ValueError:
            return -1.0

    x = np.arange(4.0)[:, None]
    assert (f(x[:2].copy()), f(x)) == (3, -1)
    assert x.ravel().tolist() == [1, 2, 2, 3]


def accumulating(x, total):
    total += x
    return total


def overwriting_a_neighbour(x, whole):
    x += whole[0]
    return x[0]


def test_shared_arrays_are_written_in_lane_order(any_strategy):
    assert "rf.lanes" not in check(accumulating, X, np.zeros(20), in_axes=(0, None))
    ours, theirs = X.copy(), X.copy()
    got = rf.vmap(overwriting_a_neighbour, (0, None))(ours, ours)
    assert_same([got], looped(overwriting_a_neighbour, (0, None), theirs, theirs), "result")


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[1:], x[:-1]),
        lambda x: (x, x.T),
        lambda x: (x, x[::-1]),
        lambda x: (x[:, :10], x[:, 10:]),
        lambda x: (x, x),
    ],
)
def test_overlapping_arguments(any_strategy, views):
    def f(a, b):
        a += b
        return a * b

    for compiled in (
        lambda x: rf.jit(rf.vmap(f), strict=True)(*views(x)),
        rf.jit(lambda x: rf.vmap(f)(*views(x)), strict=True),
    ):
        ours, theirs = W.copy(), W.copy()
        assert_same([compiled(ours), ours], [*looped(f, (0, 0), *views(theirs)), theirs], "result")


def test_rows_that_overlap_each_other(any_strategy):
    def f(row):
        row += 1
        return row[0]

    ours, theirs = (np.lib.stride_tricks.as_strided(np.zeros(9), (6, 4), (8, 8)) for _ in range(2))
    assert_same(
        [rf.jit(rf.vmap(f), strict=True)(ours), ours], [*looped(f, (0,), theirs), theirs], ""
    )


def test_python_state_and_output_follow_lane_order(call, capsys):
    seen, counts = [], {"calls": 0}

    def f(x):
        counts["calls"] += 1
        seen.append(x)
        print(x)
        return counts["calls"]

    assert call(f)(np.array([5, 3, 8])).tolist() == [1, 2, 3]
    assert (seen, counts, capsys.readouterr().out) == ([5, 3, 8], {"calls": 3}, "5\n3\n8\n")


def test_recursion(any_strategy):
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    check(fibonacci, np.arange(9))


def test_recursion_through_a_batch():
    def tree_sum(x, depth):
        if depth <= 0:
            return x
        return rf.vmap(tree_sum)(np.array([x, x + 1]), np.full(2, depth - 1)).sum()

    assert rf.jit(tree_sum, strict=True)(np.float64(1), np.int64(3)) == 20


def test_what_cannot_compile_warns_once_and_loops():
    with warnings.catch_warnings(record=True, action="always") as caught:
        got = rf.vmap(lambda x: np.fft.fft(x).real * 2)(X)
    assert [warning.category for warning in caught] == [rf.FallbackWarning]
    assert_same(got, np.fft.fft(X).real * 2, "result")


def test_methods_and_pickling():
    class Layer:
        scale = 3.0

        def apply(self, x):
            return x * self.scale

    assert_same(rf.vmap(Layer().apply)(X), X * 3, "result")
    assert pickle.loads(pickle.dumps(rf.vmap(collatz, [0])))(np.array([6])).tolist() == [8]


def test_products_with_a_shared_matrix_become_one():
    text = check(lambda x, w: np.tanh(w @ x) @ w, X, W, in_axes=(0, None))
    assert text.count("rf.matmul") == 2
    assert "scf.for" not in text and "rf.write" not in text


def test_small_divergent_lanes_stay_a_loop():
    assert "rf.lanes" in check(collatz, np.arange(1, 40))


def test_only_the_part_that_diverges_is_a_loop():
    text = check(lambda x, w, n: (w @ x) * collatz(n), X, W, np.arange(1, 7), in_axes=(0, None, 0))
    assert "rf.matmul" in text and "rf.lanes" in text


def shrinking(x, w, limit):
    steps = 0
    while np.abs(x).max() > limit:
        x, steps = np.tanh(w @ x) * 0.8, steps + 1
    return x, steps


def recurrent(inputs, w, length):
    state = np.zeros(20)
    for t in range(length):
        state = np.tanh(w @ state + inputs[t])
    return state


def halting(x, w, limit):
    for step in range(30):
        x = np.tanh(w @ x) * 0.8
        if np.abs(x).max() < limit:
            return x * step
    return -x


def choosing(x, w, i):
    return w @ x + x[i] if i < 20 else x @ w


MASKED = [
    (shrinking, X, np.array([0.5, 9, 0.01, 0.2, 0.001, 9])),
    (recurrent, RNG.normal(size=(6, 9, 20)), np.array([3, 0, 9, -1, 3, 5])),
    (halting, X, np.array([0.5, 9, 0.01, 0, 0.001, 9])),
    (choosing, X, np.array([3, 99, 0, 20, 19, 10**12])),
    (choosing, X, np.full(6, 99)),
]


@pytest.mark.parametrize(("f", "x", "other"), MASKED)
def test_divergent_lanes_still_share_a_product(f, x, other):
    text = check(f, x, W, other, in_axes=(0, None, 0))
    assert "rf.matmul" in text and '"nonzero"' in text


def test_a_masked_lane_that_is_active_can_fail():
    with pytest.raises(IndexError, match="index 9 is out"):
        rf.vmap(recurrent, (0, None, 0))(np.ones((3, 9, 20)), W, np.array([2, 10, 9]))


def test_large_temporaries_are_made_in_chunks(monkeypatch):
    monkeypatch.setattr(strategy, "CHUNK_BUDGET", 4 * 20 * 20 * 8)
    text = check(lambda x: np.sort(np.outer(x, x), axis=None)[7], RNG.normal(size=(11, 20)))
    assert "tensor<4x400xf64>" in text and "tensor<11x400xf64>" not in text


def test_an_earlier_lane_fails_first_even_at_a_later_check():
    with pytest.raises(IndexError, match="index 30 is out"):
        rf.vmap(lambda x, i, j: x[i] * x[j] * x)(X[:2], np.array([0, 40]), np.array([30, 0]))


def test_lanes_before_a_failing_one_finish():
    def f(x, i):
        x *= x[i]

    ours = X.copy()
    with pytest.raises(IndexError):
        rf.vmap(f)(ours, np.array([0, 0, 20, 0, 0, 0]))
    assert_same(ours[:3], [*(X * X[:, :1])[:2], X[2]] * np.ones(1), "arguments afterwards")


def stepping(x, w, n):
    x = x.copy()
    for i in range(1, 20):
        x[i] += np.sin(x[i - 1]) * n
    return w @ x


@rf.custom_vjp
def clipped(x):
    return x * 2


clipped.defvjp(lambda x: (x * 2, None), lambda _, g: (np.clip(g, -0.1, 0.1),))


def with_custom_rule(x, w, n):
    return clipped(w[0]) * (w @ x) * n


def recomputed(x, w, n):
    return rf.checkpoint(lambda y: np.tanh(w @ y) * collatz(n))(x) * x


DIFFERENTIATED = [
    *MASKED[1:4],
    (lambda *args: shrinking(*args)[0], *MASKED[0][1:]),
    *((f, X, np.arange(1, 7)) for f in (stepping, with_custom_rule, recomputed)),
]


@pytest.mark.parametrize(("f", "x", "other"), DIFFERENTIATED)
def test_gradients_inside_and_outside_a_batch(any_strategy, f, x, other):
    def loss(x, w, other):
        return np.sum(f(x, w, other) * X[0])

    def total(x, w):
        return rf.vmap(loss, (0, None, 0))(x, w, other).sum()

    gradient = rf.jit(rf.grad(loss, (0, 1)), strict=True)
    by_x, by_w = looped(gradient, (0, None, 0), x, W, other)
    inside = rf.jit(rf.vmap(gradient, (0, None, 0)), strict=True)(x, W, other)
    assert_same(inside, (by_x, by_w), "vmap of grad")
    outside = rf.jit(rf.grad(total, (0, 1)), strict=True)(x, W)
    assert_same(outside, (by_x, by_w.sum(0)), "grad of vmap")
