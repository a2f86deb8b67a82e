"""Control flow, state and gradients in MindSpore programs. A fallback fails the test."""

import copy

import mindspore as ms
import numpy as np
import pytest
from mindspore import Parameter, ParameterTuple, Tensor, nn, ops
from mindspore.ops.operations import _grad_ops

from refluent import FallbackWarning
from refluent.runtime import tally

pytestmark = pytest.mark.filterwarnings("error::refluent.FallbackWarning")


@pytest.fixture(autouse=True)
def graph_mode():
    ms.set_context(mode=ms.GRAPH_MODE, device_target="CPU")
    yield
    ms.set_context(mode=ms.PYNATIVE_MODE)


@pytest.fixture(params=[ms.GRAPH_MODE, ms.PYNATIVE_MODE], ids=["graph", "pynative"])
def _both_modes(request, graph_mode):
    ms.set_context(mode=request.param)


both_modes = pytest.mark.usefixtures("_both_modes")


def i32(value):
    return Tensor(value, ms.int32)


def check(got, want, dtype=np.float32):
    if isinstance(want, tuple):
        assert type(got) is tuple
        for one, other in zip(got, want, strict=True):
            check(one, other, dtype)
        return
    assert isinstance(got, Tensor)
    np.testing.assert_allclose(got.asnumpy(), np.array(want, dtype), 1e-5, strict=True)


class Apply(nn.Cell):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def construct(self, *inputs):
        return self.function(*inputs)


class Squaring(nn.Cell):
    def construct(self, x, limit):
        while x < limit:
            x = x * x + 1
        return x


@both_modes
def test_gradient_of_a_loop_follows_its_trips_and_compiles_once():
    net = Squaring()
    gradients = Apply(lambda *inputs: ops.GradOperation(get_all=True)(net)(*inputs))
    with tally.counting() as seen:
        check(gradients(Tensor([2.0]), Tensor([2.0])), ([1], [0]))
        check(gradients(Tensor([2.0]), Tensor([30.0])), ([2080], [0]))
    assert seen.compiled == 1


def test_loop_variable_may_start_as_a_parameter():
    class Chase(nn.Cell):
        def __init__(self):
            super().__init__()
            self.start = Parameter(Tensor([-2.0]), name="start")

        def construct(self, x, y):
            x = self.start
            while y > x:
                x = y * y + 2
            return x * y

    gradients = ms.grad(Chase(), grad_position=(0, 1))
    check(gradients(Tensor([3.0]), Tensor([2.0])), ([0], [14]))
    check(gradients(Tensor([3.0]), Tensor([-5.0])), ([0], [-2]))


def test_only_graph_mode_compiles_a_cell():
    for mode, count in [(ms.GRAPH_MODE, 1), (ms.PYNATIVE_MODE, 0)]:
        ms.set_context(mode=mode)
        with tally.counting() as seen:
            check(Apply(Squaring())(Tensor(2.0), Tensor(30.0)), 677)
        assert seen.compiled == count


@both_modes
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_backward_operators_and_their_batches(dtype):
    x = np.array([[-1, 0.25, 4], [0.5, -0.5, 2]], dtype)
    dy = np.array([[1, 2, 3], [4, 5, 6]], dtype)
    both = Apply(lambda x, dy: (_grad_ops.SqrtGrad()(x, dy), _grad_ops.HShrinkGrad()(dy, x)))
    want = np.array([[[-0.5, 4, 0.375], [4, -5, 1.5]], [[1, 0, 3], [0, 0, 6]]])
    check(both(Tensor(x), Tensor(dy)), tuple(want), dtype)
    check(ms.vmap(both, in_axes=(1, -1))(Tensor(x), Tensor(dy)), tuple(want.mT), dtype)


@both_modes
def test_mutation_and_aliasing_are_those_of_pynative_mode():
    def change(x, y):
        alias = x
        alias += 1
        row = y.reshape(2, 1)[1]
        row[0] = 9
        x[0] = 5
        return alias

    x, y = Tensor([1.0, 2.0]), Tensor([3.0, 4.0])
    check((Apply(change)(x, y), x, y), ([2, 3], [5, 2], [3, 9]))


@both_modes
def test_assignment_writes_into_the_parameter():
    class Doubler(nn.Cell):
        def __init__(self):
            super().__init__()
            self.w = Parameter(Tensor([2.0]), name="w")

        def construct(self, x):
            old = self.w
            self.w = self.w * x
            self.w += 1
            return old * x

    net = Doubler()
    original = net.w
    check(net(Tensor([3.0])), [21])
    # The write happens, and has no gradient. What is read after it is still the weight.
    check(ms.grad(net, 0, net.w)(Tensor([3.0])), ([22], [3]))
    assert net.w is original
    check(net.w.value(), [22])
    with pytest.raises(ValueError, match="shape"):
        net.w.set_data(Tensor([1.0, 2.0]))


@both_modes
def test_cell_is_picked_by_a_tensor():
    cells = nn.CellList([nn.ReLU(), nn.Dense(2, 2, "ones", "zeros")])
    net, x = Apply(lambda index, x: cells[index](x)), Tensor([[-1.0, 4.0]])
    check((net(i32(0), x), net(i32(-1), x)), ([[0, 4]], [[3, 3]]))
    by_weights = ms.grad(net, None, cells.trainable_params())
    check(by_weights(i32(1), x), ([[-1, 4], [-1, 4]], [1, 1]))
    check(by_weights(i32(0), x), ([[0, 0], [0, 0]], [0, 0]))


def test_closures_lists_break_and_continue():
    def powers(x, count, *skipped):
        found = [x]

        def next_power():
            return found[-1] * x

        for i in range(10):
            if i >= count:
                break
            if i == skipped[0]:
                continue
            found.append(next_power())
        return found

    check(tuple(Apply(powers)(Tensor(2.0), i32(3), i32(1))), (2, 4, 8))
    check(ms.grad(powers)(Tensor(2.0), i32(3), i32(1)), 1 + 4 + 12)


def test_recursion():
    @ms.jit
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    check(ms.value_and_grad(power)(Tensor(2.0), i32(5)), (32, 80))


def test_branches_may_differ_in_shape_and_dtype():
    net = Apply(lambda x: x[0].astype(ms.float64) if x.sum() > 0 else x * x)
    check(net(Tensor([1.0, 2.0])), 1, np.float64)
    check(ms.grad(net)(Tensor([1.0, 2.0])), [1, 0])
    check(ms.grad(net)(Tensor([1.0, -2.0])), [2, -4])


def test_gradients_by_integers_are_truncated():
    gradients = ops.GradOperation(get_all=True)
    by_n, by_flag = gradients(lambda n, flag, scale: n * scale * flag)(i32(2), Tensor(True), 3.5)
    check(by_n, 3, np.int32)
    check(by_flag, False, np.bool_)


def test_weights_may_be_listed_in_compiled_code():
    net = nn.Dense(1, 1, "ones", "zeros")
    step = Apply(lambda x: ms.grad(net, None, ParameterTuple(net.trainable_params()))(x))
    check(step(Tensor([[3.0]])), ([[3]], [1]))


def test_set_train_reaches_a_cell_that_is_compiled_already():
    net, x = nn.SequentialCell(nn.Dropout(0.75)), ops.ones(4000)
    check(net(x), np.ones(4000))
    first, second = net.set_train()(x).asnumpy(), net(x).asnumpy()
    assert net[0].training and not np.array_equal(first, second)
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3])
    assert 0.7 < np.mean(first > 0) < 0.8


def test_training_step_compiles_once_whatever_the_rate():
    net = nn.Dense(1, 1, "zeros", has_bias=False)
    optimizer = nn.SGD(net.trainable_params(), 0.25)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer)
    with tally.counting() as seen:
        check(step(Tensor([[1.0]]), Tensor([[2.0]])), 4)
        ops.assign(optimizer.learning_rate, 0.5)
        check(step(Tensor([[1.0]]), Tensor([[2.0]])), 1)
    assert seen.compiled == 1
    check(net.weight, [[2]])
    check(optimizer.global_step, [2], np.int32)


def test_copy_of_a_compiled_cell_has_its_own_weights():
    net, x = nn.Dense(1, 1, "ones", "zeros"), Tensor([[3.0]])
    net(x)
    twin = copy.deepcopy(net)
    twin.weight.set_data(Tensor([[2.0]]))
    check((net(x), twin(x)), ([[3]], [[6]]))


def test_gradient_of_a_cell_that_does_not_compile():
    net, seen = nn.Dense(1, 1, "ones", "zeros"), set()

    def loss(x):
        seen.add(x.shape)
        return net(x) * x

    with pytest.warns(FallbackWarning):
        by_x, by_weights = ms.grad(loss, 0, net.trainable_params())(Tensor([[3.0]]))
    check((by_x, by_weights), ([[6]], ([[9]], [3])))
    assert seen == {(1, 1)}
