"""The same exception as NumPy, on the same calls, with the same writes done before it."""

import math
import struct

import numpy as np

from conformance.spec import case, scenario


def index(i):
    return lambda r: (r.normal(size=4), np.int64(i))


def scalar(value):
    return lambda r: (np.float64(value),)


@case(index(3), index(4), index(-4), index(-5), index(0))
def read_out_of_bounds(x, i):
    return x[i]


@case(index(4), index(6), index(2))
def writes_before_an_index_error_are_kept(x, n):
    for i in range(n):
        x[i] = i * 10.0


@case(
    lambda r: (np.zeros(3), np.array([0, -1])),
    lambda r: (np.zeros(3), np.array([0, 3])),
)
def scatter_out_of_bounds_writes_nothing(x, where):
    x[where] = 1.0


@case(index(1), index(7))
def unused_result_still_raises(x, i):
    x[i]
    return x.sum()


@case(index(0), index(2))
def invariant_error_is_not_hoisted_out_of_an_empty_loop(x, n):
    for _ in range(n):
        x += 1
        x[0] = x[9]
    return x


@case(scalar(1.0), scalar(-1.0))
def shape_error_only_when_its_branch_is_taken(t):
    x = np.full(3, t)
    if t < 0:
        x = x + np.ones(2)
    return x


@case(index(2), index(3), index(1))
def runtime_shapes_do_not_broadcast(x, n):
    return x[:n] + x[2:]


@case(index(2), index(0))
def maximum_of_an_empty_slice(x, n):
    return x[:n].max()


@case(lambda r: (3.0, 2), lambda r: (3.0, 0), lambda r: (np.float64(3.0), 0), lambda r: (3, 0))
def only_python_numbers_raise_on_division_by_zero(a, b):
    return a / b


@case(scalar(2.0), scalar(-1.0), scalar(1e6), scalar(np.nan))
def math_raises_where_numpy_would_not(t):
    root = math.sqrt(t)
    return math.exp(root), int(root)


@case(scalar(1.0), scalar(-1.0), scalar(2.0))
def name_bound_on_one_path_only(t):
    if t > 0:
        result = t * 2
    return result


class Diverged(Exception):
    pass


@case(*[lambda r, g=g: (np.ones(2), np.float64(g)) for g in (1.1, 9.0, -1.0, 0.5)])
def raise_and_assert_on_runtime_values(x, gain):
    assert gain > 0, "gain must be positive"
    for step in range(4):
        x *= gain
        if x[0] > 50:
            raise Diverged(f"at step {step}")
    return x


@case(index(1), index(8), grad=(0,), vmap=(0, 0))
def index_error_is_caught_inside(x, i):
    try:
        x[0] *= x[3]
        y = x[i] * x[0]
    except IndexError:
        y = x[0] ** 2
    else:
        y = y + x[2]
    finally:
        x[1] = 0.5
    return x * y


@case(lambda r: (np.ones(2), 0.5), lambda r: (np.ones(2, np.int64), 0.5))
def in_place_float_into_integers(x, step):
    x += step


@case(*[lambda r, k=k: (np.array([1, 2], np.uint8), k) for k in (255, 256, -1)])
def python_integer_does_not_fit_the_dtype(x, k):
    return x + k


@case(lambda r: (np.ones(1),), lambda r: (np.ones(2),), lambda r: (-np.ones(1),))
def truth_of_several_elements(x):
    return x * 2 if x > 0 else x


def read_only(r):
    x = np.ones(3)
    x.flags.writeable = False
    return (x,)


@case(lambda r: (np.ones(3),), read_only)
def write_to_a_read_only_argument(x):
    x[1:] *= 2


@case(lambda r: (np.array([1, 2]),), lambda r: (np.array([1, 70000]),), fallback=True)
def opaque_call_raises_after_a_write(x):
    x += 1
    return struct.pack("<2h", *x)


@scenario(fallback=True)
def caller_asks_numpy_to_raise_on_division(jit):
    def reciprocal(x):
        return 1 / x

    f, x = jit(reciprocal), np.array([2.0, 0.0])
    with np.errstate(divide="ignore"):
        seen = [f(x)]
    try:
        with np.errstate(divide="raise"):
            seen.append(f(x))
    except FloatingPointError:
        seen.append("raised")
    return seen
