"""Tensors do on a GPU what they do on the host, and stay there."""

import copy
import gc
import os
import pickle

import numpy as np
import pytest

import refluent as rf
from refluent import devices, nn, optim
from refluent.tensor.gradients import gradients

VALUES = np.linspace(-1, 2, 12).reshape(3, 4)


def arithmetic(x):
    return np.tanh(x @ x.T + 1).mean(axis=0) * x[:, 0] - np.arange(3.0)


def views_and_writes(x):
    y = x * 1
    row = y[1]
    row *= 3
    y[2, ::2] += x[0, 1::2]
    y[0, 0] = x[2, 3]
    y[:, 1:] = y[:, :-1]
    return y.T.reshape(-1) * y.ravel()


def picking(x):
    return np.concatenate([x[x > 0], x[[2, 2], [0, 0]], np.broadcast_to(x[1], (2, 4)).sum(axis=0)])


def saved_then_overwritten(x):
    y = x + 1
    z = np.sin(y)
    y[...] = 0
    return z


@pytest.mark.parametrize("program", [arithmetic, views_and_writes, picking, saved_then_overwritten])
@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_values_and_gradients(gpu, program, is_compiled):
    found = []
    for device in ("cpu", gpu):
        x = rf.Tensor(VALUES, device=device, requires_grad=True)
        y = (rf.jit(program, strict=True) if is_compiled and device == gpu else program)(x)
        y.backward(np.arange(y.size, dtype=float).reshape(y.shape))
        assert y.device == x.grad.device == device
        found.append((y.numpy(), x.grad.numpy()))
    for want, got in zip(*found, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-12)


def step(x):
    x += 1
    return x, x[1:], x * x


def test_data_stays_on_the_device_between_calls(gpu, counted):
    compiled, x = rf.jit(step, strict=True), rf.Tensor(np.zeros(5), device=gpu)
    with counted() as counts:
        same, view, square = compiled(x)
        view[...] = square[1:] * 7
        total = compiled(same)[2].sum()
    assert (counts["uploads"], counts["downloads"]) == (0, 0)
    assert same is x and total.device == gpu and total.item() == 4 + 4 * 64


def test_moving_copies_and_carries_gradients(device):
    x = rf.Tensor(VALUES.T, requires_grad=True)
    there = x.to(device)
    assert there.device == device and there.to(device) is there
    (there * there).to("cpu").sum().backward()
    assert x.grad.device == "cpu"
    np.testing.assert_array_equal(x.grad.numpy(), 2 * VALUES.T)


def test_reading_a_tensor(gpu):
    x = rf.Tensor([[1, 2], [3, 4]], np.float32, device=gpu)
    assert repr(x[0]) == f"Tensor([1., 2.], dtype=float32, device={gpu!r})"
    assert (str(x[1]), f"{x[1, 1]:.1f}", float(x[0, 1]), 3 in x) == ("[3. 4.]", "4.0", 2, True)
    assert [row.tolist() for row in x[::-1]] == [[3, 4], [1, 2]] and x[:0].numpy().shape == (0, 2)
    assert not x.numpy().flags.writeable and np.array(x).flags.writeable
    with pytest.raises(TypeError, match=r"\.to\('cpu'\)"):
        np.asarray(x)
    with pytest.raises(IndexError):
        x[2]
    with pytest.raises(IndexError):
        x[rf.Tensor([0, 2], device=gpu)]
    with pytest.raises(rf.CaptureError, match="`fft` cannot run on a GPU"):
        np.fft.fft(x)
    for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), rf.Tensor(x)):
        twin[0] = 0
        assert twin.device == gpu and twin.tolist() == [[0, 0], [3, 4]] != x.tolist()
    assert "device memory" in repr(x._data.layout)


def add(x, y):
    return x + y


def test_mixed_devices(gpu):
    here, there = rf.Tensor(np.ones(3)), rf.Tensor(np.ones(3), device=gpu)
    for mix in (add, rf.jit(add), lambda x, y: x.__setitem__(..., y)):
        for pair in ((here, there), (there, here)):
            with pytest.raises(rf.DeviceError, match=f"on '{gpu}' and on 'cpu'"):
                mix(*pair)
    with pytest.raises(rf.DeviceError, match="`add` is compiled for 'cpu'"):
        rf.jit(add, device="cpu")(there, there)
    assert (there + here.sum()).tolist() == (np.full(3, 3.0) + there).tolist() == [4, 4, 4]


def test_host_tensors_are_copied_over_like_arrays(gpu, counted):
    x = rf.Tensor(VALUES, requires_grad=True)
    with counted() as counts:
        y = rf.jit(add, device=gpu)(x, x)
        y.sum().backward()
    assert y.device == "cpu" and (x.grad.numpy() == 2).all() and counts["launches"] >= 2


def where_am_i(x):
    return x.device, x.to(x.device) is x, rf.Tensor(np.ones(2), device=x.device), x.numpy()


def test_compiled_code_knows_the_device(device):
    x = rf.Tensor(np.zeros(2), device=device)
    name, is_same, made, array = rf.jit(where_am_i, strict=True)(x)
    assert (name, is_same, made.device) == (device, True, device)
    assert array.flags.writeable == x.numpy().flags.writeable


def test_dlpack_shares_memory_and_keeps_it_alive(gpu, counted):
    gc.collect()
    before = devices.get(gpu).memory()["in_use"]
    x = rf.Tensor(VALUES, device=gpu)
    with counted() as counts:
        y = rf.Tensor.from_dlpack(x[::2, 1:])
    assert not (counts["uploads"] or counts["downloads"] or counts["launches"])
    y[...] = 9
    assert y.device == gpu and x[2].tolist() == [VALUES[2, 0], 9, 9, 9]
    np.testing.assert_array_equal(np.from_dlpack(x, device="cpu"), x.numpy())
    with pytest.raises((BufferError, RuntimeError), match="device"):
        np.from_dlpack(x)
    del x
    assert y.tolist() == [[9] * 3] * 2
    del y
    gc.collect()
    assert devices.get(gpu).memory()["in_use"] == before


@pytest.mark.parametrize("gpu", ["cuda"], indirect=True)
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_dlpack_with_other_libraries(gpu, name):
    library = pytest.importorskip(name)
    ours = rf.Tensor(VALUES, device=gpu) * 2
    theirs = library.from_dlpack(ours)
    theirs += 1
    back = rf.Tensor.from_dlpack(theirs[1:])
    back *= 3
    assert theirs.tolist() == ours.tolist() == ((VALUES * 2 + 1) * [[1], [3], [3]]).tolist()


def trained(device, *, is_compiled):
    rf.random.seed(0)
    model = nn.Sequential(nn.Linear(4, 5), nn.LayerNorm(5), nn.Dropout(0.2), nn.Linear(5, 3))
    optimizer = optim.Adam(model.to(device).parameters(), lr=0.01)

    def train(x, labels):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    run = rf.jit(train, strict=True) if is_compiled else train
    batch = rf.Tensor(VALUES, np.float32, device=device), rf.Tensor([0, 2, 1], device=device)
    losses = [run(*batch).item() for _ in range(3)]
    model.load_state_dict(model.state_dict())
    optimizer.load_state_dict(optimizer.state_dict())
    assert {p.device for p in model.parameters()} == {device}
    return losses, run, batch


@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_training(gpu, counted, is_compiled):
    want = trained("cpu", is_compiled=False)[0]
    got, run, batch = trained(gpu, is_compiled=is_compiled)
    np.testing.assert_allclose(got, want, rtol=1e-4)
    with counted() as counts:
        run(*batch)
    # The generator's state goes over and back; the weights and their moments do not.
    assert counts["uploads"] <= 3 and not counts["host_routines"]


def test_a_gradient_of_a_gradient(device):
    x = rf.Tensor(VALUES, device=device, requires_grad=True)
    (slope,) = gradients([(x * x * x).sum()], [x], create_graph=True)
    slope.sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), 6 * VALUES)


def energy(x):
    return (np.sin(x) * x).sum()


def energy_in_python(x):
    os.getpid()
    return energy(x)


@pytest.mark.filterwarnings("ignore::refluent.FallbackWarning")
@pytest.mark.parametrize("function", [energy, energy_in_python])
def test_transforms_take_and_give_device_tensors(gpu, function):
    x, expected = rf.Tensor(VALUES, device=gpu), np.cos(VALUES) * VALUES + np.sin(VALUES)
    pulled = rf.vjp(function, x)[1](1.0)[0]
    for found in (rf.grad(function)(x), rf.vmap(rf.grad(function))(x), pulled):
        assert found.device == gpu
        np.testing.assert_allclose(found.numpy(), expected)
