"""Each program gives NumPy's value and the right gradient, eagerly and compiled."""

import numpy as np
import pytest

import refluent as rf
from refluent.functional import eager
from tensor.programs import PROGRAMS, arguments, finite_differences


def tracked():
    return [rf.Tensor(x, requires_grad=True) for x in arguments()]


def assert_gradients(program, found):
    for got, want in zip(found, finite_differences(program, arguments()), strict=True):
        np.testing.assert_allclose(0 * want if got is None else got, want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("program", PROGRAMS)
def test_eager(program):
    leaves = tracked()
    result = program(*leaves)
    assert type(result) is rf.Tensor
    assert result.item() == program(*arguments())
    result.backward()
    assert_gradients(program, [leaf.grad for leaf in leaves])


@pytest.mark.parametrize("program", PROGRAMS)
def test_compiled_node(program):
    leaves = tracked()
    result = rf.jit(program, strict=True)(*leaves)
    assert type(result) is rf.Tensor
    assert result.item() == pytest.approx(program(*arguments()), rel=1e-12)
    result.backward()
    assert_gradients(program, [leaf.grad for leaf in leaves])


@pytest.mark.parametrize("program", PROGRAMS)
def test_backward_inside_compiled_code(program):
    leaves = tracked()
    rf.jit(lambda: program(*leaves).backward(), strict=True)()
    assert_gradients(program, [leaf.grad for leaf in leaves])


@pytest.mark.parametrize("program", PROGRAMS)
def test_tape_on_arrays(program):
    result, pullback, _ = eager.vjp_by_tape(program, arguments(), False)
    assert type(result) is np.float64
    assert result == program(*arguments())
    gradients = pullback(1.0)
    assert {type(gradient) for gradient in gradients} == {np.ndarray}
    assert_gradients(program, gradients)
