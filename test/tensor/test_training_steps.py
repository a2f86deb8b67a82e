"""`backward` inside compiled code, and derivatives by weights that a function reaches itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import refluent as rf
from refluent.tensor.gradients import reaching

X = np.random.default_rng(0).normal(size=(4, 8, 3))


class Model:
    def __init__(self):
        self.weight, self.bias = rf.Parameter(np.eye(3, 2)), rf.Parameter(0.5)
        self.unused, self.rate = rf.Parameter([1.0]), 0.1

    def parameters(self):
        return [self.weight, self.bias, self.unused]

    def loss(self, x):
        return (np.tanh(x @ self.weight + self.bias) ** 2).mean()

    @rf.no_grad()
    def update(self):
        for p in self.parameters():
            if p.grad is not None:
                p -= self.rate * p.grad
            p.grad = None


def step(model, x):
    loss = model.loss(x[0])
    loss.backward()
    model.update()
    return loss


def steps_in_a_loop(model, x):
    total = 0.0
    for batch in x:
        loss = model.loss(batch)
        loss.backward()
        model.update()
        total += loss.item()
    return total


def accumulating(model, x):
    for i in range(len(x)):
        if x[i].sum() > -100:
            model.loss(x[i]).backward()
        if i % 2:
            model.update()
    return model.loss(x[0])


def twice(model, x):
    model.loss(x[0]).backward()
    model.update()
    loss = model.loss(x[1])
    loss.backward(retain_graph=True)
    loss.backward(rf.Tensor(2.0))
    return loss


def by_value_and_grad(model, x):
    differentiate = rf.value_and_grad(lambda weights: reaching(weights, model.loss, x[0]))
    loss, gradients = differentiate(model.parameters())
    for p, gradient in zip(model.parameters(), gradients, strict=True):
        p.grad = gradient
    model.update()
    return loss


@pytest.mark.parametrize("train", [step, steps_in_a_loop, accumulating, twice, by_value_and_grad])
def test_compiled_training_matches_eager(train):
    ours, theirs, compiled = Model(), Model(), rf.jit(train, strict=True)
    for rate in (0.1, 0.2, 0.3):
        ours.rate = theirs.rate = rate
        got, want = compiled(ours, X), train(theirs, X)
        assert f"{got:.10f}" == f"{want:.10f}"
    assert ours.bias.item() != 0.5
    for a, b in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_allclose(a.detach(), b.detach())
        assert a.is_leaf and (a.grad is None) == (b.grad is None)
        if a.grad is not None:
            assert_allclose(a.grad, b.grad)
            assert not a.grad.requires_grad
    assert compiled.cache_info().compilations == 1 + (train is twice)


def test_one_step_by_hand():
    w = rf.Parameter([3.0])

    @rf.jit(strict=True)
    def descend():
        (w * w).backward()
        with rf.no_grad():
            w[...] -= 0.25 * w.grad

    descend()
    assert (w.item(), w.grad.item()) == (1.5, 6)


def before_the_loop(w, h):
    square = w * w
    for _ in range(2):
        (square * w).backward(retain_graph=True)


def from_the_last_trip(w, h):
    h = h.detach()
    for _ in range(2):
        h = h * w
        h.backward(retain_graph=True)


def before_the_call(w, h):
    (h * w).backward()


@pytest.mark.parametrize(
    ("function", "want"), [(before_the_loop, 24), (from_the_last_trip, 30), (before_the_call, 12)]
)
def test_backward_into_earlier_work_runs_as_python(function, want):
    w = rf.Parameter([2.0])
    with pytest.warns(rf.FallbackWarning, match="backward"):
        rf.jit(function)(w, w * 3)
    assert w.grad.item() == want


def test_weights_of_a_function_that_does_not_compile():
    w = rf.Parameter([2.0], requires_grad=False)

    def loss(x):
        return (w * w * x).sum() * len({1, 2}.union({3}))

    with pytest.warns(rf.FallbackWarning):
        (by_w,), by_x = rf.grad(lambda ws, x: reaching(ws, loss, x), (0, 1))([w], rf.Tensor([5.0]))
    assert (by_w.item(), by_x.item()) == (60, 12) and not w.requires_grad
