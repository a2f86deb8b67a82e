"""Programs that once came out wrong under `grad` or `vmap`, reduced from generated ones."""

import numpy as np

import refluent as rf


def test_a_loop_that_breaks_within_a_loop_that_tests_first():
    def f(x, n):
        i = 0
        while i < 4:
            i += 1
            j = 0
            while True:
                j += 1
                if j > n:
                    break
                x *= 2
        return x

    assert rf.jit(rf.grad(f), strict=True)(np.float64(3), 2) == 256


def test_a_tape_that_leaves_a_checkpoint_is_not_taken_for_a_value():
    def f(a, n, flag):
        a, b = a.copy(), a * 2
        for _ in range(n):
            (a if flag else b)[:] -= a
        return (a * b).sum()

    gradients = rf.vmap(rf.grad(rf.checkpoint(f)), (0, None, None))
    second = rf.grad(rf.checkpoint(lambda *args: (gradients(*args) ** 2).sum()))
    x = np.arange(6.0).reshape(2, 3)
    assert np.array_equal(rf.jit(second, strict=True)(x, 1, np.False_), 8 * x)
