"""Tensors as the arguments, outside state and results of compiled functions."""

import math
import operator
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import refluent as rf
from refluent.tensor.contexts import enable_grad
from refluent.tensor.gradients import gradients
from refluent.tensor.operations import apply


def strict(function):
    return rf.jit(function, strict=True)


def leaf(*values):
    return rf.Tensor(np.array(values, float), requires_grad=True)


both_ways = pytest.mark.parametrize("run", [lambda f: f, strict], ids=["eager", "compiled"])


@both_ways
def test_result_types(run):
    def f(x, p, a):
        made = rf.Tensor([1, 2], np.float32)
        return x, p, p + 1, a * x, x[0], x > 1, made, x.numpy(), x.sum().item(), a[x > 1], len(x)

    x, p = rf.Tensor([1.0, 2]), rf.Parameter([1.0])
    found = run(f)(x, p, np.ones(2))
    assert found[0] is x and found[1] is p
    assert list(map(type, found[2:])) == [rf.Tensor] * 5 + [np.ndarray, float, np.ndarray, int]
    assert [t.requires_grad for t in found[:7]] == [False, True, True] + [False] * 4


@both_ways
def test_writes_reach_the_caller_and_its_tape(run):
    def f(y, w):
        y[0] = y[1] * w[0]

    x, w = leaf(2, 3), leaf(5)
    y = x * x
    run(f)(y, w)
    y.sum().backward()
    assert y.tolist() == [45, 9]
    assert x.grad.tolist() == [0, 36] and w.grad.tolist() == [9]


@both_ways
def test_untracked_argument_becomes_tracked(run):
    def f(out, w):
        out[1:] += w * w

    out, w = rf.Tensor(np.ones(3)), leaf(2, 3)
    tail = out[2:]
    run(f)(out, w)
    tail.sum().backward()
    assert w.grad.tolist() == [0, 6]


@both_ways
def test_results_stay_views(run):
    def f(x):
        y = x * 2
        return y, y[1:], x[::-1], y.detach()

    x, w = leaf(1, 2, 3), leaf(5)
    source = x * 1
    y, tail, reverse, detached = run(f)(source)
    tail[0] = w[0]
    reverse[0] = w[0] * 10
    (y.sum() + tail.sum() + source.sum() + detached.sum()).backward()
    assert detached.tolist() == [2, 5, 6] and not detached.requires_grad
    assert x.grad.tolist() == [3, 1, 4] and w.grad.tolist() == [12]


@both_ways
def test_broadcast_and_optional_results(run):
    def f(x):
        return np.broadcast_to(x * x, (3, 2)), x * 5 if x[0] > 1 else None

    compiled = run(f)
    for start, want in [(1, [6, 12]), (2, [17, 17])]:
        x = leaf(start, 2)
        sum(part.sum() for part in compiled(x) if part is not None).backward()
        assert x.grad.tolist() == want


@both_ways
def test_explicit_cuts(run):
    def f(x):
        with rf.no_grad():
            constant = x * x
        constant += x
        return (x * x.detach() + x.numpy() + x[0].item() + constant + doubled(x)).sum()

    @rf.no_grad()
    def doubled(x):
        return x * 2

    x = leaf(2, 3)
    run(f)(x).backward()
    assert x.grad.tolist() == [3, 4]


def test_floats_and_own_arrays_stay_differentiable():
    @strict
    def f(x):
        out = np.zeros(2)
        out[0] = math.sin(x[0]) * float(x[1])
        return out

    x = leaf(0, 3)
    f(x).sum().backward()
    assert x.grad.tolist() == [3, 0]


def test_storing_into_the_callers_array_fails_at_the_line():
    @strict
    def f(x, out):
        out[0] = 1
        if x[0] > 0:
            out[1] = x[0]

    out, line = np.zeros(2), f.__wrapped__.__code__.co_firstlineno + 4
    f(leaf(-1), out)
    with pytest.raises(RuntimeError, match=f"test_compiled_tensors.py:{line}: a tracked tensor"):
        f(leaf(2), out)
    assert out.tolist() == [1, 0]
    with rf.no_grad():
        f(leaf(2), out)
    assert out.tolist() == [1, 2]


@both_ways
def test_leaf_is_written_only_under_no_grad(run):
    def f(x):
        x *= 2

    x = leaf(1)
    with pytest.raises(RuntimeError, match="changed in place"):
        run(f)(x)
    with rf.no_grad():
        run(f)(x)
    assert x.item() == 2 and x.is_leaf


def test_hidden_weights_do_not_recompile_and_effects_happen_once(capsys):
    model = types.SimpleNamespace(weight=rf.Parameter([2.0]), calls=0, last=None)

    @strict
    def f(x):
        model.calls += 1
        model.last = model.weight * x
        print(model.last)
        return model.last**2

    first = f(np.array([3.0]))
    with rf.no_grad():
        model.weight += 1
    (first + f(np.array([3.0])) + model.last).backward()
    assert model.weight.grad.item() == 36 + 54 + 3
    assert (model.calls, f.cache_info().compilations) == (2, 1)
    assert capsys.readouterr().out == "[6.]\n[9.]\n"


def test_strided_and_dynamic_inputs():
    f = strict(lambda x: np.cumsum(x * x)[x.argmax() :])
    for size in range(2, 8):
        x = leaf(*range(size))
        f(x).sum().backward()
        assert x.grad.tolist() == list(range(0, 2 * size, 2))
    x = leaf(1, 2, 3, 4)
    y = x * 1
    result = f(y[::-2])
    y.fill(0)
    result.sum().backward()
    assert x.grad.tolist() == [0, 4, 0, 16]


def test_tensor_left_by_an_exception_has_no_gradient():
    @strict
    def f(y):
        y *= y
        raise KeyError

    y = leaf(3) * 1
    with pytest.raises(KeyError):
        f(y)
    with pytest.raises(RuntimeError, match="function that raised"):
        y.backward()


def test_fallback_keeps_the_gradient():
    @rf.jit
    def f(x):
        for _ in range(20):
            x = x * 1.1
        sorted({1, 2}.union({3}))
        states = [x]
        while states[-1].sum() < 100:
            states.append(states[-1] * 2)
        return states

    x = leaf(1)
    with pytest.warns(rf.FallbackWarning):
        f(x)[-1].backward()
    assert x.grad.item() == pytest.approx(16 * 1.1**20)


class Single(rf.Tensor):
    """A front end's tensor: float32 by default, with a `+=` that rebinds."""

    def __new__(cls, data, dtype=np.float32, *, requires_grad=False):
        return super().__new__(cls, data, dtype, requires_grad=requires_grad)

    def __add__(self, other):
        return super().__add__(other).astype(np.float32)

    __iadd__ = __radd__ = __add__

    def add_(self, other):
        return rf.Tensor.__iadd__(self, other)

    @property
    def shape(self):
        return list(super().shape)

    def relu(self):
        return apply(_relu, self)


class SingleParameter(Single, rf.Parameter):
    pass


def _relu(x):
    return np.maximum(x, 0)


@both_ways
def test_subclass_methods(run):
    def f(x, w):
        y = x
        while y.sum() < 10:
            y += w * Single([1, 2]) + np.ones(2)
        x.add_(1)
        return np.add(np.ones(2), y).relu(), y.shape, w.name, isinstance(w * 1, rf.Parameter)

    x, w = Single([0, -2]), SingleParameter([1, 1], requires_grad=True)
    w.name = "w"
    y, *facts = run(f)(x, w)
    y.sum().backward()
    assert type(y) is type(w.grad) is Single and y.dtype == np.float32
    assert (y.tolist(), x.tolist(), w.grad.tolist()) == ([7, 8], [1, -1], [3, 6])
    assert facts == [[2], "w", False]


def test_grad_and_vmap_give_tensors():
    x = rf.Tensor([[1.0, 2], [3, 4]])
    value, gradient = rf.value_and_grad(lambda t: (t * t.detach()).sum())(x)
    rows = rf.vmap(rf.grad(lambda row: row[0] * row[1]))(x)
    squares = rf.vmap(operator.mul)(x[0], x[1])
    assert {type(t) for t in (value, gradient, rows, squares)} == {rf.Tensor}
    assert (gradient.tolist(), rows.tolist()) == (x.tolist(), [[2, 1], [4, 3]])


def test_backward_through_grad_and_vmap():
    x = leaf(1, 2)
    slopes = rf.vmap(rf.grad(lambda t: t**3))
    slopes(x).sum().backward()
    assert x.grad.tolist() == [6, 12]
    with rf.no_grad():
        assert slopes(x).tolist() == [3, 12] and not slopes(x).requires_grad


def test_custom_vjp_and_checkpoint_on_tensors():
    clipped = rf.custom_vjp(lambda x: x * 10)
    clipped.defvjp(lambda x: (clipped(x), None), lambda _, g: (np.minimum(g, 1),))
    x = leaf(1, 2)
    rf.checkpoint(lambda t: t * t)(clipped(x)).backward(np.array([0.01, 1]))
    assert_allclose(x.grad, [0.2, 1])


@both_ways
def test_modes_nest_and_are_restored(run):
    def f(x, axis):
        with rf.no_grad():
            total = x.sum(axis)
            slope = rf.grad(lambda t: (t * t).sum())(x)
            with enable_grad():
                doubled = x * 2
        try:
            with rf.no_grad():
                if x[0] > 0:
                    raise ValueError
        except ValueError:
            pass
        return total, slope, doubled, x * 3

    found = run(f)(leaf(1, 2), 0)
    assert [t.tolist() for t in found] == [3, [2, 4], [2, 4], [3, 6]]
    assert [t.requires_grad for t in found] == [False, False, True, True]


@both_ways
def test_weight_picked_by_data(run):
    weights = [rf.Parameter([2.0]), rf.Parameter([3.0])]

    def f(x):
        weight = weights[x.argmax()]
        return weight, weight * rf.Tensor.from_numpy(x)[1]

    weight, product = run(f)(np.array([0.0, 5]))
    product.backward()
    assert weight is weights[1] and weight.grad.item() == 5


def test_a_gradient_by_one_result_through_another_is_an_error():
    @rf.jit(strict=True)
    def both(x):
        y = x * 2
        return y, y * y

    y, z = both(rf.Tensor([3.0], requires_grad=True))
    assert gradients([(y * y).sum()], [y])[0].item() == 12
    with pytest.raises(RuntimeError, match="may pass through another"):
        gradients([(y + z).sum()], [y])
