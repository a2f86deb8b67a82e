"""What PyTorch cannot check: our own options, extreme values, run-time sizes and wrong use."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import refluent as rf
from refluent.nn import functional

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.normal(size=shape)


def test_uneven_padding():
    x, w = np.arange(1.0, 7).reshape(1, 1, 1, 6), np.ones((1, 1, 1, 3))
    assert functional.conv2d(x, w, stride=2, padding="same").ravel().tolist() == [6, 12, 11]
    got = functional.conv2d(x, w, stride=(1, 3), padding=((1, 0), (2, 0)))
    assert got[0, 0].tolist() == [[0, 0], [1, 9]]
    assert functional.max_pool1d(-x[0], 3, 2, "same").ravel().tolist() == [-1, -3, -5]
    got = functional.avg_pool1d(x[0], 3, 2, [(0, 1)], count_include_pad=False)
    assert got.ravel().tolist() == [2, 4, 5.5]


def test_sizes_found_at_run_time():
    def loss(x, w):
        y = functional.conv2d(x, w, stride=2, padding="same", padding_mode="circular")
        y = functional.max_pool2d(y, 2, ceil_mode=True)
        return (functional.adaptive_avg_pool2d(y, (1, 2)) ** 2).sum()

    static, dynamic = (rf.jit(rf.grad(loss, (0, 1)), strict=True) for _ in range(2))
    dynamic._history.dynamic_axes.update([(0, 0), (0, 2), (0, 3)])
    x, w = floats(2, 2, 9, 10), floats(3, 2, 3, 3)
    for got, want in zip(dynamic(x, w), static(x, w), strict=True):
        assert_allclose(got, want)


@pytest.mark.parametrize(("unbiased", "want"), [(True, 1.5), (False, 1.0)])
def test_the_running_variance(unbiased, want):
    mean, variance, x = np.zeros(1), np.ones(1), np.array([[1.0], [3.0]])
    functional.batch_norm(x, mean, variance, training=True, momentum=0.5, unbiased=unbiased)
    assert (mean[0], variance[0]) == (1, want)


def test_a_sequence_stops_at_its_length():
    x, weights = floats(4, 2, 3), (floats(8, 3), floats(8, 2))
    got, (h, c) = functional.recurrent("lstm", x, None, *weights, reverse=True, lengths=[4, 2])
    want, state = functional.recurrent("lstm", x[:2, 1:], None, *weights, reverse=True)
    assert_allclose(got[:2, 1:], want)
    assert_allclose((h[1:], c[1:]), state)
    assert not got[2:, 1].any() and got[:, 0].all()


def test_a_query_that_sees_nothing_gives_zeros():
    query, key, value = rf.Parameter(floats(2, 3)), floats(2, 3), floats(2, 4)
    output = functional.scaled_dot_product_attention(query, key, value, np.tri(2, k=-1, dtype=bool))
    output.sum().backward()
    assert_allclose(output.numpy(), [np.zeros(4), value[0]])
    assert_allclose(query.grad.numpy(), 0, atol=1e-15)


def test_dropout():
    rf.random.seed(0)
    x = rf.Parameter(np.ones((100, 100), np.float16))
    y = functional.dropout(x, 0.75)
    y.sum().backward()
    assert set(y.numpy().flat) == {0, 4} and y.dtype == np.float16
    assert y.numpy().mean() == pytest.approx(1, rel=0.05)
    assert_array_equal(x.grad.numpy(), y.numpy())
    assert not functional.dropout(x, 1.0).numpy().any()
    rows = functional.dropout(x, shape=(100, 1)).numpy()
    assert (rows == rows[:, :1]).all() and set(rows[:, 0]) == {0, 2}


def test_shapes_and_classes():
    x = np.array([[3.0, 4.0], [0.0, 0.0]])
    assert functional.normalize(x).tolist() == [[0.6, 0.8], [0, 0]]
    assert functional.pad(x, (1, 0, 0, 1), value=7).tolist() == [[7, 3, 4], [7, 0, 0], [7, 7, 7]]
    assert functional.one_hot(np.array([2, 0])).tolist() == [[0, 0, 1], [1, 0, 0]]
    losses = functional.cross_entropy(x[None], np.uint8([[1, 0]]), reduction="none", dim=-1)
    assert_allclose(losses, [[np.log1p(np.exp(-1)), np.log(2)]])


def extremes(x):
    row = x[None]
    return (
        *(f(x) for f in (functional.softmax, functional.sigmoid, functional.gelu, functional.mish)),
        *(functional.softplus(x), functional.elu(x), functional.gelu(x, "tanh")),
        functional.layer_norm(x, 6),
        functional.avg_pool1d(np.abs(row), 6),
        functional.cross_entropy(row, np.array([3])),
        functional.binary_cross_entropy_with_logits(x, np.ones_like(x)),
        functional.binary_cross_entropy(functional.hardsigmoid(x), np.ones(6) / 2) / 1000,
        functional.scaled_dot_product_attention(row, row, row),
        functional.conv1d(row, np.array([[[2, 2, 1, 1, 2, 2]]], x.dtype)),
    )


def test_float16_does_not_overflow():
    def summed(x):
        results = extremes(x)
        return sum([np.sum(y.astype(np.float32) ** 2) for y in results]) * 1e-6, results

    x = np.array([-60000, -300, -12, 0, 300, 60000], np.float16)
    gradient, results = rf.jit(rf.grad(summed, has_aux=True), strict=True)(x)
    assert np.isfinite(gradient).all()
    for got, want in zip(results, rf.jit(extremes, strict=True)(x.astype(float)), strict=True):
        assert got.dtype == np.float16
        assert_allclose(got, want, rtol=2e-3, atol=1e-6)


def test_layers_ignore_the_error_state_and_the_jit_switch(monkeypatch):
    monkeypatch.setenv("REFLUENT_DISABLE_JIT", "1")
    x = np.array([[-1000, 0, 1000]], np.float32)
    with np.errstate(all="raise"):
        assert functional.conv1d(functional.sigmoid(x), x[None, :, 1:]).tolist() == [[500, 1000]]


def test_nan_is_not_hidden():
    x = np.array([[np.nan, 1.0, 2.0, np.nan]])
    for function in (functional.relu, functional.relu6, functional.hardshrink):
        assert_array_equal(function(x), x)
    assert np.isnan(functional.max_pool1d(x, 2)).all()


IMAGE, WEIGHT, LOGITS = floats(1, 2, 4, 4), floats(2, 2, 3, 3), floats(2, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: functional.conv2d(IMAGE, WEIGHT, groups=2), ValueError, "does not fit a weight"),
        (lambda: functional.conv2d(IMAGE, WEIGHT, dilation=2), ValueError, "window of 5"),
        (lambda: functional.conv2d(IMAGE, WEIGHT, stride=0), ValueError, "at least 1"),
        (lambda: functional.conv2d(IMAGE, WEIGHT, stride=1.5), TypeError, "integer"),
        (lambda: functional.conv2d(IMAGE, WEIGHT, stride=2**62), ValueError, "at most"),
        (lambda: functional.conv2d(IMAGE, WEIGHT, padding=-1), ValueError, "at least 0"),
        (lambda: functional.conv2d(IMAGE, WEIGHT, LOGITS[0]), ValueError, "the bias should"),
        (lambda: functional.conv2d(LOGITS, WEIGHT), ValueError, "needs 4 dimensions"),
        (lambda: functional.conv2d(IMAGE * 1j, WEIGHT), TypeError, "real numbers"),
        (lambda: functional.max_pool2d(IMAGE, 2, padding=2), ValueError, "smaller than"),
        (lambda: functional.max_pool2d(IMAGE, 5), ValueError, "does not fit"),
        (lambda: functional.embedding(np.array([-1]), LOGITS), IndexError, "from 0 to 1"),
        (lambda: functional.cross_entropy(LOGITS, np.array([0, 3])), IndexError, "from 0 to 2"),
        (lambda: functional.cross_entropy(LOGITS, np.array([0])), ValueError, "labels should"),
        (lambda: functional.mse_loss(LOGITS[:, :1], LOGITS[:, 0]), ValueError, "the target has"),
        (lambda: functional.batch_norm(LOGITS[:1], None, None, training=True), ValueError, "few"),
        (lambda: functional.layer_norm(LOGITS, 2), ValueError, "does not end in"),
        (lambda: functional.dropout(LOGITS, 1.5), ValueError, "from 0 to 1"),
    ],
)
def test_wrong_use(call, error, message):
    for run in (call, rf.jit(call, strict=True)):
        with pytest.raises(error, match=message):
            run()
