"""Both layers keep their tensors on the chosen device, and run eager operations there."""

import contextlib
import pickle

import mindspore as ms
import numpy as np
import paddle
import pytest

import refluent as rf
from refluent import devices

GPU = "cuda-sim"
VALUES = np.linspace(-1, 2, 6, dtype=np.float32).reshape(2, 3)
each_layer = pytest.mark.parametrize("make", [ms.Tensor, paddle.to_tensor], ids=["ms", "paddle"])


@pytest.fixture
def use(monkeypatch):
    """Chooses a device. The test starts on the CPU."""
    try:
        devices.get(GPU)
    except rf.DeviceError as error:
        pytest.skip(str(error))
    monkeypatch.setenv("REFLUENT_DEVICE", "cpu")
    return lambda device: monkeypatch.setenv("REFLUENT_DEVICE", device)


@contextlib.contextmanager
def counted():
    counts, before = {}, devices.get(GPU).counters()
    yield counts
    counts.update({name: n - before[name] for name, n in devices.get(GPU).counters().items()})


@each_layer
def test_a_tensor_moves_once_and_is_computed_with_there(use, make):
    x = make(VALUES)
    with counted() as counts:
        assert (x * x).device == "cpu"
    assert not any(counts.values())
    use(GPU)
    with counted() as counts:
        y = x * x * x
    assert (counts["uploads"], counts["downloads"], counts["launches"]) == (1, 0, 2)
    assert x.device == y.device == GPU
    for array in (y.numpy(), np.asarray(y)):
        np.testing.assert_allclose(array, VALUES**3, rtol=1e-6)
        array[...] = 0
    use("cpu")
    np.testing.assert_allclose((y * x).numpy(), VALUES**4, rtol=1e-6)
    assert x.device == y.device == "cpu"


@each_layer
def test_views_move_together(use, make):
    x = make(VALUES)
    row, same = x[1], x.detach()
    use(GPU)
    row[...] = row * row
    assert x.device == same.device == GPU
    np.testing.assert_array_equal(same.numpy(), [VALUES[0], VALUES[1] ** 2])


def test_a_moved_argument_does_not_compile_again(use):
    use(GPU)
    square = rf.jit(lambda x: x * x, strict=True)
    assert (ms.Tensor(VALUES) * ms.Tensor(VALUES)).device == GPU
    assert [square(ms.Tensor(VALUES)).device for _ in range(2)] == [GPU, GPU]
    assert square.cache_info().compilations == 1


def test_gradients_cross_a_change_of_device(use):
    x = paddle.to_tensor(VALUES, stop_gradient=False)
    square = x * x
    use(GPU)
    (square * x).sum().backward()
    assert x.is_leaf and x.grad.device == GPU
    np.testing.assert_allclose(x.grad.numpy(), 3 * VALUES**2, rtol=1e-6)


def test_making_tensors_does_not_need_the_device(use):
    use("absent")
    with pytest.raises(RuntimeError, match="REFLUENT_DEVICE"):
        ms.Tensor(VALUES) + 1
    weight = ms.Parameter(ms.Tensor(VALUES))
    ms.nn.Dense(3, 2)
    np.testing.assert_array_equal(weight.asnumpy(), VALUES)
    with pytest.raises(RuntimeError, match="REFLUENT_DEVICE"):
        np.negative(weight)


def test_an_optimizers_state_can_be_saved(use, tmp_path):
    use(GPU)
    optimizer = paddle.optimizer.Adam(parameters=[paddle.to_tensor(VALUES, stop_gradient=False)])
    state, path = optimizer.state_dict(), str(tmp_path / "adam.pdopt")
    state["state.0.exp_avg"][...] = VALUES
    paddle.save(state, path)
    for twin in (paddle.load(path), pickle.loads(pickle.dumps(state))):
        state["state.0.exp_avg"][...] = 0
        optimizer.set_state_dict(twin)
        assert state["state.0.exp_avg"].device == GPU
        np.testing.assert_array_equal(state["state.0.exp_avg"].numpy(), VALUES)


def mindspore_training():
    weight, x = ms.Parameter(ms.Tensor(VALUES), "weight"), ms.Tensor(VALUES)
    optimizer = ms.nn.Momentum([weight], 0.1, 0.9)
    slopes = ms.grad(lambda x: (weight * weight * x).sum(), None, [weight])
    return weight, lambda: optimizer(slopes(x))


def paddle_training():
    weight, x = paddle.to_tensor(VALUES, stop_gradient=False), paddle.to_tensor(VALUES)
    optimizer = paddle.optimizer.Momentum(0.1, 0.9, parameters=[weight])

    def step():
        (weight * weight * x).sum().backward()
        optimizer.step()
        optimizer.clear_grad()

    return weight, step


@pytest.mark.parametrize("training", [mindspore_training, paddle_training])
def test_training(use, training):
    use(GPU)
    weight, step = training()
    step()
    with counted() as counts:
        step()
    assert weight.device == GPU and counts["launches"]
    # MindSpore's learning rate is a tensor, and is read.
    assert counts["uploads"] == counts["host_routines"] == 0 and counts["downloads"] <= 1
    use("cpu")
    step()
    want, velocity = VALUES, 0
    for _ in range(3):
        velocity = 0.9 * velocity + 2 * want * VALUES
        want = want - 0.1 * velocity
    np.testing.assert_allclose(weight.numpy(), want, rtol=1e-5)
