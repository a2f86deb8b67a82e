"""A whole training step is one compiled function, and does what the eager one does."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import refluent as rf
from refluent import nn, optim

rng = np.random.default_rng(0)
IMAGES, LABELS = rng.normal(size=(3, 6, 1, 4, 4)), rng.integers(0, 3, (3, 6))


def network():
    rf.random.seed(0)
    features = nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2)
    return nn.Sequential(*features, nn.Flatten(), nn.Dropout(0.25), nn.Linear(8, 3)).to(np.float64)


def loss_of(model, x, y):
    return nn.functional.cross_entropy(model(x), y)


def by_backward(model, optimizer, x, y):
    optimizer.zero_grad()
    loss = loss_of(model, x[0], y[0])
    loss.backward()
    optimizer.step()
    return loss


def by_value_and_grad(model, optimizer, x, y):
    loss, gradients = nn.value_and_grad(loss_of, model)(model, x[0], y[0])
    optimizer.step(gradients)
    return loss


def an_epoch(model, optimizer, x, y):
    total = 0.0
    for i in range(len(x)):
        total += by_backward(model, optimizer, x[i:], y[i:]).item()
    optimizer.zero_grad()
    return np.float64(total)


@pytest.mark.parametrize("step", [by_backward, by_value_and_grad, an_epoch])
def test_a_step_compiles_once(step):
    start, compiled, results = network(), rf.jit(step, strict=True), []
    for run in (an_epoch if step is an_epoch else by_backward, compiled):
        model, losses = copy.deepcopy(start), []
        optimizer = optim.SGD(model.parameters(), momentum=0.9)
        rf.random.seed(1)
        for rate in (0.1, 1, 0.05):
            optimizer.lr = rate
            losses.append(run(model, optimizer, IMAGES, LABELS).item())
        results.append([losses, *(x.numpy() for x in model.state_dict().values())])
    for got, want in zip(*results, strict=True):
        assert_allclose(got, want, atol=1e-10)
    assert model[1].num_batches_tracked.item() == (9 if step is an_epoch else 3)
    assert np.abs(model[0].weight.numpy() - start[0].weight.numpy()).min() > 1e-4
    assert compiled.cache_info().compilations == 1


def test_gradients_for_each_example():
    model = network().eval()
    gradients = nn.value_and_grad(lambda x, y: loss_of(model, x[None], y[None]), model)
    _, batched = rf.jit(rf.vmap(gradients), strict=True)(IMAGES[0], LABELS[0])
    loss_of(model, IMAGES[0], LABELS[0]).backward()
    for lanes, parameter in zip(batched, model.parameters(), strict=True):
        assert_allclose(lanes.numpy().mean(0), parameter.grad.numpy(), atol=1e-12)


def test_a_checkpointed_block_draws_and_counts_once():
    results = []
    for wrap in (lambda f: f, rf.checkpoint):
        model = network()
        differentiate = nn.value_and_grad(wrap(loss_of), model)
        _, gradients = rf.jit(differentiate, strict=True)(model, IMAGES[0], LABELS[0])
        arrays = [x.numpy() for x in (*gradients, *model.buffers())]
        results.append([*arrays, rf.random.default_generator.state.copy()])
    for got, want in zip(*results, strict=True):
        assert_allclose(got, want, atol=1e-12)
