"""Containers, closures, classes, calls, and state that lives outside the function."""

import contextlib
import dataclasses
import decimal
import functools
import hashlib
import io
import json
import pathlib
import tempfile
import zlib
from typing import NamedTuple

import numpy as np

from conformance.spec import case, scenario

GAIN = 2.0
CALLS = 0


def positive(r):
    return (r.uniform(0.5, 1.5, 3),)


def negative(r):
    return (r.uniform(-1.5, -0.5, 3),)


def affine(x, scale=2.0, /, *extras, shift=0.0, **named):
    for extra in extras:
        x = x + extra
    return x * scale + shift + named.get("bonus", 0.0)


@case(positive, negative, grad=(0,), vmap=(0,))
def every_way_to_pass_an_argument(x):
    options = {"shift": x[0], "bonus": x[1] ** 2}
    return affine(x) + affine(x, x[2], *[x, 1.0], **options) + affine(x, shift=-1.0)


@scenario()
def keywords_and_defaults_at_the_call(jit):
    def blend(x, y=None, *, weight=0.5, mode="sum"):
        if y is None:
            y = x[::-1]
        return x + weight * y if mode == "sum" else x * y

    f, x = jit(blend), np.array([1.0, 2.0, 4.0])
    return f(x), f(x, x), f(y=x * 3, x=x), f(x, weight=2), f(x, mode="product"), f(x)


@case(
    lambda r: ({"layers": [(r.normal(size=(2, 2)), r.normal(size=2))] * 2}, r.normal(size=2)),
    lambda r: ({"layers": [(r.normal(size=(3, 2)), r.normal(size=3))]}, r.normal(size=2)),
)
def nested_containers_in_and_out(params, x):
    sizes = []
    for w, b in params["layers"]:
        x = np.tanh(w @ x + b)
        sizes.append(len(b))
    return {"output": x, "sizes": sizes, "last": (params["layers"][-1][1], None, "done")}


@case(positive, negative, grad=(0,), vmap=(0,))
def dict_is_carried_through_a_runtime_loop(x):
    state = {"x": x, "velocity": np.zeros(3), "steps": 0}
    while np.abs(state["x"]).sum() < 9:
        state["velocity"] = state["velocity"] + 0.3 * state["x"]
        state["x"] = state["x"] + state["velocity"]
        state["steps"] += 1
    return state["x"] / state["steps"]


@case(lambda r: ([np.ones(2), np.zeros(2)], {"hits": 1, "old": 0}, r.normal(size=2)))
def list_and_dict_arguments_are_changed(history, stats, x):
    history.append(x * 2)
    history[0] = history.pop(1) - x
    stats["hits"] += 1
    stats["peak"] = x.max()
    del stats["old"]


@case(positive, negative, grad=(0,), vmap=(0,))
def repeated_list_holds_one_array(x):
    shared = [np.zeros(3)] * 2
    separate = [np.zeros(3) for _ in range(2)]
    shared[0] += x
    separate[0] += x
    return shared[1] * x + separate[1]


@case(positive, negative, grad=(0,), vmap=(0,))
def comprehensions_zip_and_star_unpacking(x):
    k = 10
    first, *rest = [x**k for k in range(1, 4)]
    named = {name: term for name, term in zip("ab", reversed(rest))}
    return first * k + sum(i * term for i, term in enumerate(named.values(), start=2))


@case(positive, negative, grad=(0,), vmap=(0,))
def closures_bind_late(x):
    late = [lambda v: v * k for k in (1, 2, 3)]
    early = [lambda v, k=k: v * k for k in (1, 2, 3)]

    def shifted(v):
        return v + offset

    offset = x
    before = shifted(late[0](x))
    offset = x * x
    return before * shifted(early[0](x))


@case(positive, negative, grad=(0,), second=True, vmap=(0,))
def nonlocal_is_written_under_a_runtime_branch(x):
    total = x[0] * 0

    def record(value):
        nonlocal total
        total = total * value + value

    for value in x:
        if value > -0.8:
            record(value)
    return total


@case(positive, negative, grad=(0,), vmap=(0,))
def function_is_chosen_at_run_time(x):
    activation = np.tanh if x[0] > 0 else functools.partial(affine, shift=x[1])
    return activation(x) * x


def halvings(x, floor):
    while np.abs(x).max() > floor:
        yield x
        x = x / 2


@case(positive, lambda r: (r.uniform(4, 9, 3),), grad=(0,), vmap=(0,))
def generator_with_a_runtime_length(x):
    total = np.zeros(3)
    for k, term in enumerate(halvings(x, 0.3)):
        total = total + term**2 * (k + 1)
    return total


@case(positive, negative, lambda r: (np.array([1.0, -1.0, 1.0]),), vmap=(0,))
def builtins_over_generator_expressions(x):
    return any(v < 0 for v in x), all(v < 0 for v in x), max(abs(v) for v in x)


def power(x, n):
    if n == 0:
        return np.ones_like(x)
    half = power(x, n // 2)
    return half * half * x if n % 2 else half * half


@case(
    *[lambda r, n=n: (r.uniform(0.8, 1.2, 2), np.int64(n)) for n in (0, 5, 12)],
    grad=(0,),
    vmap=(0, 0),
)
def recursion_on_a_runtime_value(x, n):
    return power(x, n)


def pairwise_product(x):
    if len(x) == 1:
        return x[0]
    middle = len(x) // 2
    return np.tanh(pairwise_product(x[:middle]) * pairwise_product(x[middle:]))


@case(*[lambda r: (r.uniform(1, 2, 5),)] * 2, grad=(0,), vmap=(0,))
def recursion_on_a_shape(x):
    return pairwise_product(x)


class Body(NamedTuple):
    position: np.ndarray
    speed: np.ndarray


@case(
    lambda r: (Body(r.normal(size=2), np.ones(2)),),
    lambda r: (Body(np.full(2, 9.0), np.ones(2)),),
)
def named_tuple_is_carried_and_returned(body):
    while body.position[0] < 3:
        body = body._replace(position=body.position + body.speed)
    return body


@dataclasses.dataclass
class Interval:
    low: float
    high: float

    def __add__(self, other):
        return Interval(self.low + other.low, self.high + other.high)

    @property
    def width(self):
        return self.high - self.low


@case(positive, negative, grad=(0,), vmap=(0,))
def local_objects_with_operators_and_properties(x):
    span = Interval(x[0], x[0] + x[1] ** 2)
    while span.width < 6:
        span = span + Interval(-(x[2] ** 2), span.width)
    return span.low * span.high


class Smoother:
    rate = 0.5

    def __init__(self):
        self.mean = np.zeros(3)
        self.count = 0

    def update(self, x):
        self.count += 1
        self.mean = self.mean + self.rate * (x - self.mean)
        return self.mean


class ClippedSmoother(Smoother):
    def update(self, x):
        if x.max() > 0:
            x = np.minimum(x, 1.0)
        return super().update(x) * 2


@case(
    lambda r: (Smoother(), *positive(r)),
    lambda r: (ClippedSmoother(), *positive(r)),
    lambda r: (ClippedSmoother(), *negative(r)),
    grad=(1,),
)
def method_of_a_subclass_updates_attributes(smoother, x):
    return smoother.update(x) + smoother.update(x * x)


@scenario()
def attributes_are_rebound_between_calls(jit):
    smoother = Smoother()
    step, x = jit(smoother.update), np.array([1.0, 2.0, 3.0])
    seen = [step(x), step(x)]
    smoother.mean = np.full(3, -4.0)
    seen.append(step(x))
    smoother.rate = 0.125
    seen.append(step(x))
    return seen, smoother.count, seen[-1] is smoother.mean


def amplified(x):
    return x * GAIN


@scenario()
def global_changes_value_and_type_between_calls(jit):
    global GAIN
    f, seen = jit(amplified), []
    for GAIN in (2.0, 3.0, 3, np.array([1.0, -1.0]), 2.0):
        seen.append(f(np.array([1, 2])))
    return seen


@scenario()
def closure_cells_are_rebound_between_calls(jit):
    def apply(x):
        return transform(x) * factor

    f, seen = jit(apply), []
    for factor, transform in ((0, np.sin), (1, np.sin), (1, np.cos), (4, amplified)):
        seen.append(f(np.array([0.5, 1.5])))
    return seen


def counted(x):
    global CALLS
    CALLS += 1
    return x + CALLS


@scenario()
def callee_counts_in_a_global_on_taken_paths_only(jit):
    def climb(x):
        while x.sum() < 10:
            x = counted(x)
        return x

    global CALLS
    CALLS = 0
    f = jit(climb)
    return [(f(np.full(2, start)), CALLS) for start in (0.0, 50.0, 1.0)]


@scenario()
def each_operand_is_evaluated_once_and_in_order(jit):
    log = []

    def note(tag, value):
        log.append(tag)
        return value

    def work(x):
        x[note("index", 0)] += note("amount", 2.0)
        x[note("target", 1)] = note("value", 5.0)
        pair = (note("left", x[0]), note("right", x[1]))[::-1]
        return pair, 0 < note("middle", x[0]) < note("upper", 9)

    f = jit(work)
    return f(np.zeros(2)), f(np.full(2, -7.0)), log


@scenario()
def python_scalar_changes_on_every_call(jit):
    def descend(w, rate, step):
        w -= rate * (1 - 0.9**step) * w

    f, w = jit(descend), np.array([1.0, -2.0])
    for step in range(1, 41):
        f(w, 0.1 / step, step)
    return w


@case(*[lambda r, k=k: (np.array([1, 0], np.int8), k) for k in (1, 1.0, True, 0.0, -0.0)])
def equal_scalars_of_different_kinds_are_not_confused(x, k):
    return x * k, k + k, np.copysign(1.0, k)


@scenario()
def compiled_function_calls_a_compiled_function(jit):
    def shrink(x):
        while x.max() > 1:
            x /= 3

    inner = jit(shrink)

    def outer(m):
        for row in m:
            inner(row)
        return m.sum()

    m = np.array([[10.0, 2.0], [0.5, 0.2]])
    return jit(outer)(m), m


@scenario()
def print_runs_on_every_trip_of_every_call(jit):
    def report(n):
        while n > 0:
            print("remaining", n)
            n -= 2
        return n

    f, text = jit(report), io.StringIO()
    with contextlib.redirect_stdout(text):
        results = f(np.int64(3)), f(np.int64(0)), f(np.int64(3))
    return results, text.getvalue()


@scenario(fallback=True)
def global_random_state_advances(jit):
    def jitter(x):
        return x + np.random.normal(size=2)

    np.random.seed(3)
    f = jit(jitter)
    return f(np.zeros(2)), f(np.zeros(2)), np.random.uniform()


@scenario(fallback=True)
def effects_before_an_opaque_call_happen_once(jit):
    log = []

    def checksum(x):
        x += 1
        log.append(len(log))
        return zlib.crc32(x.tobytes())

    f, x = jit(checksum), np.zeros(2)
    return f(x), f(x), x, log


@scenario(fallback=True)
def file_is_read_afresh_on_every_call(jit):
    def scaled(x, path):
        return x * json.loads(pathlib.Path(path).read_text())["scale"]

    f, seen = jit(scaled), []
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "settings.json")
        for scale in (2.0, 5.0):
            path.write_text(json.dumps({"scale": scale}))
            seen.append(f(np.ones(2), str(path)))
    return seen


@case(negative, positive, fallback=True)
def opaque_call_on_a_path_first_taken_later(x):
    x *= 2
    if x[0] > 0:
        x[1] = hashlib.sha256(x.tobytes()).digest()[0]
    return x.sum()


@case(positive, negative, lambda r: (np.zeros(3),), fallback=True)
def return_type_depends_on_the_data(x):
    if x[0] > 0:
        return x * 2
    if x[0] < 0:
        return "rejected", int(x.argmin())
    return None


@case(*[lambda r, n=n: (np.ones(2, np.float32), np.int64(n)) for n in (0, 2)], fallback=True)
def dtype_of_the_result_depends_on_the_trip_count(x, n):
    for _ in range(n):
        x = x + np.array([0.1, 0.2])
    return x


@case(lambda r: (np.ones(2), "x * 2 + 1"), lambda r: (np.ones(2), "np.sin(x)"), fallback=True)
def formula_given_as_text_reads_the_locals(x, formula):
    x = x / 4
    return eval(formula)


@case(lambda r: (np.array([2.675, 1.005]),), fallback=True)
def decimal_arithmetic(prices):
    cent = decimal.Decimal("0.01")
    return [float(decimal.Decimal(str(p)).quantize(cent, decimal.ROUND_HALF_UP)) for p in prices]


@case(
    lambda r: (np.array([1.0, 50.0, 3.0]),),
    lambda r: (np.ma.array([1.0, 50.0, 3.0], mask=[False, True, False]),),
    fallback=True,
)
def array_subclass_keeps_its_own_methods(x):
    return (x * 2).mean()
