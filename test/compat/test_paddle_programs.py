"""Paddle programs that write in place, branch on tensors and reach outside themselves."""

import copy
import warnings

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.jit import to_static
from paddle.jit.sot import psdb, symbolic_translate
from paddle.jit.sot.utils import FallbackError, InnerError, strict_mode_guard

import refluent as rf
from refluent.runtime import tally

pytestmark = pytest.mark.filterwarnings("error::refluent.FallbackWarning")
both = pytest.mark.parametrize("mode", [lambda f: f, to_static], ids=["eager", "compiled"])


def tensor(value):
    return paddle.to_tensor(value, "float32")


def leaf(value):
    return paddle.to_tensor(value, "float32", stop_gradient=False)


def check(got, want, dtype=np.float32):
    assert type(got) is paddle.Tensor
    np.testing.assert_allclose(got.numpy(), np.array(want, dtype), 1e-6, strict=True)


@both
@pytest.mark.parametrize("flag", [True, 1, 0])
def test_writes_are_seen_through_a_list_and_by_the_caller(mode, flag):
    def write(a, b, condition):
        held = [b]
        if condition > 0:
            a[0], b[1] = 3.0, 5.0
            return a.sum() + held[0][1] + b.sum()
        return None

    a, b = tensor([1, 2]), tensor([3, 4])
    result = mode(write)(a, b, flag if flag is True else paddle.to_tensor(flag))
    if flag:
        check(result, 18)
    else:
        assert result is None
    check(paddle.concat([a, b]), [3, 2, 3, 5] if flag else [1, 2, 3, 4])


def accumulate(a, b, steps):
    total = 0
    for step in steps:
        a[0], b[1] = 1, 2 * step + 1
        total += a[0] + a[1] + b[0] + 2 * b[1]
    return total


@both
def test_a_total_that_starts_as_a_python_zero(mode):
    check(mode(accumulate)(tensor([1, 2]), tensor([3, 4]), range(10)), 260)
    assert mode(accumulate)(tensor([1, 2]), tensor([3, 4]), range(0)) == 0


def test_python_drives_a_loop_over_an_iterator_whose_body_is_compiled():
    with tally.counting() as seen, pytest.warns(rf.FallbackWarning, match="drives the loop"):
        total = symbolic_translate(accumulate)(tensor([1, 2]), tensor([3, 4]), iter(range(10)))
    check(total, 260)
    assert seen.compiled


def test_strict_mode_refuses_a_fallback_before_any_effect_but_allows_a_graph_break():
    def opaque(x):
        factor = len({1, 2, x.size})
        return x * factor

    a, steps = tensor([7, 2]), iter(range(3))
    with strict_mode_guard(True):
        with pytest.raises(FallbackError, match="range_iterator"):
            symbolic_translate(accumulate)(a, a, steps)
        with pytest.raises(FallbackError):
            symbolic_translate(lambda x: psdb.fallback())(a)
        with pytest.warns(rf.FallbackWarning):
            check(symbolic_translate(opaque)(a), [14, 4])
    assert list(steps) == [0, 1, 2]


def test_markers_for_the_translator_change_no_value():
    def marked(x):
        psdb.breakgraph()
        psdb.fallback()
        return x + 1

    check(symbolic_translate(marked)(tensor(1)), 2)
    check(symbolic_translate(psdb.check_no_breakgraph(lambda x: x * 3))(tensor(1)), 3)
    with pytest.raises(InnerError):
        symbolic_translate(psdb.check_no_breakgraph(marked))(tensor(1))


@both
def test_strided_writes_through_views_of_a_listed_tensor(mode):
    def write(tensors):
        tensors[0][0, 0::2] = 1.0
        first = tensors[0]
        first[:, 1::2] = first[:, 1::2] + 2
        element = first[0, 0]
        first[0, 0] = 9.0
        return tensors, element

    given = [tensor([[4, 5, 6, 7]])]
    result, element = mode(write)(given)
    assert result is given
    check(given[0], [[9, 7, 1, 9]])
    check(element, 9)


@both
def test_an_overwritten_value_gets_no_gradient(mode):
    def overwrite(x):
        doubled = x * 2
        doubled[:] = x * 3
        return doubled

    x = leaf([4, 4])
    mode(overwrite)(x).sum().backward()
    check(x.grad, [3, 3])


OFFSET = paddle.to_tensor([1.0])


def test_a_layer_reads_globals_and_attributes_on_each_call():
    class Net(nn.Layer):
        def __init__(self):
            super().__init__()
            self.weights = []

        def forward(self, x):
            x = OFFSET * 2 + x
            for i in range(len(self.weights)):
                x = nn.functional.linear(weight=self.weights[i].T, x=x)
            return x

    net, one = Net(), paddle.to_tensor(1.0).astype("int")
    assert to_static(net) is net
    check(net(one), [3])
    twin = copy.deepcopy(net)
    net.weights.append(tensor([[2], [5]]))
    check(net(one), [6, 15])
    check(twin(one), [3])


@both
def test_shapes_leave_and_enter_compiled_code(mode):
    @paddle.no_grad()
    def describe(x, other):
        return paddle.shape(x), x.shape, x.shape == other, x.shape[1:] + (1,), f"{x.shape}"  # noqa: RUF005

    x = paddle.ones([2, 3])
    sizes, shape, is_same, joined, text = mode(describe)(x, x.shape)
    check(sizes, [2, 3], np.int64)
    assert type(shape) is type(joined) is paddle.Size
    assert (shape, is_same, joined, text) == ((2, 3), True, [3, 1], "[2, 3]")


@both
def test_a_tensor_of_one_element_is_a_number(mode):
    def use(x, n):
        for _ in range(n):
            x = x * 2
        return x[:n], int(n), float(n), [10, 20, 30][n], hasattr(n, "nothing")

    part, *numbers = mode(use)(tensor([1, 2, 3]), paddle.to_tensor([2]))
    check(part, [4, 8])
    assert numbers == [2, 2.0, 30, False]


@both
def test_a_list_of_run_time_length_is_joined_along_any_axis(mode):
    def powers(x, n):
        terms = [x]
        while len(terms) < n:
            terms.append(terms[-1] * x)
        return paddle.concat(terms, axis=1)

    check(mode(powers)(tensor([[2], [3]]), paddle.to_tensor(3)), [[2, 4, 8], [3, 9, 27]])


@both
@pytest.mark.parametrize(
    ("error", "action"),
    [
        (TypeError, lambda x, n: x + n),
        (TypeError, lambda x, n: x < n),
        (TypeError, lambda x, n: n + n.astype("int32")),
        (TypeError, lambda x, n: x * (x > 0)),
        (ValueError, lambda x, n: n // (n - 1)),
        (AssertionError, lambda x, n: bool(x)),
        (ValueError, lambda x, n: x.add_(x)),
        (NotImplementedError, lambda x, n: (n * n).backward()),
    ],
)
def test_what_paddle_refuses(mode, error, action):
    with pytest.raises(error):
        mode(action)(leaf([1, 2]), paddle.to_tensor([1, 2]))


def test_numpy_gives_a_copy_even_of_a_tracked_tensor():
    source = np.ones(2, np.float32)
    x = paddle.to_tensor(source, stop_gradient=False)
    source[0] = x.numpy()[1] = np.asarray(x)[1] = 5
    check(x, [1, 1])


def test_gradients_accumulate_until_they_are_cleared():
    x = leaf([1, 2])
    hidden = x * x
    hidden.backward(retain_graph=True)
    hidden.backward(tensor([10, 0]))
    check(x.grad, [22, 4])
    assert hidden.grad is None
    with pytest.raises(RuntimeError, match="retain_graph"):
        hidden.backward()
    x.clear_grad()
    check(x.grad, [0, 0])
    x.clear_gradient(False)
    assert x.grad is None


@both
def test_a_gradient_penalty_reaches_the_weights(mode):
    def penalty(layer, x):
        slope = paddle.grad((layer(x) ** 2).sum(), x, create_graph=True)[0]
        return slope.sum()

    layer = nn.Sequential(nn.Linear(1, 1, nn.initializer.Constant(3), False), nn.ReLU())
    loss = mode(penalty)(layer, leaf([[2], [-1]]))
    check(loss, 36)
    loss.backward()
    check(layer[0].weight.grad, [[24]])


@both
def test_third_order_through_writes_and_compiled_calls(mode):
    def power(x):
        y = x * x
        y[0] = y[0] * y[1]
        return y[:1] * x[0]

    x = leaf([2, 3])
    result = mode(power)(x)
    for want in ([108, 48], [108, 72], [54, 72]):
        result = paddle.grad(result[0], x, create_graph=True)[0]
        check(result, want)


@both
def test_gradient_descent_on_an_input_in_a_loop(mode):
    def slopes(x, n):
        total = paddle.zeros([2])
        for i in range(n):
            total = total + paddle.grad(x * x * i, x)[0]
        return total

    check(mode(slopes)(leaf([1, 2]), 4), [12, 24])


def test_a_leaf_made_in_a_compiled_function_is_left_to_python():
    def slope(x):
        x.stop_gradient = False
        hidden = x * 2
        return paddle.grad(hidden * hidden + hidden, [hidden, x])

    with pytest.warns(rf.FallbackWarning, match="requires_grad"):
        by_hidden, by_input = to_static(slope)(tensor([1, 2]))
    check(by_hidden, [5, 9])
    check(by_input, [10, 18])


def test_compilation_can_be_turned_off():
    function = to_static(lambda x: (psdb.in_sot(), paddle.jit.not_to_static(abs)(x)))
    paddle.jit.enable_to_static(False)
    try:
        assert not function(tensor(-1))[0]
    finally:
        paddle.jit.enable_to_static(True)
    is_compiled, value = function(tensor(-1))
    assert is_compiled
    check(value, 1)


def test_an_input_that_does_not_fit_its_spec_gives_a_warning():
    class Net(nn.Layer):
        @to_static(input_spec=[paddle.static.InputSpec([None, 2])], full_graph=True)
        def forward(self, x):
            return x.sum(-1)

    with warnings.catch_warnings(action="error"):
        check(Net()(tensor([[1, 2]])), [3])
    with pytest.warns(UserWarning, match="does not fit"):
        check(Net()(tensor([1, 2])), 3)


def test_what_is_missing_says_so(monkeypatch):
    for missing in (lambda: paddle.fft, lambda: nn.Conv3D, lambda: tensor(1).kron):
        with pytest.raises(AttributeError, match="not supported by Refluent"):
            missing()
    with pytest.raises(NotImplementedError, match="return_mask"):
        nn.MaxPool2D(2, return_mask=True)(paddle.ones([1, 1, 2, 2]))
    monkeypatch.delenv("REFLUENT_DEVICE", raising=False)
    with pytest.raises(RuntimeError, match="REFLUENT_DEVICE"):
        paddle.set_device("npu")
    assert paddle.set_device("cpu") == paddle.CPUPlace() == tensor(1).place
    monkeypatch.setenv("REFLUENT_DEVICE", "cpu")
    assert not paddle.is_compiled_with_cuda()
