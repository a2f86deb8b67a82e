"""The conventions of `grad` and its kin, and what they say when they are misused."""

import collections
import pickle

import numpy as np
import pytest

import refluent as rf
from conformance.compare import assert_same

pytestmark = pytest.mark.filterwarnings("error::refluent.FallbackWarning")

Pair = collections.namedtuple("Pair", "a b")
X = np.array([1.0, 2.0, 3.0])


@pytest.fixture(params=["called", "compiled"])
def run(request):
    """Runs a function of no arguments as Python, or compiles it whole."""
    return lambda f: f() if request.param == "called" else rf.jit(f, strict=True)()


def test_containers_get_gradients_that_nest_alike(run):
    def loss(p, scale):
        return scale * (p["w"][0] @ p["w"][1]) + p["pair"].a ** 2

    tree = {"w": [X, X * 2], "pair": Pair(3.0, np.float32(1)), "nothing": None}
    want = {"w": [X * 4, X * 2], "pair": Pair(np.float64(6), np.float32(0)), "nothing": None}
    assert_same(run(lambda: rf.grad(loss, (0, -1))(tree, 2.0)), (want, np.float64(28)), "gradients")


def test_aux_and_keywords_pass_through(run):
    def loss(x, *, label):
        return (x * x).sum(), {"label": label, "double": 2 * x}

    aux = {"label": "a", "double": 2 * X}
    assert_same(run(lambda: rf.grad(loss, has_aux=True)(X, label="a")), (2 * X, aux), "grad")
    got = run(lambda: rf.value_and_grad(loss, has_aux=True)(X, label="a"))
    assert_same(got, ((np.float64(14), aux), 2 * X), "value_and_grad")


def test_gradients_are_fresh_arrays(run):
    a, b = run(lambda: rf.grad(lambda x, y: (x + y).sum(), (0, 1))(X, X))
    a[0] = 5
    np.testing.assert_array_equal(b, np.ones(3))


def test_writes_and_side_effects_happen_once(run, capsys):
    log, x, box = [], X.copy(), {"x": X.copy()}

    def noisy(x, box):
        print("called")
        log.append(len(log))
        x *= box["x"]
        box["seen"] = True
        return (x * x).sum()

    first, _ = run(lambda: rf.jacobian(rf.checkpoint(noisy), (0, 1))(x, box))
    np.testing.assert_array_equal(first, 2 * X**3)
    np.testing.assert_array_equal(x, X**2)
    assert (log, box["seen"], capsys.readouterr().out) == ([0], True, "called\n")


def test_an_exception_leaves_a_differentiated_function(run):
    def fussy(x):
        if x[0] > 0:
            raise KeyError("positive")
        return (x * x).sum()

    def attempt(x):
        try:
            return rf.grad(fussy)(x)
        except KeyError:
            return x

    assert_same(run(lambda: (attempt(X), attempt(-X))), (X, -2 * X), "results")


def test_vjp_and_jvp(run):
    def f(x, s):
        return {"y": x * s, "z": x @ x}, "aux"

    def backward():
        result, pullback, aux = rf.vjp(f, X, 2.0, has_aux=True)
        return result["z"], pullback({"z": 1.0, "y": X}), aux

    assert_same(run(backward), (np.float64(14), (4 * X, np.float64(14)), "aux"), "vjp")
    _, tangent, aux = run(lambda: rf.jvp(f, (X, 2.0), [np.ones(3), 1.0], has_aux=True))
    assert_same((tangent, aux), ({"y": X + 2, "z": np.float64(12)}, "aux"), "jvp")


def test_a_pullback_uses_the_values_on_entry(run):
    def later():
        x = X.copy()
        _, pullback = rf.vjp(lambda v: v * v * v, x)
        x[:] = 0
        return pullback(np.ones(3))[0]

    np.testing.assert_array_equal(run(later), 3 * X**2)


def test_vjp_carries_integer_cotangents(run):
    got = run(lambda: rf.vjp(lambda n: n * n * 1.25, np.array([1, 3]))[1](np.ones(2))[0])
    assert got.dtype == np.int64
    np.testing.assert_array_equal(got, [2, 6])


def test_vjp_takes_integers_beside_floats_and_pulls_back_integer_results(run):
    def f(n, x):
        return n * n, n * x, n > 1

    got = run(lambda: rf.vjp(f, np.int32(3), 2.0)[1]((np.int32(10), 1.0, False)))
    assert got == (62, 3.0) and got[0].dtype == np.int32


def test_vjp_refuses_integers_if_the_function_runs_as_python():
    with pytest.warns(rf.FallbackWarning), pytest.raises(TypeError, match="floating-point"):
        rf.vjp(lambda n: n * len({1, id(n)}), np.array([1, 3]))


def test_jacobian_and_hessian_put_the_results_axes_first(run):
    m = np.arange(6.0).reshape(2, 3)
    by_m, by_x = run(lambda: rf.jacobian(lambda m, x: (m @ x, x[0]), (0, 1))(m, X))[0]
    np.testing.assert_array_equal(by_m, np.einsum("ij,k->ijk", np.eye(2), X))
    np.testing.assert_array_equal(by_x, m)
    np.testing.assert_array_equal(
        run(lambda: rf.hessian(lambda x: ((m @ x) ** 2).sum())(X)), 2 * m.T @ m
    )


def test_complex_arguments_follow_jax(run):
    assert run(lambda: rf.grad(lambda z: z.real**2 + z.imag**2)(3 + 4j)) == 6 - 8j
    assert run(lambda: rf.vjp(lambda z: z * z, 3 + 4j)[1](1.0)) == (6 + 8j,)


def test_stop_gradient(run):
    def f(x):
        frozen = rf.stop_gradient({"x": x, "n": x[0]})
        frozen["x"][0] = 0
        return (x * frozen["x"]).sum() * frozen["n"]

    np.testing.assert_array_equal(run(lambda: rf.grad(f)(X)), [0, 2, 3])


@rf.custom_vjp
def square_root(a, tolerance=1e-12):
    x = a.copy()
    while np.abs(x * x - a).max() > tolerance:
        x = (x + a / x) / 2
    return x


def _root_forward(a, tolerance):
    root = square_root(a, tolerance)
    return root, root


# Ten times the true derivative, so that a test can tell which was used.
square_root.defvjp(_root_forward, lambda root, cotangent: (5 * cotangent / root, None))


def test_a_custom_rule_replaces_the_derivative(run):
    def total(x):
        return square_root(x * x).sum()

    np.testing.assert_allclose(run(lambda: square_root(X * X)), X)
    np.testing.assert_allclose(run(lambda: rf.grad(total)(X)), [10] * 3)
    np.testing.assert_allclose(run(lambda: rf.jvp(total, (X,), (X,))[1]), 60)
    np.testing.assert_allclose(
        run(lambda: rf.vmap(rf.grad(total))(np.stack([X, X]))), [[10] * 3] * 2
    )
    both = run(lambda: rf.grad(lambda x: rf.vmap(total)(x).sum())(np.stack([X, X])))
    np.testing.assert_allclose(both, [[10] * 3] * 2)
    second = run(lambda: rf.hessian(lambda x: square_root(x).sum())(X))
    np.testing.assert_allclose(second, np.diag(-25 / X**1.5))


def test_a_custom_rule_runs_in_each_trip_of_a_loop(run, capsys):
    clip = rf.custom_vjp(lambda limit, x: x, nondiff_argnums=(0,))

    def clipped(limit, _, cotangent):
        print("backward")
        return (np.clip(cotangent, -limit, limit),)

    clip.defvjp(lambda limit, x: (x, None), clipped)

    def f(x):
        while x.sum() < 100:
            x = 3 * clip(2.0, x)
        return x.sum()

    np.testing.assert_array_equal(run(lambda: rf.grad(f)(X)), [2, 2, 2])
    assert capsys.readouterr().out == "backward\n" * 3


def test_a_descent_loop_compiles_whole():
    def descend(x):
        while np.abs(step := rf.grad(lambda v: ((v - X) ** 2).sum())(x)).max() > 1e-9:
            x -= 0.25 * step
        return x

    np.testing.assert_allclose(rf.jit(descend, strict=True)(np.zeros(3)), X)


def test_a_new_lambda_each_time_is_compiled_once(monkeypatch):
    from refluent.runtime.function import CompiledFunction

    compiled, original = [], CompiledFunction._compile
    monkeypatch.setattr(CompiledFunction, "_compile", lambda *a: compiled.append(a) or original(*a))
    for scale in (1.0, 2.0, 3.0):
        data = X * scale
        np.testing.assert_array_equal(rf.grad(lambda w, d=data: w @ d)(X), data)
    assert len(compiled) == 1


def test_methods_and_pickling():
    class Model:
        scale = 3.0

        @rf.checkpoint
        def loss(self, x):
            return self.scale * x * x

    assert rf.grad(Model().loss)(2.0) == 12
    assert pickle.loads(pickle.dumps(rf.grad(np.sin)))(0.0) == 1


@pytest.mark.parametrize(
    ("use", "kind", "message"),
    [
        (lambda: rf.grad(np.sin)(3), TypeError, "argument 0 holds int64"),
        (lambda: rf.grad(np.sin)(X), TypeError, r"returned an array of shape \(3,\)"),
        (lambda: rf.grad(lambda x: (x, x))(1.0), TypeError, "has_aux=True"),
        (lambda: rf.grad(lambda x: x > 0)(1.0), TypeError, "value of type bool"),
        (lambda: rf.grad(lambda x: None)(1.0), TypeError, "value of type NoneType"),
        (lambda: rf.grad(np.sin, has_aux=True)(1.0), TypeError, "must return a pair"),
        (lambda: rf.grad(np.sin, 1)(1.0), TypeError, "argnums=1, but the call has 1 positional"),
        (lambda: rf.grad(np.sin, (0, 0))(1.0), ValueError, "names an argument twice"),
        (lambda: rf.grad(np.sin, "0"), TypeError, "argnums must be an int"),
        (lambda: rf.grad(len)(["a"]), TypeError, "holds a value of type str"),
        (lambda: rf.jvp(np.sin, X, X), TypeError, "as tuples or lists"),
        (lambda: rf.jvp(np.sin, (X,), (X[:2],)), ValueError, r"shape \(2,\) where its primal"),
        (lambda: rf.jvp(np.sin, (X,), (X, X)), TypeError, r"must nest as its primal does"),
        (lambda: rf.vjp(np.sin, X)[1](1.0), ValueError, r"cotangent has shape \(\)"),
    ],
)
def test_misuse_is_explained(run, use, kind, message):
    with pytest.raises(kind, match=message):
        run(use)


def test_writing_to_overlapping_arguments_is_refused_at_the_write():
    def shift(a, b):
        a[:] = a * a
        return b.sum()

    x = np.arange(4.0)
    with pytest.raises(rf.CaptureError, match=r"(?s)may overlap.*a\[:\] = a \* a"):
        rf.jit(rf.grad(shift), strict=True)(x[:3], x[1:])
    np.testing.assert_array_equal(x, np.arange(4.0))
