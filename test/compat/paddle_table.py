"""A use of each supported Paddle name. `paddle_table.json` has what Paddle 3.3.1 gave, eagerly.

To record that again, run this file with a Python that has Paddle itself. Each table is a layer, or
a function of the same inputs, that gives values by name, so it can run eagerly or be compiled.
"""

import json
import zlib
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F  # noqa: N812
from paddle import nn, optimizer

RECORD = Path(__file__).with_suffix(".json")


def noise(name, *shape):
    """The same in every version of NumPy."""
    places = np.arange(1, np.prod(shape, dtype=int) + 1)
    values = np.sin(places * places * 0.7 + zlib.crc32(name.encode()) % 100)
    return paddle.to_tensor(values.reshape(shape), "float32")


def inputs():
    x = paddle.to_tensor([[-3.5, -0.5, 0.0], [0.25, 2.0, 7.0]])
    y = paddle.to_tensor([[0.5, -0.75, 0.25], [0.125, 0.9, -0.3]])
    return x, y, paddle.to_tensor([[-7, 7, 0], [2, 1, 5]], "int32"), paddle.to_tensor([2, 0])


def operators(x, y, n, labels):
    written = x * 1
    written[0, 1:] = y[1, :2]
    written[written > 2] = -1
    written[1][0] = y[0, :1]
    alias = rebound = n * 1
    rebound += 1.5
    wide, half = paddle.to_tensor(2.0, "float64"), x.astype("float16")
    return {
        "+ - * /": (x + y, x - 2, 2 - x, x * y, x / y, 1 / y, -x, abs(x)),
        "// % **": (x % y, n // 2, n % 2, 9 // (n * n + 1), x**2, 2**y, n**2),
        "@": x @ y.T,
        "comparisons": (x < y, x <= 0, x > y, x >= 0, x == 0, x != 0, n < 1.5, n == 7),
        "logic": ((x > 0) & (y > 0), (x > 0) | (y > 0), (x > 0) ^ (y > 0), ~(x > 0)),
        "int with float": (
            n * 1.5,
            n / 2,
            n / (n * n + 1),
            x + labels[0],
            n + x[1, 1],
            (x > 0) + 1,
        ),
        "widths": (x + wide, x + x.astype("float64"), x.sum() + wide, n + labels[0], half + x),
        "arrays": (x + np.ones(3), x * np.float64(2)),
        "indexing": (x[1], x[:, ::2], x[1, -1], x[None, ..., 0], x[:, labels], x[labels[1]]),
        "more indexing": (x[[1]], x[x > 0], x[:, : labels[0]], x[::-1]),
        "index assignment": written,
        "+=": (alias, rebound),
        "iteration": [row * 2 for row in x],
        "bool int32 int64": (x.astype(paddle.bool), x.astype(paddle.int32), x.astype(paddle.int64)),
        "floats": (n.astype(paddle.float16), n.astype(paddle.float32), n.astype(paddle.float64)),
        "dtype names": (x.astype("int"), n.astype("float"), x.astype(np.int32), n.cast("float32")),
    }


def methods(x, y, n, labels):
    cube, changed = paddle.stack([x, y]), [x.clone() for _ in range(6)]
    changed[0].add_(y)
    changed[1].subtract_(y)
    changed[2].scale_(2.0, 1.0)
    changed[3].zero_()
    changed[4].fill_(3)
    changed[5].set_value(y)
    sizes = x.shape
    sizes[0] = 1
    return {
        "shape": (x.shape == [2, 3], x.shape == (2, 3), x.shape[1:] != (3,), [1, *sizes]),
        "shape as a list": (cube.shape[:-1] + [5], isinstance(x.shape, list), x.shape == [3]),  # noqa: RUF005
        "dtype ndim size": (x.dtype == paddle.float32, x.ndim, int(x.size), len(x), x.numel()),
        "item tolist": (x[1, 1].item(), n.tolist(), labels[:1].item(), float(x.max())),
        "numpy __array__": (paddle.to_tensor(x.numpy()), paddle.to_tensor(np.asarray(n))),
        "T reshape": (cube.T, x.reshape([3, -1]), cube.reshape([0, -1]), x.reshape(6)),
        "flatten": (cube.flatten(), cube.flatten(1), cube.flatten(0, 1)),
        "clone detach": (x.clone(), x.detach()),
        "sum": (x.sum(), x.sum(axis=1, keepdim=True), cube.sum([0, 2]), n.sum(), (x > 0).sum()),
        "mean": (x.mean(), x.mean(0), n.mean(), x.var(), x.std(1), x.var(unbiased=False)),
        "max min": (x.max(), x.max(1), n.min(axis=0, keepdim=True), x.prod(1), x.cumsum(1)),
        "abs sqrt exp log pow": (x.abs(), x.abs().sqrt(), y.exp(), (x + 4).log(), x.pow(2)),
        "arithmetic": (x.add(y), x.subtract(y), x.multiply(y), x.divide(y)),
        "in place": changed,
        "transpose squeeze": (cube.transpose([1, 2, 0]), x[None].squeeze(), x[:1].squeeze([0, 1])),
        "unsqueeze chunk": (x.unsqueeze(1), x.unsqueeze([0, -1]), x.chunk(3, 1)),
        "argmax": (x.argmax(), y.argmax(1), y.argmax(axis=0, keepdim=True), y.argmin(-1)),
        "any all": ((x > 0).any(), (x > 0).all(1)),
        "stop_gradient grad": (x.stop_gradient, (x * 2).stop_gradient, x.grad),
    }


def creation(x, y, n, labels):
    target = paddle.zeros([2, 3])
    paddle.assign(y, target)
    draws = paddle.rand([2, 3]), paddle.randn([4], "float64"), paddle.randint(2, 5, [50])
    return {
        "to_tensor": [paddle.to_tensor(v) for v in (1.5, 2, True, [1, 2.5], np.ones(2), x)],
        "to_tensor dtype": (
            paddle.to_tensor([1, 2], "float32"),
            paddle.to_tensor(x, dtype="int32"),
        ),
        "zeros ones": (paddle.zeros([2]), paddle.ones((1, 2), "int64"), paddle.zeros([], "int32")),
        "tensor shapes": (paddle.ones(paddle.shape(x)), paddle.zeros([labels[0], 1])),
        "full": (paddle.full([1], 3), paddle.full([2], 2.5, "int32"), paddle.full([], x[1, 1])),
        "like": (paddle.zeros_like(n), paddle.ones_like(x, "int64"), paddle.full_like(x, 2)),
        "arange": (paddle.arange(3), paddle.arange(1, 2, 0.25), paddle.arange(3, dtype="float32")),
        "linspace eye": (paddle.linspace(0, 1, 3), paddle.eye(2, 3)),
        "fill_constant": paddle.tensor.fill_constant(shape=[2], dtype="int32", value=4),
        "assign": (
            paddle.assign(x),
            paddle.assign(np.ones(2, np.int32)),
            paddle.assign([1.5]),
            target,
        ),
        "rand randn randint": [draw * 0 == 0 for draw in draws[:2]],
        "ranges": (((draws[0] >= 0) & (draws[0] < 1)).all(), draws[2].min(), draws[2].max()),
        "shape": paddle.shape(x),
        "in_dynamic_mode": paddle.in_dynamic_mode(),
    }


def functions(x, y, n, labels):
    return {
        "reshape": (paddle.reshape(x, [-1]), paddle.reshape(x=x, shape=paddle.shape(y.T))),
        "concat": (paddle.concat([x, y]), paddle.concat((x, y), axis=-1), paddle.stack([x, y], 1)),
        "mean sum": (paddle.mean(x, -1), paddle.sum(x, axis=[]), paddle.sum(n, 0, "float32")),
        "abs tanh": (paddle.abs(n), paddle.tanh(x, name="label")),
        "exp log sqrt": (paddle.exp(y), paddle.log(x), paddle.sqrt(n), paddle.rsqrt(x + 4)),
        "sin cos": (
            paddle.sin(x),
            paddle.cos(x),
            paddle.floor(y),
            paddle.sign(x),
            paddle.square(x),
        ),
        "matmul": (paddle.matmul(x, y, transpose_y=True), paddle.matmul(x, y, True)),
        "products": (paddle.matmul(x[0], y[1]), paddle.dot(x, y), paddle.bmm(x[None], y.T[None])),
        "maximum minimum": (paddle.maximum(x, y), paddle.minimum(x, y[0])),
        "clip": (paddle.clip(x, -1, 1), paddle.clip(n, min=0), paddle.clip(x, max=y[0, 0])),
        "where": (paddle.where(x > 0, x, y), paddle.where(x > 0, x, 0.0), paddle.nonzero(n)),
        "argmax": (paddle.argmax(y, axis=1, dtype="int32"), paddle.argmax(x)),
        "topk": (paddle.topk(y, 2), x.topk(1).indices, paddle.topk(n, 1, axis=0, largest=False)),
        "sort": (paddle.sort(y, descending=True), paddle.argsort(y, 0)),
        "split": (paddle.split(x, 2), paddle.split(x, [1, -1], axis=1), paddle.unbind(x, 1)),
        "transpose flatten": (paddle.transpose(x, perm=[1, 0]), paddle.flatten(x)),
        "squeeze unsqueeze": (paddle.squeeze(x[:, :1], axis=1), paddle.unsqueeze(x, axis=-1)),
        "tril triu": (paddle.tril(x), paddle.triu(n, 1)),
        "cast scale": (paddle.cast(x, "int64"), paddle.scale(x, 2.0, 1.0, False)),
        "einsum": (paddle.einsum("ij,kj->ik", x, y), paddle.einsum("ij->j", x)),
        "allclose": (paddle.allclose(x, y), paddle.allclose(x, x + 0.01, atol=0.1)),
        "equal": (paddle.equal(x, y), paddle.equal_all(x, x), paddle.less_than(x, y)),
        "gather expand": (paddle.gather(x, labels, 1), paddle.expand(x, [2, -1, 3])),
        "tile flip": (paddle.tile(x, [1, 2]), paddle.flip(x, 1), paddle.add_n([x, y])),
        "accuracy": [paddle.metric.accuracy(y, labels[:, None], k) for k in (1, 2)],
    }


def functional(x, y, n, labels):
    image, ignoring = x.reshape([1, 1, 2, 3]), paddle.to_tensor([-100, 1])
    return {
        "linear": (F.linear(x, y.T), F.linear(x=x, weight=y.T, bias=y[:, 0])),
        "activations": (F.relu(x), F.sigmoid(x), F.gelu(x), F.gelu(x, True), F.leaky_relu(x)),
        "softmax": (F.softmax(x), F.softmax(x, 0, "float64"), F.log_softmax(x, axis=0)),
        "dropout": (F.dropout(x, 0.8, training=False), F.dropout(x, 0.0), F.dropout(x, 1.0)),
        "downscale": F.dropout(x, 0.8, training=False, mode="downscale_in_infer"),
        "pad": (F.pad(x, [1, 0, 0, 2], value=9.0), F.pad(image, [1, 0, 0, 1], mode="reflect")),
        "pad of an image": (
            F.pad(image, [1, 0, 0, 2]),
            F.pad(image, [1, 0, 0, 1], data_format="NHWC"),
        ),
        "one_hot": F.one_hot(labels, 4),
        "conv2d": F.conv2d(
            image, y.reshape([3, 1, 1, 2]), x[1], padding=[0, 1, 2, 0], stride=[1, 2]
        ),
        "max_pool2d": (F.max_pool2d(image, 2), F.max_pool2d(image, 2, ceil_mode=True)),
        "layer_norm": (F.layer_norm(x, 3, y[0], y[1]), F.layer_norm(image, [2, 3], y.flatten())),
        "cross_entropy": (F.cross_entropy(x, labels), F.cross_entropy(x, labels[:, None])),
        "unreduced": [F.cross_entropy(x, c, reduction="none") for c in (labels, labels[:, None])],
        "weighted": (F.cross_entropy(x, labels, y[0].abs()), F.cross_entropy(x, ignoring)),
        "soft": F.cross_entropy(x, F.softmax(y), soft_label=True, reduction="none"),
        "probabilities": F.cross_entropy(F.softmax(x), labels, use_softmax=False),
        "smoothed": F.cross_entropy(x, labels, label_smoothing=0.1),
        "mse_loss": (F.mse_loss(x, y), F.mse_loss(x, y[0], "sum"), F.l1_loss(x, y, "none")),
    }


class Activations(nn.Layer):
    def __init__(self):
        super().__init__()
        self.plain = nn.LayerList([nn.ReLU(), nn.Sigmoid(), nn.Tanh(), nn.GELU(), nn.LeakyReLU()])
        self.plain.append(nn.Softmax(axis=0))
        self.stack = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2, bias_attr=False))
        self.named = nn.Sequential(("norm", nn.LayerNorm(3)), ("drop", nn.Dropout(0.0)))
        self.embedding, self.batch = nn.Embedding(4, 2, padding_idx=0), nn.BatchNorm1D(3)
        self.scale = self.create_parameter([3])
        self.register_buffer("offset", paddle.zeros([3]))

    def forward(self, x, y, n, labels):
        return {
            "activations": [layer(x) for layer in self.plain],
            "Sequential Linear": (self.stack(x), self.stack[0](x), self.named(x)),
            "Embedding": self.embedding(labels),
            "BatchNorm1D": (self.batch(x), self.batch._mean * 1, self.batch._variance * 1),
            "members": (x * self.scale + self.offset, self.training, len(self.sublayers())),
            "MSELoss": (nn.MSELoss()(x, y), nn.MSELoss(reduction="none")(x, y)),
            "CrossEntropyLoss": nn.CrossEntropyLoss(reduction="sum")(x, labels),
            "BCEWithLogitsLoss": nn.BCEWithLogitsLoss(pos_weight=x[1])(x, y.abs()),
        }


class Images(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("image", paddle.zeros([2, 2, 5, 4]))
        self.conv, self.batch = nn.Conv2D(2, 2, 3), nn.BatchNorm2D(2)
        self.same = nn.Conv2D(2, 2, (2, 3), 2, "SAME", groups=2, bias_attr=False)
        self.last = nn.Conv2D(4, 1, 2, padding=1, padding_mode="reflect", data_format="NHWC")
        self.pools = nn.LayerList([nn.MaxPool2D(2), nn.AvgPool2D(3, 2, 1), nn.AdaptiveAvgPool2D(2)])
        self.flatten = nn.Flatten()

    def forward(self, x, y, n, labels):
        return {
            "Conv2D": (self.conv(self.image), self.same(self.image), self.last(self.image)),
            "BatchNorm2D": (self.batch(self.image)[0, :, 0], self.batch._variance * 1),
            "pools Flatten": [self.flatten(pool(self.image)) for pool in self.pools],
        }


class Sequences(nn.Layer):
    def __init__(self):
        super().__init__()
        self.simple, self.gru = nn.SimpleRNN(3, 2), nn.GRU(3, 2, time_major=True)
        self.lstm = nn.LSTM(3, 2, direction="bidirect")
        self.attention = nn.MultiHeadAttention(4, 2, need_weights=True)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 3, dropout=0.0), 2)

    def forward(self, x, y, n, labels):
        steps = paddle.stack([x, y])
        tokens = paddle.concat([x, y]).reshape([1, 3, 4])
        return {
            "SimpleRNN": self.simple(steps),
            "GRU": self.gru(steps, y[None, :, :2]),
            "LSTM": self.lstm(steps),
            "MultiHeadAttention": self.attention(
                tokens, attn_mask=paddle.tril(paddle.ones([3, 3])) > 0
            ),
            "TransformerEncoder": self.encoder(tokens),
        }


def _trained(kind, **settings):
    layer = filled(nn.Linear(3, 2))
    return layer, kind(parameters=layer.parameters(), **settings)


class Training:
    def __init__(self):
        self.schedules = optimizer.lr.StepDecay(0.1, 2), optimizer.lr.CosineAnnealingDecay(0.1, 4)
        clip = nn.ClipGradByGlobalNorm(0.5)
        self.pairs = {
            "SGD": _trained(optimizer.SGD, learning_rate=self.schedules[0], weight_decay=0.1),
            "Momentum": _trained(
                optimizer.Momentum, learning_rate=self.schedules[1], grad_clip=clip
            ),
            "Adam": _trained(optimizer.Adam, epsilon=0.1, weight_decay=0.2),
            "AdamW": _trained(optimizer.AdamW, learning_rate=0.1),
        }

    def __call__(self, x, y, n, labels):
        found = {}
        for name, (layer, method) in self.pairs.items():
            loss = (layer(x) ** 2).mean()
            loss.backward()
            if name == "SGD":
                method.minimize(loss)
                layer.clear_gradients()
            else:
                method.step()
                method.clear_grad()
            found[name] = loss.detach(), layer.weight.detach() * 1, layer.bias.grad * 1
        for schedule in self.schedules:
            schedule.step()
        return found


class Gradients:
    def __init__(self):
        self.w = paddle.to_tensor([0.0, 2.0, 2.0], stop_gradient=False)
        self.unused = paddle.to_tensor([1.0], stop_gradient=False)

    def __call__(self, x, y, n, labels):
        w = self.w
        hidden = w * y[0]
        frozen = w * 3
        frozen.stop_gradient = True
        with paddle.no_grad():
            constant = w * 5
        slope = paddle.grad(w * w * w, w, create_graph=True)[0]
        kinks = w.max() + F.relu(w).sum() + w.abs().sum() + paddle.maximum(w, x[1]).sum()
        kinks = kinks + paddle.clip(w, 0.0, 2.0).sum()
        return {
            "by an intermediate": paddle.grad(hidden * hidden + w, [hidden, w], y[1], True),
            "frozen": paddle.grad(w * frozen * constant, [w, self.unused], allow_unused=True),
            "second order": paddle.grad(slope, w),
            "ties and kinks": paddle.grad(kinks, w),
            "stop_gradient": [t.stop_gradient for t in (w, hidden, frozen, constant, w > 0)],
        }


def own_state(layer):
    """Paddle also lists a recurrent layer's weights under the names of its cells."""
    return {name: tensor for name, tensor in layer.state_dict().items() if ".cell" not in name}


def filled(layer):
    for name, tensor in own_state(layer).items():
        tensor.set_value(noise(name, *tensor.shape))
    return layer


def described(layer):
    return [[name, list(t.shape), t.stop_gradient] for name, t in own_state(layer).items()]


FUNCTIONS = operators, methods, creation, functions, functional
LAYERS = Activations, Images, Sequences
TABLES = {
    **{function.__name__: lambda function=function: function for function in FUNCTIONS},
    **{layer.__name__: lambda layer=layer: filled(layer()) for layer in LAYERS},
    "Training": Training,
    "Gradients": Gradients,
}


def plain(value):
    """As JSON. A tensor is a dict."""
    if isinstance(value, paddle.Tensor):
        array = value.numpy()
        values = [float(f"{item:.7g}") for item in array.ravel().tolist()]
        return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def evaluated(function):
    """What the third call gives, since some tables have state."""
    results = [function(*inputs()) for _ in range(3)]
    return {key: plain(value) for key, value in results[-1].items()}


def record():
    found = {"parameters": {layer.__name__: described(layer()) for layer in LAYERS}}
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
