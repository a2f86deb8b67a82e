"""Runs every primitive through its batching rule, and compares that with a loop over the lanes."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import refluent as rf
from conformance.compare import assert_same
from refluent.capture import calls
from refluent.capture.registration import builtin
from refluent.compiler import transforming
from refluent.ops.builder import builder
from refluent.ops.graph import I1, I64, Type
from refluent.ops.kinds import BINARY, COMPARISONS, UNARY
from refluent.ops.neural import CONVOLUTIONS, convolve
from refluent.ops.operands import result_of, var_of
from refluent.ops.sizes import size_of_axis
from refluent.transforms.batching import strategy
from refluent.transforms.batching.batcher import Batcher
from refluent.transforms.batching.table import RULES
from refluent.transforms.emitter import Emitter, dtype_for
from refluent.transforms.program import Program, kind_of

ROOT = Path(__file__).parents[2]
LANES = 5
INTEGER_KINDS = ("bit_and", "bit_or", "bit_xor", "shl", "shr")
REDUCING_KINDS = ("add", "mul", "max", "min", "bit_and", "bit_or", "bit_xor")

# The ops that need no rule, and why.
EXEMPT = {
    "lowered before --rf-vmap": "if scope loop for yield break continue raise",
    "expanded before the batch around them": "linearize grad jvp",
    "keeps the lanes in order": "host",
    "has no operand, so it is the same in every lane": "undef poll checkpoint",
}


class CaptureEmitter(Emitter):
    def constant(self, number, element="i64"):
        return var_of(dtype_for(element).type(number))


class Ops:
    """In compiled code, `Ops(name, *arguments)` gives the results of the ops in `EMITTED[name]`."""


EMITTED = {}


@builtin(Ops)
def capture_ops(name, *arguments):
    e = CaptureEmitter(Program(), builder().location)
    with e.into(builder().block.nodes):
        results = EMITTED[name](e, *map(var_of, arguments))
    shapes = [tuple(size_of_axis(x, a) for a in range(len(x.type.shape))) for x in results]
    pairs = zip(results, shapes, strict=True)
    return calls.adopt(tuple(result_of(x, dtype_for(x.type.element), s) for x, s in pairs))


class Entry(NamedTuple):
    # The ops whose rules it must use, each with its kind if it has one.
    claims: tuple[str, ...]
    function: object
    # Each makes one lane's argument.
    arguments: tuple
    # Whether it also avoids a loop over the lanes when every size is found at run time.
    takes_any_size: bool


ENTRIES = {}


def python(name, claims, function, *arguments, takes_any_size=True):
    claims = claims.split(", ") if isinstance(claims, str) else claims
    ENTRIES[name] = Entry(tuple(claims), function, arguments, takes_any_size)


def ops(name, claims, emit, *arguments, **options):
    EMITTED[name] = emit
    python(name, claims, lambda *values: Ops(name, *values), *arguments, **options)


def floats(*shape):
    return lambda rng: rng.uniform(0.1, 0.9, shape)[()]


def integers(*shape, low=0, high=3):
    return lambda rng: rng.integers(low, high, shape)[()]


def flags(*shape):
    return lambda rng: (rng.random(shape) < 0.5)[()]


def complexes(*shape):
    return lambda rng: (rng.random(shape) + 1j * rng.random(shape))[()]


def positive_definite(rng):
    root = rng.random((3, 3))
    return root @ root.T + np.eye(3)


def extremes(rng):
    return rng.choice([-(2**63), -(2**62), -1, 0, 1, 3, 2**32, 2**62, 2**63 - 1], 12)


def every_kind(op, kinds, *arguments, suffix=""):
    def emit(e, *operands):
        return [getattr(e, op)(kind, *operands) for kind in kinds]

    ops(f"{op} {kinds[0]}{suffix}", [f"rf.{op} {kind}" for kind in kinds], emit, *arguments)


REAL_UNARY = [kind for kind in UNARY if kind not in ("real", "imag")]
FLOAT_BINARY = [kind for kind in BINARY if kind not in INTEGER_KINDS]
for shapes in [((), ()), ((3,), ()), ((2, 3), (2, 3))]:
    label = f" of {shapes}"
    every_kind("binary", FLOAT_BINARY, *(floats(*s) for s in shapes), suffix=label)
    every_kind("binary", INTEGER_KINDS, *(integers(*s, high=9) for s in shapes), suffix=label)
    every_kind("compare", list(COMPARISONS), *(integers(*s) for s in shapes[::-1]), suffix=label)
for shape in [(), (3,)]:
    every_kind("unary", REAL_UNARY, floats(*shape), suffix=f" of {shape}")
    every_kind("unary", ["real", "imag"], complexes(*shape), suffix=f" of {shape}")
ops("select", "rf.select", lambda e, *x: [e.select(*x)], flags(3), floats(), floats(3))
ops("select by a scalar", "rf.select", lambda e, *x: [e.select(*x)], flags(), floats(3), floats())
python("cast", "rf.cast", lambda x: (x * 9).astype(np.uint8).astype(np.float32), floats(3))
ops(
    "overflows",
    [f"rf.overflows {kind}" for kind in ("add", "sub", "mul")],
    lambda e, x, y: [
        e.op("rf.overflows", [e.element(x, [i]), e.element(y, [i])], I1, kind=BINARY[kind].case)
        for kind in ("add", "sub", "mul")
        for i in range(12)
    ],
    extremes,
    extremes,
)
ops(
    "reduce",
    [f"rf.reduce {kind}" for kind in REDUCING_KINDS],
    lambda e, x: [e.reduce(kind, x, axes) for kind in REDUCING_KINDS for axes in ([0, 2], None)],
    integers(2, 3, 2, low=1, high=8),
)
ops(
    "scan",
    [f"rf.scan {kind}" for kind in REDUCING_KINDS],
    lambda e, x: [e.scan(kind, x, i % 2) for i, kind in enumerate(REDUCING_KINDS)],
    integers(2, 3, low=1, high=8),
)
python("pack", "rf.pack", lambda a, b: np.array([[a, b], [b, 1.0]]), floats(), floats())
python("concat", "rf.concat", lambda a, b: np.hstack([a, b]), floats(2, 3), floats(2, 1))
python("extract", "rf.extract", lambda x, i, j: x[i, j] + x[0, i], floats(3, 3), *[integers()] * 2)
python("gather", "rf.gather", lambda x, i, j: x[i, j], floats(3, 3, 2), *[integers(4)] * 2)
python("matrices", "rf.matmul", lambda a, b: a @ b, floats(2, 3), floats(3, 4))
python("vectors", "rf.reduce add", lambda a, b: (a @ b, b @ a.T), floats(12, 16), floats(16))
python(
    "sum of products",
    "rf.reduce add",
    lambda a, b: (a[:, None] * b[..., None]).sum((2, 3)),
    floats(2, 4, 5, 8),
    floats(2, 3, 4, 5),
)
ops("one row", "rf.matmul", lambda e, a, b: [e.matmul(a, b)], floats(1, 3), floats(3, 1))
python("stacks", "rf.matmul", lambda a, b: a @ b, complexes(2, 2, 3), complexes(2, 3, 4))

python(
    "sort", "rf.routine sort, rf.routine argsort", lambda x: (np.sort(x), x.argsort()), floats(4)
)
python("solve", "rf.routine solve", np.linalg.solve, positive_definite, floats(3, 2))
python("solve stacks", "rf.routine solve", np.linalg.solve, floats(2, 3, 3), floats(3))
for routine in ("det", "slogdet", "cholesky", "eigh", "eigvalsh", "svd", "svdvals", "qr"):
    python(routine, f"rf.routine {routine}", getattr(np.linalg, routine), positive_definite)
python(
    "lstsq",
    "rf.routine lstsq",
    lambda a, b: np.linalg.lstsq(a, b)[0],
    floats(4, 3),
    floats(4),
)

CONVOLVED = {"x": (2, 4, 5, 4), "w": (6, 2, 3, 2), "y": (2, 6, 3, 2)}


def convolution(name, shape):
    return lambda a, b: convolve(name, a, b, (2, 1, 1, 0, 1, 2), shape)


for routine, roles in CONVOLUTIONS.items():
    *given, made = map(CONVOLVED.get, roles)
    arguments = (floats(*shape) for shape in given)
    python(routine, f"rf.routine {routine}", convolution(routine, made), *arguments)

python("slice", "rf.slice", lambda x: x[::-1, 1] + x[0, 0], floats(3, 4))
ops(
    "slice from a lane's own start",
    "rf.slice",
    lambda e, x, i, j: [
        e.slice(x, [1, i, j], [2, 2, 1], [1, 2, 1], [2]),
        e.slice(x, [j, 1, i], [1, 1, 2], [1, 1, 1], [1]),
    ],
    floats(3, 5, 4),
    *[integers()] * 2,
)
python("transpose", "rf.transpose", lambda x: x.transpose(2, 0, 1) + 1, floats(2, 3, 4))
python("broadcast", "rf.broadcast", lambda x, y: x[:, None] * y, floats(3), floats(3, 4))
python("fill", "rf.broadcast", lambda x: np.full((2, 3), x), floats())
python("reshape", "rf.reshape", lambda x: x.T.copy().ravel() + 1, floats(2, 3))
python("diagonal", "rf.diagonal", lambda x: x.diagonal() + 1, floats(3, 3))
ops("reinterpret", "rf.reinterpret", lambda e, x: [e.half(x, 1)], complexes(3))
ops(
    "watch and detach",
    "rf.watch, rf.detach",
    lambda e, x, y: [e.op("rf.watch", [x], x.type, variable=1), e.op("rf.detach", [y], y.type)],
    floats(3),
    floats(),
)


def edited(emit):
    """The ops of `emit`, given a ref to the first argument, and what it holds afterwards."""

    def run(e, x, *others):
        ref = e.ref(x)
        results = emit(e, ref, *others) or []
        return [*results, e.read(ref)]

    return run


def rewritten(e, ref, row, number):
    e.write(row, e.at(ref, [0]))
    e.write(number, e.at(ref, [1]))


def swapped(e, ref, i, value):
    old = e.element(ref, [i, 0]), e.element(ref, [1, 1])
    e.store(value, ref, [i, 1])
    e.store(old[0], ref, [2, 2])
    return old


def scattered(e, ref, places, values):
    for kind in (None, *REDUCING_KINDS):
        e.scatter(values, ref, [places], kind)
        yield e.read(ref)


def allocated(e, x):
    first = e.alloc("f64", e.shape(x))
    e.write(x, first)
    second = e.op("rf.alloc_like", [first], first.type)
    e.write(e.unary("neg", x), second)
    return [e.read(first), e.read(second)]


def taped(e, x):
    tape = e.op("rf.tape", (), Type("ref", "f64", (None,)), zeroed=True)
    rows = [e.op("rf.slot", [tape, e.constant(i)], Type("ref", "f64")) for i in range(3)]
    e.store(x, rows[2])
    return [e.element(row) for row in rows]


def with_custom_rule(e, x, y):
    node = e.add(
        "rf.custom_vjp", [e.binary("mul", x, y), x, y], [x.type], operandSegmentSizes=[1, 2]
    )
    node.regions = [e.region([x.type], lambda g: [g, e.reduce("add", g)], "rf.yield")]
    return node.results


ops("write", "rf.ref, rf.write, rf.read", edited(rewritten), floats(3, 3), floats(3), floats())
ops("store", "rf.load, rf.store", edited(swapped), floats(3, 3), integers(), floats())
ops(
    "scatter",
    ["rf.scatter", *(f"rf.scatter {kind}" for kind in REDUCING_KINDS)],
    edited(scattered),
    integers(3, 2, high=9),
    integers(4),
    integers(4, 2, high=9),
)
ops("alloc", "rf.alloc, rf.alloc_like", allocated, floats(2, 3))
ops("tape", "rf.tape, rf.slot", taped, floats(), takes_any_size=False)
ops("custom_vjp", "rf.custom_vjp", with_custom_rule, floats(3), floats())

STEPS = np.array([3])


def branching(x, y):
    if STEPS[0] > 2:
        x, y = np.sin(x), x + y
    return x, y


def counting(x, y):
    for _ in range(STEPS[0]):
        x, y = y * 2, x
    return x, y


def waiting(x, y):
    left = STEPS[0]
    while left > 0:
        x, left = x * y, left - 1
    return x


def growing(x):
    for _ in range(STEPS[0]):
        x = np.concatenate([x, x[:1]])
    return x.sum() * len(x)


def recursing(x, y, depth):
    return x if depth <= 0 else recursing(x + y, x, depth - 1) * 2


python("check", "rf.check", lambda x, i: x[i], floats(3), integers())
python("if", "scf.if", branching, floats(3), floats(3))
python("for", "scf.for", counting, floats(3), floats(3))
python("while", "scf.while", waiting, floats(3), floats())
python("dim", "rf.dim", growing, floats(3))
python("call", "func.call", lambda x, y: recursing(x, y, STEPS[0]), floats(3), floats(3))
python("call of scalars", "func.call", lambda x, y: recursing(x, y, STEPS[0]), floats(), floats())


def listing(x):
    items = [x[0]]
    for _ in range(STEPS[0]):
        items.append(items[-1] * 2)
    return np.exp(x) + items[STEPS[0] - 1]


def with_cleared_list(e, x):
    items = e.op("rf.list_new", (), Type("list"))
    for value in (x, e.unary("neg", x)):
        e.add("rf.list_clear", [items])
        e.add("rf.list_set", [items, e.constant(0), value])
    return [e.op("rf.list_get", [items, e.constant(0)], x.type)]


def distance(e, ref):
    ends = [e.op("rf.address", [e.at(ref, [row])], I64) for row in (1, 0)]
    return [e.binary("sub", *ends)]


BATCHED = list(ENTRIES)
python("iota", "rf.iota", lambda x, n: np.exp(x) + np.arange(n).sum(), floats(3), integers(high=9))
python("nonzero", "rf.routine nonzero", lambda x: x + np.nonzero(x > 0.5)[0].sum(), floats(6))
python("lists", "rf.list_new, rf.list_set, rf.list_get", listing, floats(3))
ops("list_clear", "rf.list_clear", with_cleared_list, floats())
ops("address", "rf.address", edited(distance), floats(2, 3))
LANE_BY_LANE = [name for name in ENTRIES if name not in BATCHED]


def label(node):
    return " ".join(filter(None, (node.name, kind_of(node), node.attributes.get("routine"))))


@pytest.fixture
def seen(monkeypatch):
    """Has every batch batched, and records the ops that rules took and that loops took."""
    record = {"rule": set(), "loop": set()}
    monkeypatch.setattr(strategy, "is_worth_batching", lambda _: True)

    def spy(emit):
        return lambda batcher, node: record["rule"].add(label(node)) or emit(batcher, node)

    for name, rule in RULES.items():
        monkeypatch.setitem(RULES, name, rule._replace(emit=rule.emit and spy(rule.emit)))
    # With no derivative to take, `--rf-grad` would remove custom rules before they are batched.
    wanted_by = transforming.wanted_by
    monkeypatch.setattr(transforming, "wanted_by", lambda module: wanted_by(module)[::-1])
    original = Batcher._lane_by_lane

    def lane_by_lane(batcher, stretch):
        for node in stretch.nodes:
            record["loop"].add(label(node))
            record["loop"].update(label(n) for region in node.regions for n in region.walk())
        original(batcher, stretch)

    monkeypatch.setattr(Batcher, "_lane_by_lane", lane_by_lane)
    return record


def compare_with_loop(entry, single, in_axes, dynamic_axes=()):
    rng = np.random.default_rng(0)
    columns = [[make(rng) for _ in range(LANES)] for make in entry.arguments]
    pairs = list(zip(columns, in_axes, strict=True))
    lanes = [single(*(c[0 if axis is None else i] for c, axis in pairs)) for i in range(LANES)]
    batched = rf.jit(rf.vmap(entry.function, in_axes), strict=True)
    batched._history.dynamic_axes.update(dynamic_axes)
    got = batched(*(c[0] if axis is None else np.stack(c, axis) for c, axis in pairs))
    if isinstance(got, tuple):
        assert_same(tuple(got), tuple(map(np.stack, zip(*lanes, strict=True))), f"{in_axes}")
    else:
        assert_same(got, np.stack(lanes), f"{in_axes}")


def compiled_lane(entry):
    function = entry.function
    return rf.jit(lambda *arguments: function(*arguments), strict=True)


@pytest.mark.parametrize("name", BATCHED)
def test_a_rule_agrees_with_a_loop(name, seen):
    entry = ENTRIES[name]
    single, count = compiled_lane(entry), len(entry.arguments)
    for in_axes in itertools.product((-1, None), repeat=count):
        if any(in_axes):
            compare_with_loop(entry, single, in_axes)
    assert seen["rule"] >= set(entry.claims)
    assert not seen["loop"]

    compare_with_loop(entry, single, (0,) * count, itertools.product(range(count), range(4)))
    assert bool(seen["loop"]) != entry.takes_any_size


@pytest.mark.parametrize("name", LANE_BY_LANE)
def test_an_op_that_cannot_be_batched_runs_lane_by_lane(name, seen):
    entry = ENTRIES[name]
    compare_with_loop(entry, compiled_lane(entry), (0,) * len(entry.arguments))
    assert seen["loop"] >= set(entry.claims)


def claims_of(names):
    return {claim for name in names for claim in ENTRIES[name].claims}


def test_every_op_has_a_rule_and_an_entry():
    text = "".join(path.read_text() for path in (ROOT / "dialects/rf").glob("*.td"))
    defined = set(re.findall(r'^def RF_\w+Op\s*:\s*RF_\w+<"(\w+)"', text, re.MULTILINE))
    exempt = {name for names in EXEMPT.values() for name in names.split()}
    wanted = {f"rf.{name}" for name in defined - exempt}
    wanted |= {"scf.if", "scf.for", "scf.while", "func.call"}
    assert exempt < defined
    assert set(RULES) == wanted
    batched = {claim.split()[0] for claim in claims_of(BATCHED)}
    assert batched == {name for name, rule in RULES.items() if rule.emit}
    assert batched | {claim.split()[0] for claim in claims_of(LANE_BY_LANE)} == wanted


def test_every_kind_and_routine_has_an_entry():
    tables = {"unary": UNARY, "binary": BINARY, "compare": COMPARISONS}
    assert claims_of(BATCHED) >= {f"rf.{op} {k}" for op, kinds in tables.items() for k in kinds}
    table = (ROOT / "lib/Runtime/Routines/Table.cpp").read_text()
    routines = set(re.findall(r'{"(?!matmul)(\w+)", routines::', table))
    assert routines
    assert claims_of(ENTRIES) >= {f"rf.routine {name}" for name in routines}
