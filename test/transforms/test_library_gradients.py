"""The library's derivatives, above all where a formula has a special case and its function none."""

import math

import numpy as np
import pytest

import refluent as rf
from transforms.smoothness import Case, check_cases

la, rng = np.linalg, np.random.default_rng(2)
V, W, M, N = rng.normal(size=5), rng.uniform(0.5, 2, 5), *rng.normal(size=(2, 3, 3))
GAPS = np.array([1.0, np.nan, -2, 0.5, np.nan])
KNOTS, INDICES = np.array([-2.0, -1, 0.5, 1, 3]), np.array([2, 0, 2, 1, 4])


def cases(**named):
    return [Case(name, function, tuple(rest)) for name, (function, *rest) in named.items()]


SMOOTH_POINTS = cases(
    logaddexp=(lambda a, b: (np.logaddexp(a, b), np.logaddexp2(a, b)), V, V),
    sinc=(np.sinc, np.array([0, 1e-9, 0.3, 1 / np.pi, 1, -2.5])),
    powers=(lambda x: (x**0, x**1, x**2, x ** np.arange(3), x ** np.array(5.0)), np.zeros(3)),
    python_powers=(lambda x: (x**0, x**1, x**2.0, math.pow(x, 3)), 0.0),
    zero_base=(lambda y, z: (0.0**y, 0.0**z), W, 1.5),
    zero_exponent=(np.power, W, np.zeros(5)),
    hypot=(lambda a, b: (np.hypot(a, b), np.arctan2(a, b)), np.array([0, 1.0]), np.array([2, 1.0])),
    dist=(lambda x, y, z: (math.hypot(x, y, z), math.dist((x, y, z), (0, 0, 1))), 0.0, 0.0, 2.0),
    ldexp=(lambda x, y: (np.ldexp(x, 3), math.ldexp(y, -2)), np.array([0, 1, -2.7]), 0.0),
    frexp=(lambda x, y: (np.frexp(x)[0], math.frexp(y)[0], np.spacing(x)), W, 5.0),
    signs=(lambda x: x * np.signbit(x) + np.sign(x) + np.heaviside(x, 0.5), V),
    interp=(lambda x: np.interp(x, KNOTS, 2 * KNOTS), KNOTS[1:-1]),
    products=(lambda x: (np.nanprod(x * GAPS), np.nancumprod(x * GAPS)), V * [0, 1, 1, 0, 1]),
    polyval=(np.polyval, V * [0, 1, 0, 1, 1], np.array([0, 0.7])),
)

# On the axes and the diagonals, but on no branch cut.
RIGHT, INSIDE = (
    np.array([2, 1j, -1j, 1 + 1j, 0.3 - 0.3j, 1]),
    np.array([0, 0.5, -0.5j, -0.4 + 0.4j]),
)
COMPLEX_POINTS = [
    *(Case(f.__name__, f, (RIGHT,)) for f in (np.abs, np.sqrt, np.log, np.reciprocal, np.sign)),
    *(Case(f.__name__, f, (INSIDE,)) for f in (np.exp, np.expm1, np.log1p, np.tan, np.arctanh)),
    Case("arcsin", np.arcsin, (INSIDE,)),
    Case("arccosh", np.arccosh, (np.array([2, 1j, 1 + 1j]),)),
    Case("divide", np.divide, (RIGHT[::-1].copy(), RIGHT)),
    Case("power", lambda z: (z**1, z**2), (INSIDE,)),
    Case("root", lambda z: z**0.7, (RIGHT,)),
    Case("python", lambda z, w: (abs(w), z / w, z**2, w**z), (0j, 1 + 1j)),
]


def placed(x, y):
    np.put(x, INDICES[:2], y[:2])
    np.putmask(x, y > 1, y * y)
    np.copyto(x, y * x, where=y < 0.8)
    np.subtract.at(x, INDICES, y)
    np.divide.at(x, INDICES, y)
    x.sort()
    return x


GENERIC_POINTS = cases(
    division=(lambda a, b: (a % b, a // b, np.fmod(a, b), np.modf(a)[0], np.round(a, 1)), V, W),
    extremes=(lambda a, b: (np.fmax(a * GAPS, b), np.clip(a, -b, 0.1), np.ptp(a)), V, W),
    python=(lambda a, b: (min(a, b), max(a, b), abs(b), *divmod(a, b), round(a) * b), 2.3, -0.7),
    math=(
        lambda a, b: (math.log(a, b), math.fmod(a, b), math.prod((a, b)), math.modf(a)[0]),
        4.3,
        3.0,
    ),
    moments=(lambda a, w: (a.mean(), a.std(ddof=1), np.average(a, weights=w)), V, W),
    gaps=(lambda a: (np.nansum(a + GAPS), np.nanstd(a + GAPS), np.nanmax(a + GAPS)), V),
    replaced=(lambda a: (np.nan_to_num(a * GAPS), np.select([a > 0], [np.sqrt(abs(a))], a)), V),
    order=(lambda a, q: (np.median(a[1:]), np.quantile(a, q), np.unique(a)), V, np.float64(0.4)),
    interp=(np.interp, V, KNOTS, W),
    differences=(lambda a, x: (np.gradient(a, x[0]), np.diff(a), np.trapezoid(a, x)), V, W),
    covariance=(lambda a: (np.cov(a), np.corrcoef(a)), M),
    counts=(lambda w: (np.bincount(INDICES, w), np.histogram(V, 3, weights=w)[0]), W),
    ranges=(lambda a, b: (np.linspace(a, b, 4), np.logspace(a, b, 3), np.full(2, a)), 0.3, 1.2),
    steps=(lambda a, step: np.arange(a, 2.0, step), 0.3, 0.7),
    einsum=(lambda a, b: (np.einsum("ii,ij->j", a, b), np.kron(a, b), np.cross(a, b)), M, N),
    filters=(lambda a, b: (np.convolve(a, b[:3]), np.correlate(a, b, "same")), V, W),
    copies=(lambda a: (np.pad(a, 2, "reflect"), np.repeat(a, INDICES), np.roll(a, 2)), V),
    edits=(lambda a: (np.insert(a, 1, a[3]), np.delete(a, 2), np.triu(np.outer(a, a))), V),
    writes=(placed, V, W),
    norms=(lambda a: (la.norm(a), la.norm(a, 1), la.norm(a, "nuc"), la.norm(a[0], 3)), M),
    inverses=(lambda a: (la.matrix_power(a, -2), la.cond(a), la.cond(a, 1)), M + 3 * np.eye(3)),
    pinv_with_equal_singular_values=(la.pinv, np.eye(3, 2)),
    running=(lambda a: (np.logaddexp.reduce(a), np.hypot.accumulate(a)), V),
    complex_products=(lambda z: (z.prod(), z.cumprod(), z.var(), np.angle(z)), V + 1j * W),
)


def test_a_special_case_in_a_formula_is_no_kink():
    check_cases(SMOOTH_POINTS)


def test_complex_functions_are_smooth_on_the_axes():
    for case in COMPLEX_POINTS:
        check_cases([case], second=case.name in ("absolute", "log"))


def test_composed_functions():
    check_cases(GENERIC_POINTS, second=False)


def test_float16():
    case = Case("float16", lambda a, b: (np.tanh(a) / b, a @ b, a.std(), b.prod(), b.max()), (V, W))
    check_cases([case], precision=np.float16, second=False)


KINKS = {
    "abs": (np.abs, [0, -0.0], [0, 0]),
    "maximum": (lambda x: np.maximum(x, 1), [1], [0.5]),
    "fmax": (lambda x: np.fmax(x[0], x[1]), [1, 1], [1, 0]),
    "clip": (lambda x: np.clip(x, 0, 1), [0, 1], [0.5, 0.5]),
    "max": (np.max, [2, 2, 1, 2, 2], [0.25, 0.25, 0, 0.25, 0.25]),
    "running max": (lambda x: np.maximum.accumulate(x)[-1], [1, 1, 1], [0.25, 0.25, 0.5]),
    "Python's max": (lambda x: max(x[0], x[1]) + 2 * min(x[0], x[1]), [1, 1], [3, 0]),
    "sort": (lambda x: np.sort(x) * np.arange(3), [1, 1, 0], [1, 2, 0]),
    "median": (np.median, [1, 1, 1], [0, 1, 0]),
    "norm": (lambda x: la.norm(x) + np.hypot(x[0], x[1]) + abs(x + 0j), [0, 0], [0, 0]),
    "std": (np.std, [2, 2], [0, 0]),
    "sqrt": (lambda x: np.sqrt(x[0]) + math.pow(x[1], 0.5), [0, 0], [np.inf, np.inf]),
    "remainder": (lambda x: x % 2 + x % -2 + np.modf(x)[0], [-4, 0, 4], [3, 3, 3]),
    "copysign": (lambda x: np.copysign(x, -1), [0, -0.0], [-1, 1]),
    "interp": (lambda x: np.interp(x, KNOTS, KNOTS**2), [-2, -1, 3], [-3, -0.5, 0]),
}


@pytest.mark.parametrize("name", KINKS)
def test_what_a_kink_gives(name):
    function, point, want = KINKS[name]
    gradient = rf.jit(rf.grad(lambda x: np.sum(function(x))), strict=True)
    assert list(gradient(np.array(point, float))) == want
