"""Tensors outside compiled code."""

import copy
import gc
import math
import pickle
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import refluent as rf
from refluent.tensor.gradients import gradients
from refluent.tensor.operations import apply


def leaf(*values):
    return rf.Tensor(np.array(values, float), requires_grad=True)


def test_constructor_copies_and_from_numpy_shares():
    array = np.arange(3.0)
    copied, shared = rf.Tensor(array, np.float32), rf.Tensor.from_numpy(array)
    shared[0] = 5
    shared.numpy()[1] = 6
    assert array.tolist() == [5, 6, 2]
    assert copied.tolist() == [0, 1, 2] and copied.dtype == np.float32


def test_dlpack_shares_memory_both_ways():
    array = np.zeros(2)
    np.from_dlpack(rf.Tensor.from_dlpack(array))[1] = 4
    assert array.tolist() == [0, 4]


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: rf.Tensor(["a"]), TypeError, "bools or numbers"),
        (lambda: rf.Tensor([1], requires_grad=True), TypeError, "floating-point"),
        (lambda: rf.Tensor.from_numpy([1.0]), TypeError, "NumPy array"),
        (lambda: rf.Tensor(1.0).backward(), RuntimeError, "does not depend"),
        (lambda: leaf(1, 2).backward(), ValueError, "needs a `gradient`"),
        (lambda: leaf(1, 2).backward(np.ones(3)), ValueError, r"shape \(3,\)"),
        (lambda: setattr(leaf(1), "grad", rf.Tensor([1, 2.0])), ValueError, "shape"),
        (lambda: leaf(1, 2)[:1].fill(0), RuntimeError, "changed in place"),
        (lambda: leaf(1)[3], IndexError, "out of bounds"),
        (lambda: leaf(1) + "a", TypeError, "unsupported operand"),
    ],
)
def test_wrong_use(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_types_follow_numpy():
    x = rf.Tensor([1, 2], np.int8)
    assert (x + 1).dtype == np.int8 and (x / 2).dtype == np.float64 and x.sum().dtype == np.int64
    assert type(np.ones(2) * x) is type(x[0]) is type(x > 1) is rf.Tensor
    assert type(rf.Parameter([1.0]) * 2) is rf.Tensor
    assert ["a", "b"][x[0]] == "b" and 2 in x and np.shape(x) == (2,)


def test_text():
    assert (
        repr(rf.Parameter([1.5, 2])) == "Parameter([1.5, 2. ], dtype=float64, requires_grad=True)"
    )
    assert f"{leaf(1, 2).sum():.2f} {leaf(1, 2)}" == "3.00 [1. 2.]"


def test_gradients_accumulate_in_the_leaf_dtype():
    x = rf.Tensor([1, 2], np.float32, requires_grad=True)
    (x * np.array([3.0, 4])).sum().backward()
    (x * x).backward(np.array([1, 10]))
    assert x.grad.tolist() == [5, 44] and x.grad.dtype == np.float32
    assert not x.grad.requires_grad


def test_second_backward_needs_retain_graph():
    x = leaf(3)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()
    assert x.grad.item() == 12


def test_detach_shares_memory_but_no_gradient():
    x = leaf(2, 3)
    y = x * 1
    (y * y.detach()).sum().backward()
    assert x.grad.tolist() == [2, 3]
    y.detach()[0] = 9
    assert y.tolist() == [9, 3]


def test_no_grad_is_a_decorator_and_is_per_thread():
    x, seen = leaf(1), []
    assert not rf.no_grad()(lambda: x * 2)().requires_grad
    with rf.no_grad():
        thread = threading.Thread(target=lambda: seen.append((x * 2).requires_grad))
        thread.start()
        thread.join()
        assert not x[:].requires_grad
        x -= 1
    assert seen == [True] and x.is_leaf and x.requires_grad and x.item() == 0


@pytest.mark.parametrize("how", ["no_grad", "numpy", "array", "compiled"])
def test_saved_values_survive_any_later_write(how):
    x, array = leaf(2, 3), np.array([5.0, 7])
    y = (x * x * array).sum()
    with rf.no_grad():
        writes = {
            "no_grad": lambda: x.fill(0),
            "numpy": lambda: x.numpy().fill(0),
            "array": lambda: array.fill(0),
            "compiled": lambda: rf.jit(lambda t: t.fill(0), strict=True)(x),
        }
        writes[how]()
    y.backward()
    assert x.grad.tolist() == [20, 42]


@pytest.mark.parametrize(
    "cut",
    [
        lambda x: np.asarray(x),
        lambda x: float(x[0]),
        lambda x: math.sin(x[0]),
        lambda x: np.zeros(2).__setitem__(slice(None), x),
        lambda x: np.add(x, 1, out=np.zeros(2)),
        lambda x: np.from_dlpack(x),
        lambda x: copy.deepcopy(x * 2),
        lambda x: x.view(np.float32),
    ],
)
def test_cutting_a_gradient_is_an_error_at_the_line(cut):
    with pytest.raises(RuntimeError, match=r"(test_eager_tensors|copy).py:\d+: .* would cut"):
        cut(leaf(1, 2))


def test_function_with_no_derivative_names_its_line():
    y = np.fft.fft(leaf(1, 2)).real.sum()
    with pytest.raises(rf.CaptureError, match=r"test_eager_tensors.py:\d+: `fft` has no gradient"):
        y.backward()


def test_gradients_by_any_tensor_leave_grad_alone():
    x, unused = leaf(1, 2), leaf(0)
    y = x * 3
    by_x, by_y, by_unused = gradients([(y * y).sum()], [x, y, unused])
    assert by_x.tolist() == [18, 36] and by_y.tolist() == [6, 12]
    assert by_unused is None and x.grad is None


def test_a_function_of_arrays_can_be_one_node():
    def softmax(x):
        powers = np.exp(x - x.max())
        return powers / powers.sum()

    x = leaf(0, math.log(3))
    apply(softmax, x)[0].backward()
    assert_allclose(x.grad, [3 / 16, -3 / 16])


def test_sliding_windows():
    x = leaf(1, 2, 3)
    np.lib.stride_tricks.sliding_window_view(x, 2).sum().backward()
    assert x.grad.tolist() == [1, 2, 1]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_new_leaves(duplicate):
    original = rf.Parameter([1.0, 2])
    original.name = "weight"
    original.sum().backward()
    twin = duplicate(original)
    twin.sum().backward()
    assert (type(twin), twin.name) == (rf.Parameter, "weight")
    assert twin.grad.tolist() == [2, 2] and original.grad.tolist() == [1, 1]


def test_long_tape():
    x = leaf(1, 0)
    u = rf.Tensor(np.zeros(30_000))
    u[0] = x[0]
    for i in range(1, len(u)):
        u[i] = u[i - 1]
    u[-1].backward()
    assert_array_equal(x.grad, [1, 0])


def test_nothing_waits_for_the_collector():
    square = rf.jit(lambda t: t.__imul__(t), strict=True)
    first = leaf(1, 2) * 1
    reference = weakref.ref(square(first))
    del first
    gc.collect()
    assert reference() is None
    gc.disable()
    try:
        x = leaf(1, 2)
        y = x * x
        y *= y
        square(y)
        references = [weakref.ref(x), weakref.ref(x.numpy().base), weakref.ref(y)]
        del x, y
        assert [reference() for reference in references] == [None] * 3
    finally:
        gc.enable()
