"""Members, state, checkpoints, and what compiled code guards of a module."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import refluent as rf
from refluent import nn

X = np.arange(6, dtype=np.float32).reshape(3, 2)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.gain = nn.Linear(2, 2), 2.0
        self.rest = nn.ModuleDict({"norm": nn.BatchNorm1d(2), "last": rf.jit(nn.Linear(2, 2))})
        self.rest["last"].weight = self.first.weight
        self.register_buffer("scratch", np.ones(2, np.float32), persistent=False)

    def forward(self, x):
        x = self.first(x)
        for layer in self.rest.values():
            x = layer(x)
        return x * self.gain * self.scratch


NAMES = ["first.weight", "first.bias", "rest.norm.weight", "rest.norm.bias", "rest.last.bias"]


def test_members_are_listed_once_in_order():
    model = Tied()
    for listing in (Tied.named_parameters, rf.jit(Tied.named_parameters, strict=True)):
        assert [name for name, _ in listing(model)] == NAMES
        assert listing(model)[0][1] is model.first.weight
    assert [name for name, _ in model.named_modules()][2:] == ["rest", "rest.norm", "rest.last"]
    assert "rest.last.weight" in model.state_dict() and "scratch" not in model.state_dict()
    assert model.buffers()[0] is model.scratch
    assert "(first): Linear(in_features=2, out_features=2)" in repr(model)
    del model.rest
    model.first.bias = None
    assert list(model.state_dict()) == ["first.weight"]


def test_tying_weights_after_compiling_is_noticed():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    count = rf.jit(lambda: len(model.parameters()), strict=True)
    assert count() == 4
    model[1].weight = model[0].weight
    assert count() == 3


def test_a_compiled_module_follows_its_attributes():
    model = Tied().eval()
    compiled = rf.jit(model, strict=True)

    def compilations():
        assert_allclose(compiled(X).numpy(), model(X).numpy(), rtol=1e-4, atol=1e-6)
        return compiled.cache_info().compilations

    assert compilations() == 1
    model.gain, model.first.bias = -3.0, rf.Parameter([5, 6], np.float32)
    nn.init.orthogonal_(model.first.weight)
    assert compilations() == 1
    compiled.train()
    assert compilations() == 2 and model.rest["norm"].num_batches_tracked.item() == 2
    model.rest["more"] = nn.Tanh()
    assert compilations() == 3


def test_an_error_points_at_the_users_line():
    class Wrong(nn.Module):
        layer = nn.Linear(5, 2)

        def forward(self, x):
            return self.layer(x)

    with pytest.raises(ValueError, match=r"shape \(3, 2\) does not fit") as caught:
        rf.jit(Wrong(), strict=True)(X)
    assert "return self.layer(x)" in str(caught.traceback[-1].statement)


def test_containers():
    layers = nn.Sequential({"a": nn.ReLU(), "b": nn.Tanh()}).append(nn.Softsign())
    assert [name for name, _ in layers.named_children()] == ["a", "b", "2"]
    layers[-1] = nn.Flatten(0)
    sliced = rf.jit(lambda x: layers[1:](x), strict=True)
    assert_allclose(sliced(-X), np.tanh(-X).ravel(), rtol=1e-6)
    with pytest.raises(TypeError, match="a Module is needed"):
        layers.append(np.tanh)
    with pytest.raises(NotImplementedError, match="ModuleList does not define"):
        nn.ModuleList(layers)(X)


def test_copies_and_conversions_keep_ties():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.BatchNorm1d(2))
    model[1].weight = weight = model[0].weight
    twin = copy.deepcopy(model.to(np.float64))
    assert twin[0].weight is twin[1].weight is not weight is model[0].weight
    assert weight.dtype == np.float64 and weight.is_leaf and weight.requires_grad
    assert model[2].num_batches_tracked.dtype == np.int64
    assert not model.requires_grad_(False)(X).requires_grad


def test_wrong_members_and_settings():
    layer = nn.Linear(2, 2)
    with pytest.raises(TypeError, match="`weight` is a parameter"):
        layer.weight = layer.weight * 2
    with pytest.raises(TypeError, match="ReLU takes the arguments"):
        nn.ReLU(inplace=True)
    with pytest.raises(ValueError, match="reduction must be"):
        nn.MSELoss("average")


def test_a_state_that_does_not_fit_changes_nothing():
    layer = nn.Linear(2, 3)
    before = layer.weight.numpy().copy()
    with pytest.raises(ValueError, match=r"bias has the shape \(2,\).*unexpected: extra"):
        layer.load_state_dict({"weight": X, "bias": X[0], "extra": X})
    with pytest.raises(ValueError, match="missing: bias"):
        layer.load_state_dict({"weight": X})
    assert_array_equal(layer.weight.numpy(), before)
    assert layer.load_state_dict({"weight": X, "x": X}, strict=False) == (["bias"], ["x"])
    assert_array_equal(layer.weight.numpy(), X)


def test_a_checkpoint_round_trips(tmp_path):
    model, other, path = Tied(), Tied(), tmp_path / "model.safetensors"
    model(X)
    nn.save({"model": model.state_dict(), "epoch": 3, "empty": {}, "view": X.T[::-1]}, path)
    loaded = nn.load(path)
    other.load_state_dict(loaded["model"])
    assert_array_equal(other.eval()(X).numpy(), model.eval()(X).numpy())
    assert (loaded["epoch"].tolist(), loaded["empty"]) == (3, {})
    assert_array_equal(loaded["view"], X.T[::-1])
    nn.save({"a/b": X}, path)
    assert list(nn.load(path)) == ["a/b"]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model"
    nn.save({"x": X}, path)
    with pytest.raises(TypeError, match="`x` is not an array of real numbers"):
        nn.save({"x": print}, path)
    with pytest.raises(FileNotFoundError, match="absent/model"):
        nn.save({"x": X}, tmp_path / "absent/model")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space left"):
        nn.save({"x": X + 1}, path)
    assert list(tmp_path.iterdir()) == [path]
    assert_array_equal(nn.load(path)["x"], X)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "is truncated"),
        (lambda data: data[:20], "is truncated"),
        (lambda data: data[:3], "is truncated"),
        (lambda data: b"", "is empty"),
        (lambda data: b"<html>Not found</html>", "is not a safetensors file"),
        (lambda data: pickle.dumps({"x": [1.0]}), "pickles are never loaded"),
        (lambda data: data.replace(b'"F16", ', b'"BF16",'), "holds `x` as BF16"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, damage, message):
    header = b'{"x":{"dtype":"F16", "shape":[2],"data_offsets":[0,4]}}'
    path = tmp_path / "model"
    path.write_bytes(damage(len(header).to_bytes(8, "little") + header + bytes(4)))
    with pytest.raises(nn.CheckpointError, match=f"{path}.*{message}"):
        nn.load(path)


def test_initialisers():
    rf.random.seed(0)
    weight, init = rf.Parameter(np.zeros((200, 50, 2), np.float32)), nn.init
    for fill, deviation in [
        (init.xavier_uniform_, (2 / 500) ** 0.5),
        (lambda w: init.xavier_normal_(w, init.calculate_gain("tanh")), 5 / 3 * (2 / 500) ** 0.5),
        (init.kaiming_uniform_, (2 / 100) ** 0.5),
        (lambda w: init.kaiming_normal_(w, 1.0, "fan_out"), (1 / 400) ** 0.5),
    ]:
        assert fill(weight).numpy().std() == pytest.approx(deviation, rel=0.02)
    columns = init.orthogonal_(weight, 2).numpy().reshape(200, 100)
    assert_allclose(columns.T @ columns, 4 * np.eye(100), atol=1e-5)
    assert weight.is_leaf and weight.dtype == np.float32


def test_the_library_is_loaded_on_first_use():
    script = (
        "import sys, refluent as rf; assert 'refluent.nn' not in sys.modules;"
        " rf.optim.SGD, rf.nn.save; assert 'safetensors' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
