"""What a Paddle training script needs around its model: random numbers, data and checkpoints."""

import runpy
from pathlib import Path

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.io import DataLoader, Dataset, TensorDataset
from paddle.nn import initializer

import refluent as rf

pytestmark = pytest.mark.filterwarnings("error::refluent.FallbackWarning")


def test_a_seed_gives_the_same_numbers_eager_and_compiled():
    def draw():
        return paddle.rand([4]), paddle.randn([4]), nn.Dropout(0.8)(paddle.ones([4000]))

    paddle.seed(3)
    eager = draw(), draw()
    paddle.seed(3)
    compiled = paddle.jit.to_static(draw)
    for want in eager:
        for a, b in zip(compiled(), want, strict=True):
            np.testing.assert_allclose(a, b, 1e-6)
    assert not paddle.allclose(eager[0][0], eager[1][0])
    kept = eager[0][2].numpy()
    np.testing.assert_allclose(np.unique(kept), [0, 5], 1e-6)
    assert np.mean(kept == 0) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    ("given", "mean", "deviation"),
    [
        (initializer.Constant(2), 2, 0),
        (initializer.Assign(np.tile([1, 3], (100, 150))), 2, 1),
        (initializer.Normal(1, 0.5), 1, 0.5),
        (initializer.Uniform(0, 1), 0.5, 12**-0.5),
        (initializer.XavierUniform(), 0, 200**-0.5),
        (initializer.KaimingNormal(), 0, 50**-0.5),
        (None, 0, 200**-0.5),
    ],
)
def test_initializers(given, mean, deviation):
    paddle.seed(0)
    attr = paddle.ParamAttr("w", given)
    weight = paddle.create_parameter([100, 300], "float32", attr=attr)
    assert (weight.name, weight.dtype, weight.stop_gradient) == ("w", paddle.float32, False)
    assert weight.numpy().mean() == pytest.approx(mean, abs=0.01)
    assert weight.numpy().std() == pytest.approx(deviation, rel=0.02)


def test_each_parameter_has_its_own_rate_and_may_be_frozen():
    one = initializer.Constant(1)
    attrs = [paddle.ParamAttr(None, one, rate, trainable=bool(rate)) for rate in (1, 0.5, 0)]
    weights = [paddle.create_parameter([], "float32", attr=attr) for attr in attrs]
    method = paddle.optimizer.SGD(0.5, weights)
    sum(weights).backward()
    method.step()
    assert [w.item() for w in weights] == [0.5, 0.75, 1]


def test_a_loader_batches_shuffles_and_drops():
    class Squares(Dataset):
        def __getitem__(self, i):
            return np.float32([i]), i * i

        def __len__(self):
            return 5

    batches = list(DataLoader(Squares(), batch_size=2)())
    assert [y.tolist() for _, y in batches] == [[0, 1], [4, 9], [16]]
    assert (batches[0][0].dtype, batches[0][1].dtype) == (paddle.float32, paddle.int64)
    paddle.seed(0)
    loader = DataLoader(
        TensorDataset([paddle.arange(20)]), batch_size=6, shuffle=True, drop_last=True
    )
    first, second = ([i for (batch,) in loader for i in batch.tolist()] for _ in range(2))
    assert len(loader) == 3 and len(set(first)) == 18 and first != second


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1D(3), nn.Dropout(0.0))
        self.activation, self.again = nn.functional.relu, self.body[0]

    def forward(self, x):
        return self.activation(self.body(x))


def test_training_resumes_from_checkpoints(tmp_path):
    def start():
        net, schedule = Net(), paddle.optimizer.lr.StepDecay(0.1, 1, 0.5)
        return net, paddle.optimizer.Adam(schedule, parameters=net.parameters()), schedule

    def step(net, method, schedule):
        net.body[0](paddle.to_tensor([[1.0, 2.0]])).square().sum().backward()
        method.step()
        method.clear_grad()
        schedule.step()

    original, resumed, path = start(), start(), tmp_path / "new" / "state.pdparams"
    step(*original)
    paddle.save({"net": original[0].state_dict(), "method": original[1].state_dict(), 1: "a"}, path)
    state = paddle.load(path)
    assert state[1] == "a" and list(state["net"]) == list(original[0].state_dict())
    assert resumed[0].set_state_dict(state["net"]) == ([], [])
    resumed[1].set_state_dict(state["method"])
    step(*original)
    step(*resumed)
    assert resumed[1].get_lr() == 0.025
    np.testing.assert_array_equal(resumed[0].again.weight, original[0].again.weight)


def test_a_saved_layer_comes_back_for_inference(tmp_path):
    net, x = paddle.jit.to_static(Net()), paddle.to_tensor([[1.0, 2.0], [-3.0, 0.5]])
    net(x)
    paddle.jit.save(net, tmp_path / "net", [paddle.static.InputSpec([None, 2])])
    loaded = paddle.jit.load(tmp_path / "net")
    assert not loaded.training and loaded.again is loaded.body[0]
    np.testing.assert_array_equal(loaded(x), net.eval()(x))


def test_nothing_is_pickled(tmp_path):
    with pytest.raises(TypeError, match="`hook` is a function"):
        paddle.save({"hook": lambda: 0}, tmp_path / "a")
    (tmp_path / "b").write_bytes(b"\x80\x04\x95 from Paddle itself")
    with pytest.raises(rf.nn.CheckpointError, match="pickle"):
        paddle.load(tmp_path / "b")


def test_the_example_learns(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "paddle_program.py"))
    assert float(capsys.readouterr().out.split()[-1].rstrip("%")) > 95
