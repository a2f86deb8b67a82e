"""A use of each supported MindSpore name. `mindspore_table.json` has what MindSpore 2.10 gave.

To record that again, run this file with a Python that has MindSpore itself. Each table is a cell,
or a function of the same inputs, that gives values by name, so it can run eagerly or be compiled.
"""

import json
import zlib
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import Parameter, ParameterTuple, Tensor, nn, ops
from mindspore.ops import composite as C  # noqa: N812
from mindspore.ops import functional as F  # noqa: N812
from mindspore.ops import operations as P  # noqa: N812
from mindspore.ops.operations import _grad_ops as G  # noqa: N812

RECORD = Path(__file__).with_suffix(".json")


def noise(name, *shape):
    """The same in every version of NumPy."""
    places = np.arange(1, np.prod(shape, dtype=int) + 1)
    return np.sin(places * places * 0.7 + zlib.crc32(name.encode()) % 100).reshape(shape)


def inputs():
    x = Tensor([[-3.5, -0.5, 0.0], [0.25, 2.0, 7.0]])
    y = Tensor([[0.5, -0.75, 0.25], [0.125, 0.9, -0.3]])
    return x, y, Tensor([[-7, 7, 0], [2, 1, 5]], ms.int32), Tensor([2, 0], ms.int32)


def operators(x, y, n, labels):
    written = x * 1
    written[0, 1:] = y[1, :2]
    written[written > 2] = -1
    alias = rebound = n * 1
    rebound += 1.5
    return {
        "+ - * /": (x + y, x - 2, 2 - x, x * y, x / y, 1 / y, -x, abs(x)),
        "// % **": (x // y, x % y, n // 2, n % 2, 9 // (n * n + 1), x**2, 2**y, n**2),
        "// 0": n // (n * 0),
        "@": x @ y.T,
        "comparisons": (x < y, x <= 0, x > y, x >= 0, x == 0, x != 0, n < y, n == 7),
        "logic": ((x > 0) & (y > 0), (x > 0) | (y > 0), ~(x > 0)),
        "int with float": (n + x, n.astype(ms.int64) + x.astype(ms.float16), n * 1.5, n / 2, n / 1),
        "widths": (x + Tensor(1, ms.float64), n + Tensor(1), x.astype(ms.float16) * 2.5),
        "indexing": (x[1], x[:, ::2], x[1, -1], x[None, ..., 0], x[:, labels], x[labels[1]]),
        "index assignment": written,
        "+=": (alias, rebound),
        "Tensor": (
            Tensor(1.5),
            Tensor([1, 2]),
            Tensor(True),
            Tensor((1, 2.5)),
            Tensor(2, ms.int32),
        ),
        "tensor": ms.tensor([1.0, 2.0], dtype=ms.float16),
        "bool_ int32 int64": (x.astype(ms.bool_), x.astype(ms.int32), x.astype(ms.int64)),
        "float16 float32 float64": (
            n.astype(ms.float16),
            n.astype(ms.float32),
            n.astype(ms.float64),
        ),
    }


def methods(x, y, n, labels):
    cube = ops.stack((x, y))
    return {
        "shape ndim size": (x.shape, x.ndim, x.size, len(x)),
        "dtype": (x.dtype == ms.float32, n.dtype == ms.float32),
        "astype": (x.astype("int"), n.astype("float"), x.astype(np.int32), x.astype("float16")),
        "sum": (x.sum(), x.sum(0), x.sum(axis=1, keepdims=True), x.sum((0, 1)), n.sum()),
        "sum by dim": (x.sum(dim=1, keepdim=True), (x > 0).sum(), x.sum(dtype=ms.float64)),
        "mean": (x.mean(), x.mean(1), x.mean(axis=0, keep_dims=True), n.mean(), n.mean(0)),
        "max": (x.max(), x.max(axis=1), x.max(axis=0, keepdims=True), x.max(1), x.max(dim=1)),
        "min": (x.min(), x.min(axis=1), x.min(axis=1, return_indices=True)),
        "var std": (x.var(), x.std(), x.var(1)),
        "reshape view": (x.reshape(3, 2), x.reshape((-1,)), x.view(6, 1), x.view((1, -1))),
        "transpose": (x.transpose(), x.transpose(1, 0), cube.transpose((1, 2, 0)), x.T),
        "transpose two axes": (cube.transpose(1, 2), cube.transpose(0, 2, 1), x.transpose(0, 1)),
        "flatten": (cube.flatten(), cube.flatten(start_dim=1), cube.flatten(0, 1)),
        "squeeze unsqueeze": (
            x[:1].squeeze(),
            x[None, :1].squeeze(1),
            x.squeeze(0),
            x.unsqueeze(-1),
        ),
        "swapaxes permute": (cube.swapaxes(0, 2), cube.permute(2, 0, 1), cube.permute((1, 0, 2))),
        "argmax": (y.argmax(), y.argmax(1), y.argmax(axis=0, keepdims=True), y.argmax(dim=1)),
        "abs float copy": (x.abs(), n.float(), x.copy()),
        "masked_fill": (x.masked_fill(y > 0, -1e9), n.masked_fill(y[0] > 0, 3)),
    }


def primitives(x, y, n, labels):
    cube = ops.stack((x, y))
    on, off = Tensor(1.0), Tensor(0.0)
    return {
        "Add TensorAdd Sub": (P.Add()(x, y), P.TensorAdd()(n, 1), P.Sub()(x, n)),
        "Mul Div RealDiv": (P.Mul()(x, 2), P.Div()(x, y), P.RealDiv()(x, y)),
        "Div RealDiv of integers": (P.Div()(n, n * 0 + 2), P.RealDiv()(n, n * 0 + 2)),
        "Neg AddN": (P.Neg()(x), P.AddN()([x, y, x])),
        "Less Greater Equal": (P.Less()(x, y), P.Greater()(x, 0), P.Equal()(n, x)),
        "ReLU Softmax GeLU": (P.ReLU()(x), P.Softmax()(x), P.Softmax(0)(x), P.GeLU()(x)),
        "Sqrt HShrink": (P.Sqrt()(x * x), P.HShrink()(x), P.HShrink(0.1)(x)),
        "ReduceSum": (P.ReduceSum()(x), P.ReduceSum(True)(x, 1), P.ReduceSum()(n, (0,))),
        "ReduceMean": (P.ReduceMean()(x), P.ReduceMean(keep_dims=True)(x, -1)),
        "ReduceMax": (P.ReduceMax()(x), P.ReduceMax(keep_dims=True)(cube, [0, 2])),
        "MatMul": (P.MatMul()(x, y.T), P.MatMul(True)(x, y), P.MatMul(transpose_b=True)(x, y)),
        "BatchMatMul": P.BatchMatMul(transpose_b=True)(cube, cube),
        "ExpandDims Reshape": (P.ExpandDims()(x, 1), P.Reshape()(x, (3, -1))),
        "Cast": (P.Cast()(x, ms.int32), P.Cast()(2, ms.float16)),
        "Concat Stack": (P.Concat()((x, y)), P.Concat(1)([x, y]), P.Stack(-1)([x, y])),
        "Transpose Gather": (P.Transpose()(cube, (2, 0, 1)), P.Gather()(x, labels, 1)),
        "OneHot": (P.OneHot()(labels, 3, on, off), P.OneHot(0)(labels, 2, on, off)),
        "Argmax Select": (P.Argmax()(y), P.Argmax(0, ms.int64)(y), P.Select()(x > y, x, y)),
        "Maximum Minimum Pow": (P.Maximum()(x, y), P.Minimum()(x, 0), P.Pow()(x, 2)),
        "Zeros Ones Fill": (P.Zeros()((2,), ms.int32), P.Ones()(2, ms.float32), P.OnesLike()(x)),
    }


def functions(x, y, n, labels):
    cube = ops.stack((x, y))
    return {
        "add mul": (F.add(x, y), F.mul(n, 2), ops.add(1, x)),
        "stop_gradient depend": (F.stop_gradient(x), F.depend(x, y)),
        "zeros ones": (ops.zeros((2, 1)), ops.zeros(2, ms.int32), F.ones((2,), dtype=ms.float16)),
        "zeros_like ones_like": (
            F.zeros_like(n),
            ops.ones_like(x),
            ops.ones_like(x, dtype=ms.int32),
        ),
        "abs sqrt exp log": (ops.abs(x), ops.sqrt(n * n), ops.exp(y), ops.log(y * y)),
        "sin cos tanh sigmoid": (ops.sin(x), ops.cos(x), ops.tanh(x), ops.sigmoid(x)),
        "relu gelu": (ops.relu(x), ops.gelu(x), ops.gelu(x, approximate="tanh")),
        "softmax log_softmax": (ops.softmax(x), ops.softmax(x, axis=0), ops.log_softmax(x, 0)),
        "matmul bmm": (ops.matmul(x, y[0]), ops.bmm(cube, cube.swapaxes(1, 2))),
        "cat stack": (ops.cat((x, y), axis=-1), ops.concat([n, n]), ops.stack([x, y], 1)),
        "split": (ops.split(x, 2, 1), ops.split(x, [1, 2], axis=-1), ops.split(x, 1)),
        "reshape transpose": (ops.reshape(x, (6,)), ops.transpose(x, (1, 0))),
        "where": (ops.where(x > 0, x, y), ops.where(x > 0, x, 0), ops.where(x > 0, 1.0, y)),
        "maximum minimum": (ops.maximum(x, y), ops.minimum(x, 0)),
        "clamp": (ops.clamp(x, -0.5, 2), ops.clamp(x, min=0), ops.clamp(n, max=3)),
        "sum": (ops.sum(x), ops.sum(x, 1), ops.sum(x, dim=0, keepdim=True), ops.sum(n)),
        "mean": (ops.mean(x), ops.mean(x, 1, True)),
        "argmax": (ops.argmax(y), ops.argmax(y, dim=1), ops.argmax(y, 0, True)),
        "arange": (ops.arange(3), ops.arange(1, 2, 0.25), ops.arange(4, dtype=ms.float32)),
        "tril triu": (ops.tril(x), ops.triu(x, 1), ops.tril(cube, diagonal=-1)),
        "one_hot": (ops.one_hot(labels, 3), ops.one_hot(labels, 3, Tensor(2.0), Tensor(-1.0), 0)),
        "dropout": (ops.dropout(x, 0.5, training=False), ops.dropout(x, 0.0)),
        "cross_entropy": (
            ops.cross_entropy(x, labels),
            ops.cross_entropy(x, labels, y[0].abs(), reduction="none"),
            ops.cross_entropy(x, labels, ignore_index=0, label_smoothing=0.1),
            ops.cross_entropy(x, ops.softmax(y), reduction="sum"),
        ),
        "mse_loss": (ops.mse_loss(x, y), ops.mse_loss(x, y[0], "none")),
        "clip_by_global_norm": (ops.clip_by_global_norm((x, y)), C.clip_by_global_norm([y], 9.0)),
    }


def backward_operators(x, y, n, labels):
    half_x, half_y = x.astype(ms.float16), y.astype(ms.float16)
    kinks = Tensor([[-3.0, 3.0, 6.0], [0.5, -0.5, 0.0]])
    return {
        "SqrtGrad": (G.SqrtGrad()(y, x), G.SqrtGrad()(half_y, half_x), G.SqrtGrad()(x, y)),
        "HShrinkGrad": (G.HShrinkGrad()(y, x), G.HShrinkGrad(0.125)(half_x, half_y)),
        "HShrinkGrad near lambd": G.HShrinkGrad(0.3)(half_x, half_y),
        "SoftShrinkGrad": (G.SoftShrinkGrad()(y, x), G.SoftShrinkGrad(0.1)(y, x)),
        "ReluGrad": (G.ReluGrad()(y, x), G.ReluGrad()(half_y, half_x)),
        "SigmoidGrad": G.SigmoidGrad()(y, x),
        "TanhGrad": G.TanhGrad()(y, x),
        "RsqrtGrad": G.RsqrtGrad()(y, x),
        "ReciprocalGrad": G.ReciprocalGrad()(y, x),
        "AbsGrad": G.AbsGrad()(x, y),
        "AsinGrad": G.AsinGrad()(y, x),
        "ACosGrad": G.ACosGrad()(y, x),
        "AtanGrad": G.AtanGrad()(x, y),
        "AsinhGrad": G.AsinhGrad()(y, x),
        "AcoshGrad": G.AcoshGrad()(y, x),
        "SoftplusGrad": G.SoftplusGrad()(y, x),
        "EluGrad": G.EluGrad()(x, y),
        "ReLU6Grad": (G.ReLU6Grad()(y, x), G.ReLU6Grad()(y, kinks)),
        "HSwishGrad": (G.HSwishGrad()(y, x), G.HSwishGrad()(y, kinks)),
        "HSigmoidGrad": (G.HSigmoidGrad()(y, x), G.HSigmoidGrad()(y, kinks)),
        "GeLUGrad": G.GeLUGrad()(y, x, P.GeLU()(x)),
        "BiasAddGrad": (G.BiasAddGrad()(x), G.BiasAddGrad()(x.reshape(1, 2, 3, 1))),
    }


class Transforms(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = Parameter(Tensor([1.0, 2.0, 3.0]), name="w")
        self.frozen = Parameter(Tensor(2.0), name="frozen", requires_grad=False)
        self.count = Parameter(Tensor([0], ms.int32), name="count", requires_grad=False)
        self.weights = ParameterTuple((self.w, self.frozen))

    def pair(self, x, y):
        return (x * y * self.w * self.frozen).sum(), x * x

    def kinks(self, x):
        return ops.relu(x) + ops.abs(x) + ops.maximum(x, x * 0) + (x * 0 + 1).max(), x.clamp(
            -0.5, 2
        )

    def scaled(self, x, factor, n):
        return x * factor * n

    def construct(self, x, y, n, labels):
        pair, weights = self.pair, self.weights
        F.assign(self.count, self.count + 1)
        P.AssignAdd()(self.count, Tensor([2], ms.int32))
        P.Assign()(self.count, self.count * 2)
        return {
            "assign Assign AssignAdd value": self.count.value() * 1,
            "GradOperation": (C.GradOperation()(pair)(x, y), ops.GradOperation(True)(pair)(x, y)),
            "get_by_list": C.GradOperation(get_by_list=True)(pair, weights)(x, y),
            "get_all get_by_list": C.GradOperation(True, True)(pair, weights)(x, y),
            "sens_param": C.GradOperation(sens_param=True)(pair)(x, y, (Tensor(3.0), y)),
            "numbers and integers": C.GradOperation(True)(self.scaled)(x, 1.5, n),
            "grad": (ms.grad(pair)(x, y), F.grad(pair, (1,))(x, y), ms.grad(pair, (0, 1))(x, y)),
            "weights": (ms.grad(pair, None, weights)(x, y), ms.grad(pair, 1, self.w)(x, y)),
            "has_aux": ms.grad(pair, has_aux=True)(x, y),
            "value_and_grad": ms.value_and_grad(pair, None, weights, has_aux=True)(x, y),
            "ties and kinks": ms.grad(self.kinks)(x),
            "vmap": (ms.vmap(pair)(x, y), F.vmap(pair, [0, None], (0, -1))(x, y[0])),
        }


def filled(cell):
    for name, parameter in cell.parameters_and_names():
        values = noise(name, *parameter.shape) / 2 + ("variance" in name)
        parameter.set_data(Tensor(values, parameter.dtype))
    return cell


def described(cell):
    return [[p.name, list(p.shape), p.requires_grad] for p in cell.get_parameters()]


class Activations(nn.Cell):
    def __init__(self):
        super().__init__()
        self.plain = nn.CellList([nn.ReLU(), nn.Tanh(), nn.Sigmoid(), nn.GELU(), nn.GELU(False)])
        self.more = nn.CellList([nn.LeakyReLU(), nn.Softmax(), nn.Softmax(0), nn.Dropout(p=0.5)])
        self.chain = nn.SequentialCell([nn.Dense(3, 4), nn.ReLU(), nn.Dense(4, 2, has_bias=False)])
        self.dense = nn.Dense(3, 2, activation="tanh")
        self.flatten, self.embedding = nn.Flatten(), nn.Embedding(3, 2)
        self.norm, self.wide_norm = nn.LayerNorm((3,)), nn.LayerNorm([3], 0, 1, epsilon=0.1)
        self.regressions = nn.CellList([nn.MSELoss(), nn.L1Loss(), nn.L1Loss("none")])
        self.entropy = nn.CrossEntropyLoss()
        self.sparse = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
        self.soft, self.binary = nn.SoftmaxCrossEntropyWithLogits(), nn.BCEWithLogitsLoss()

    def construct(self, x, y, n, labels):
        return {
            "ReLU Tanh Sigmoid GELU CellList": [cell(x) for cell in self.plain],
            "LeakyReLU Softmax Dropout": [cell(x) for cell in self.more],
            "Dense SequentialCell": (self.dense(x), self.dense(x[None]), self.chain(x)),
            "Flatten Embedding": (self.flatten(ops.stack((x, y))), self.embedding(labels)),
            "LayerNorm": (self.norm(x), self.wide_norm(x)),
            "MSELoss L1Loss": [cell(x, y) for cell in self.regressions],
            "CrossEntropyLoss": (self.entropy(x, labels), self.entropy(x, ops.softmax(y))),
            "SoftmaxCrossEntropyWithLogits": (self.sparse(x, labels), self.soft(x, ops.softmax(y))),
            "BCEWithLogitsLoss": self.binary(x, ops.sigmoid(y)),
        }


class Images(nn.Cell):
    def __init__(self):
        super().__init__()
        self.image = Tensor(noise("image", 1, 2, 5, 4), ms.float32)
        self.same = nn.Conv2d(2, 1, (2, 3), stride=2)
        self.padded = nn.Conv2d(2, 2, 2, 2, "pad", (1, 0, 2, 1), 2, group=2, has_bias=True)
        self.valid = nn.Conv2d(2, 1, 3, pad_mode="valid")
        self.largest = nn.CellList([nn.MaxPool2d(3), nn.MaxPool2d(2, 2, "same")])
        self.padded_largest = nn.MaxPool2d(3, 2, "pad", 1)
        self.means = nn.CellList([nn.AvgPool2d(2, 2), nn.AvgPool2d(3, 2, "same")])
        self.padded_mean = nn.AvgPool2d(3, 2, "pad", 1)
        self.inferring, self.learning = nn.BatchNorm1d(3), nn.BatchNorm2d(2).set_train()

    def construct(self, x, y, n, labels):
        image, learning = self.image, self.learning
        return {
            "Conv2d": (self.same(image), self.padded(image), self.valid(image)),
            "MaxPool2d": ([cell(image) for cell in self.largest], self.padded_largest(image)),
            "AvgPool2d": ([cell(image) for cell in self.means], self.padded_mean(image)),
            "BatchNorm1d BatchNorm2d": (self.inferring(x), learning(image[:, :, :2, :2])),
            "moving_mean moving_variance": (learning.moving_mean * 1, learning.moving_variance * 1),
        }


class Sequences(nn.Cell):
    def __init__(self):
        super().__init__()
        self.rnn, self.gru = nn.RNN(3, 2, has_bias=False), nn.GRU(3, 2, batch_first=True)
        self.lstm = nn.LSTM(3, 1, 2, bidirectional=True)
        self.attention = nn.MultiheadAttention(4, 2)
        self.layer = nn.TransformerEncoderLayer(4, 2, 3, 0.0, "gelu", norm_first=True)
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(4, 1, 3, batch_first=True), 2
        )
        self.words = Tensor(noise("words", 3, 2, 4), ms.float32)

    def construct(self, x, y, n, labels):
        steps, words, future = ops.stack((x, y)), self.words, ops.triu(ops.ones((3, 3)), 1) > 0
        return {
            "RNN": self.rnn(steps, None, Tensor([2, 1], ms.int32)),
            "GRU": self.gru(steps, y[None, :, :2]),
            "LSTM": self.lstm(steps),
            "MultiheadAttention": self.attention(words, words, words, y < 0, attn_mask=future),
            "TransformerEncoderLayer": self.layer(words, future),
            "TransformerEncoder": self.encoder(words),
        }


class Training(nn.Cell):
    """A step of each optimizer."""

    def __init__(self):
        super().__init__(auto_prefix=False)
        makers = {
            "SGD": nn.SGD,
            "SGD with more": lambda ps: nn.SGD(ps, 0.05, 0.9, 0.1, weight_decay=0.1),
            "Momentum": lambda ps: nn.Momentum(ps, [0.1, 0.05, 0.01], 0.9, 0.1),
            "Adam": lambda ps: nn.Adam(ps, 0.1, eps=0.01, weight_decay=0.1),
            "AdamWeightDecay": lambda ps: nn.AdamWeightDecay(ps, 0.01, weight_decay=0.5),
            "groups": lambda ps: nn.SGD([{"params": ps[2:], "lr": 0.3}, {"params": ps[:2]}], 0.01),
        }
        self.names, steps = tuple(makers), []
        for number, make in enumerate(makers.values()):
            net = filled(nn.SequentialCell(nn.Dense(3, 3), nn.LayerNorm((3,))))
            net.update_parameters_name(f"net{number}.")
            optimizer = make(net.trainable_params())
            steps.append(nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer))
        self.steps = steps

    def construct(self, x, y, n, labels):
        found = {}
        for name, step in zip(self.names, self.steps, strict=True):
            found[name] = step(x, y), [parameter * 1 for parameter in step.optimizer.parameters]
        return found


FUNCTIONS = operators, methods, primitives, functions, backward_operators
LAYERS = Activations, Images, Sequences
TABLES = {
    **{function.__name__: lambda function=function: function for function in FUNCTIONS},
    **{cell.__name__: lambda cell=cell: filled(cell()) for cell in LAYERS},
    "Transforms": Transforms,
    "Training": Training,
}


def plain(value):
    """As JSON. A tensor is a dict."""
    if isinstance(value, Tensor):
        array = value.asnumpy()
        values = [float(f"{item:.7g}") for item in array.ravel().tolist()]
        return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def evaluated(function):
    """What the third call gives, since some tables have state."""
    results = [function(*inputs()) for _ in range(3)]
    return {key: plain(value) for key, value in results[-1].items()}


def record():
    found = {"parameters": {cell.__name__: described(cell()) for cell in LAYERS}}
    found |= {name: evaluated(make()) for name, make in TABLES.items()}
    tables = [
        f"{json.dumps(name)}: {{\n"
        + ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
        + "\n}"
        for name, table in found.items()
    ]
    RECORD.write_text("{" + ",\n".join(tables) + "}\n")


if __name__ == "__main__":
    record()
