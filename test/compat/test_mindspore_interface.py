"""The MindSpore names that are not operations: settings, bookkeeping, data and errors."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn, ops
from mindspore.common import initializer as init
from mindspore.dataset import GeneratorDataset, NumpySlicesDataset
from mindspore.ops.operations import _grad_ops

X = Tensor([[1.0, 5.0], [3.0, 2.0]])


@pytest.fixture(autouse=True)
def default_context(monkeypatch):
    monkeypatch.delenv("REFLUENT_DEVICE", raising=False)
    yield
    ms.set_context(mode=ms.PYNATIVE_MODE, device_target="CPU")


@pytest.mark.parametrize("mode", [ms.GRAPH_MODE, ms.PYNATIVE_MODE])
def test_absent_device_is_an_error_until_overridden(mode, monkeypatch):
    ms.set_context(mode=mode)
    ms.set_device("Ascend")
    assert (ms.get_context("mode"), ms.get_context("device_target")) == (mode, "Ascend")
    for function in (nn.ReLU(), ops.abs, ms.jit(ops.abs), ms.grad(ops.abs), lambda x: x + 1):
        with pytest.raises(RuntimeError, match=r"Ascend.*REFLUENT_DEVICE"):
            function(X)
    monkeypatch.setenv("REFLUENT_DEVICE", "cpu")
    assert nn.ReLU()(X).tolist() == X.tolist()


def test_memory_is_shared_with_numpy_except_by_the_constructor():
    array = np.zeros(2)
    copied, shared = Tensor(array), Tensor.from_numpy(array)
    array[0] = 1
    copied.asnumpy()[1] = 2
    assert (copied.numpy().tolist(), shared.tolist()) == ([0, 2], [1, 0])
    assert (shared[0].item(), int(shared[:1]), float(shared[:1])) == (1.0, 1, 1.0)


def test_parameters_are_named_by_their_place():
    class Net(nn.Cell):
        def __init__(self, auto_prefix):
            super().__init__(auto_prefix=auto_prefix)
            self.scale = Parameter(Tensor(1.0), name="gain", requires_grad=False)
            self.layers = nn.CellList([nn.Dense(1, 1, has_bias=False)])
            self.layers.append(nn.Dense(1, 1))
            self.again = self.layers[0].weight

    net = Net(True)
    names = ["layers.0.weight", "layers.1.weight", "layers.1.bias"]
    assert list(net.parameters_dict()) == ["gain", *names]
    assert [parameter.name for parameter in net.trainable_params()] == names
    assert net.cells() == [net.layers] and not net.training
    assert Net(False).layers[1].bias.name == "1.bias"


@pytest.mark.parametrize(
    ("kind", "mean", "deviation"),
    [
        ("normal", 0, 0.01),
        (init.Normal(2, 1), 1, 2),
        (init.XavierUniform(), 0, (2 / 300) ** 0.5),
        (init.HeNormal(), 0, (2 / 100) ** 0.5),
        ("he_uniform", 0, (2 / 100) ** 0.5),
        ("ones", 1, 0),
        (0.5, 0.5, 0),
    ],
)
def test_initializers(kind, mean, deviation):
    ms.set_seed(1)
    values = init.initializer(kind, [200, 100], ms.float32).asnumpy()
    assert values.dtype == np.float32
    assert values.mean() == pytest.approx(mean, abs=deviation / 30)
    assert values.std() == pytest.approx(deviation, rel=0.03)
    ms.set_seed(1)
    np.testing.assert_array_equal(nn.Dense(100, 200, weight_init=kind).weight.asnumpy(), values)


def test_checkpoint_holds_a_net_and_its_optimizer(tmp_path):
    def training():
        net = nn.Dense(2, 2)
        optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9)
        return nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)

    first, second = training(), training()
    first(X, X)
    ms.save_checkpoint(first, str(tmp_path / "step"), append_dict={"epoch": 3})
    saved = ms.load_checkpoint(str(tmp_path / "step.ckpt"))
    assert ms.load_param_into_net(second, saved) == ([], ["epoch"])
    assert [first(X, X).item() for _ in range(2)] == [second(X, X).item() for _ in range(2)]

    misfit = nn.Dense(2, 2, "zeros")
    with pytest.raises(RuntimeError, match="`bias`"):
        ms.load_param_into_net(misfit, {"weight": saved["weight"], "bias": saved["weight"]})
    assert not misfit.weight.any()


def test_datasets():
    def rows(dataset):
        return [[column.tolist() for column in row] for row in dataset]

    slices = NumpySlicesDataset({"x": np.arange(5), "y": np.arange(5) * 10}, shuffle=False)
    batches = slices.map(lambda y: y + 1, "y").batch(2)
    assert rows(batches) == [[[0, 1], [1, 11]], [[2, 3], [21, 31]], [[4], [41]]]
    assert (batches.get_dataset_size(), len(slices.repeat(2).batch(4, True))) == (3, 2)
    assert next(batches.create_dict_iterator())["y"].tolist() == [1, 11]

    ordered = [[i] for i in range(50)]
    generated = GeneratorDataset(lambda: ((i,) for i in range(50)), ["x"])
    assert rows(generated) == rows(generated) == ordered
    for shuffled in (GeneratorDataset(range(50), "x"), generated.shuffle(10)):
        assert sorted(rows(shuffled)) == ordered != rows(shuffled)


def test_model_trains_and_evaluates(capsys):
    net = nn.Dense(2, 2, "zeros", "zeros")
    data = NumpySlicesDataset((X.asnumpy(), np.int32([0, 1])), ["x", "y"]).batch(2)
    optimizer = nn.SGD(net.trainable_params(), 1.0)
    model = ms.Model(net, nn.CrossEntropyLoss(), optimizer, metrics={"accuracy"})
    model.train(1, data, callbacks=[ms.train.LossMonitor()])
    assert capsys.readouterr().out.startswith("epoch: 1 step: 1, loss is 0.6931")
    np.testing.assert_allclose(model.predict(X).asnumpy(), [[3.25, -3.25], [0, 0]], atol=1e-6)
    model.train(20, data)
    assert model.eval(data) == {"accuracy": 1.0}


@pytest.mark.parametrize(
    ("error", "words", "action"),
    [
        (AttributeError, "mindspore.nn.Conv3d` is not supported", lambda: nn.Conv3d),
        (AttributeError, "Tensor.bincount` is not supported", lambda: X.bincount),
        (NotImplementedError, "not supported", lambda: X.backward()),
        (NotImplementedError, "save_graphs", lambda: ms.set_context(save_graphs=True)),
        (NotImplementedError, "data_format", lambda: nn.Conv2d(1, 1, 1, data_format="NHWC")),
        (ValueError, "device_target", lambda: ms.set_context(device_target="TPU")),
        (ValueError, "pad_mode='pad'", lambda: nn.Conv2d(1, 1, 1, padding=1)),
        (ValueError, "shape", lambda: nn.Dense(3, 2, weight_init=X)),
        (TypeError, "Tensor", lambda: X + np.ones(2)),
        (TypeError, "int32", lambda: nn.CrossEntropyLoss()(X, Tensor([0, 1]))),
        (TypeError, "int32", lambda: _grad_ops.SqrtGrad()(X.int(), X.int())),
        (TypeError, "float64", lambda: _grad_ops.HShrinkGrad()(X.double(), X.double())),
        (ValueError, "one shape", lambda: _grad_ops.SqrtGrad()(X, X[0])),
        (ValueError, "ambiguous", lambda: bool(X)),
        (RuntimeError, "same size", lambda: ms.vmap(ops.add)(X, X[:1])),
        (RuntimeError, "at least one", lambda: ms.vmap(ops.add, (None, None))(X, X)),
        (RuntimeError, "out_axes", lambda: ms.vmap(ops.abs, 0, None)(X)),
        (ValueError, "sens", lambda: ops.GradOperation(sens_param=True)(ops.abs)(X, X[0])),
        (ValueError, "has_aux", lambda: ms.grad(ops.abs, has_aux=True)(X)),
    ],
)
def test_errors(error, words, action):
    with pytest.raises(error, match=words):
        action()
