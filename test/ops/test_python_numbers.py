"""Python's own numbers and the `math` module, against CPython."""

import itertools
import math
import operator

import numpy as np
import pytest

import refluent as rf
from support import check

INTS = [0, 1, -1, 7, -7, 12, 2**20]
FLOATS = [0.0, -0.0, 0.5, -2.5, 3.0, 1e308, math.inf, -math.inf, math.nan]


def outcome(function, args):
    try:
        return function(*args)
    except (ArithmeticError, ValueError, TypeError) as error:
        return error


def agree(found, wanted):
    if type(found) is not type(wanted):
        return False
    if isinstance(wanted, tuple):
        return all(map(agree, found, wanted))
    if isinstance(wanted, Exception):
        return str(wanted) in str(found)
    is_inexact = isinstance(wanted, float | complex) and wanted != 0
    return repr(found) == repr(wanted) or (is_inexact and found == pytest.approx(wanted, 1e-14, 0))


def check_all(function, *choices):
    """Compiles once, and compares on every combination of the arguments."""
    compiled = rf.jit(function, strict=True)
    for args in itertools.product(*choices):
        found, wanted = outcome(compiled, args), outcome(function, args)
        assert agree(found, wanted), (args, found, wanted)


@pytest.mark.parametrize(
    ("left", "right"),
    [(INTS, INTS), (FLOATS, FLOATS), (INTS, FLOATS), ([False, True], [False, True])],
)
def test_arithmetic(left, right):
    def calculate(a, b):
        return a + b, a - b, a * b, a / b, a // b, a % b, divmod(a, b), -a, +a, abs(a), not a

    check_all(calculate, left, right)


def test_constant_operands():
    def calculate(a):
        return (
            a // 4,
            a % 8,
            a // -3,
            a % -3,
            a % 10 // 3,
            a**0,
            a**2,
            a**3,
            a / 2**64,
            abs(a) & 2**64 - 1,
        )

    check_all(calculate, INTS)


def test_bits():
    def calculate(a, b):
        return a & b, a | b, a ^ b, ~a, a.bit_length(), a.bit_count(), a >> b, a << b % 32

    check_all(calculate, INTS, INTS)
    check_all(lambda p, q: (p & q, p | q, p ^ q, p & 3, p << q), [False, True], [False, True])


def test_ints_and_floats_compare_exactly():
    def order(n, x):
        with_constants = n < 2**70, n == 2.0**53, x < 2**70 + 1, x == 2**53 + 1, x > -(2**2000)
        return n < x, n <= x, n == x, x != n, x <= n, with_constants

    whole = [0, 2**53, 2**53 + 1, 2**63 - 1, -(2**63)]
    check_all(order, whole, [*FLOATS, 2.0**53, 2.0**63, -(2.0**63), 2.0**70])


@pytest.mark.parametrize(
    ("function", "last_that_fits", "too_large"),
    [
        (lambda n: n + 1, 2**63 - 2, 2**63 - 1),
        (lambda n: n * -2, 2**62, 2**62 + 1),
        (lambda n: n // -1, 1 - 2**63, -(2**63)),
        (lambda n: abs(n), 1 - 2**63, -(2**63)),
        (lambda n: n / 3, 2**53, 2**53 + 1),
        (lambda n: -3 << n, 61, 62),
        (lambda n: 3**n, 39, 40),
        (lambda n: 2**n, 0, -1),
        (lambda x: int(x), 9e18, 1e19),
        (lambda x: x**0.5, 0.0, -1.0),
    ],
)
def test_gives_up_rather_than_differ(function, last_that_fits, too_large):
    compiled = check(function, last_that_fits)
    with pytest.raises(rf.CaptureError):
        compiled(too_large)


def test_powers():
    check_all(lambda a, b: a**b, [0, 2, -3], [3, 0, 11])
    check_all(lambda a, b: a**b, [2, 0, -3], [-1, -2])
    check_all(lambda a, b: (abs(a) ** b, a**-1, a**2), FLOATS, FLOATS)
    check_all(lambda a, n: a**n, FLOATS, INTS)
    check_all(lambda a, b, m: pow(a, b, m), [5, -7], [0, 1000], [1_000_003, -3, 0])


def test_conversions_and_rounding():
    def convert(x):
        parts = float(x), bool(x), complex(x), x.real, x.imag, x.conjugate(), x.is_integer()
        return parts, int(x), round(x), math.floor(x), math.ceil(x), math.trunc(x)

    check_all(convert, [0.5, 1.5, -2.5, -0.0, 3.0, 7, math.inf, math.nan])
    check_all(
        lambda x: (round(x, 0), round(x, 1), round(x, 2)), [0.15, 0.25, 2.675, -0.004, *FLOATS]
    )
    check_all(lambda n: (round(n, -1), round(n, 1)), [5, 15, -25, 26])
    check(lambda x: (int(x[0]), float(x[1]), operator.index(x[1])), np.array([200, 3], np.uint8))
    check(lambda x: float(x), np.ones(2))


def test_complex_numbers():
    def calculate(z, w):
        return z + w, z * w, z / w, z**2, abs(z), z == w, z.conjugate(), 1j * np.float64(z.real)

    check_all(calculate, [1 + 2j, -3.5 + 1j], [2 - 1j, 0j, 0.25])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + None,
        lambda x: np.ones(2) * x < "text",
        lambda x: x & 1,
        lambda x: x < 1j,
        lambda x: operator.index(x),
        lambda x: (x == "text", operator.ne(x, None)),
    ],
)
def test_operands_of_other_types(function):
    check(function, 2.5)


def test_math_domains_and_ranges():
    functions = [
        *(math.sqrt, math.log, math.log2, math.log1p, math.exp, math.expm1, math.sin, math.tan),
        *(math.acos, math.acosh, math.atanh, math.cosh, math.tanh, math.erf, math.gamma),
        *(math.lgamma, math.fabs, math.degrees, math.isfinite, math.modf, math.frexp),
    ]

    def apply(chosen, x):
        for number, function in enumerate(functions):
            if number == chosen:
                return function(x)
        return None

    check_all(apply, range(len(functions)), [*FLOATS, -1.0])


@pytest.mark.parametrize("function", [math.pow, math.fmod, math.log])
def test_math_of_two_floats(function):
    check_all(lambda x, y: function(x, y), FLOATS, [*FLOATS, 1.0])


def test_math_that_never_raises():
    def calculate(x, y):
        return math.hypot(x, y), math.atan2(x, y), math.copysign(x, y), math.isclose(x, y)

    check_all(calculate, FLOATS, FLOATS)


def test_math_of_ints():
    def calculate(a, b):
        whole = math.gcd(a, b), math.lcm(a % 99, b), math.prod([a % 5, b]), math.factorial(a % 21)
        return whole, math.ldexp(1.5, b % 99), math.isqrt(a)

    check_all(calculate, [*INTS, (2**31 + 5) ** 2 - 1], INTS)
