"""Generated programs under `grad` and `vmap`, and proof that the comparison notices faults."""

from collections import Counter

import pytest

from generated.comparison import compare
from generated.layered_programs import generate
from generated.reducer import reduce
from refluent.ops import kinds
from refluent.transforms import vmap
from refluent.transforms.autodiff import transposes
from refluent.transforms.autodiff.linear import LinearEmitter

COUNT = 10
GRAD, JVP = 'Layer("grad", (0, 6))', 'Layer("jvp", (0, 6))'
VMAP = 'Layer("vmap", (0, None, None, None, None, None, None, None))'


def module(body, *layers, a="points(1, (4,), 'float64')"):
    lines = "".join(f"    {line}\n" for line in body)
    return f"""import numpy as np
from generated.arguments import points, values
from generated.layers import Layer
from generated.library import root
def program(a, b, c, m, order, n, x, flag):
{lines}    return np.float64(x), a
LAYERS = [{", ".join(layers)}]
LOWERING = "vectors"
CALLS = [lambda: ({a}, np.ones(4), 0, 0, np.array([1, 1, 3, 1]), 2, 1.0, True)]
"""


@pytest.mark.parametrize(
    ("check", "covered"),
    [
        ("grad", {"a slope that is not 0": COUNT - 2}),
        ("vmap", {"batched ops": 1, "threads": 1, "SIMD lanes": 1}),
        ("composed", {"a slope that is not 0": COUNT - 2, "batched ops": 1, "threads": 1}),
    ],
)
def test_programs_match_differences_and_loops(check, covered):
    verdicts = {seed: compare(generate(seed, check)) for seed in range(COUNT)}
    assert not {seed: v for seed, v in verdicts.items() if v.kind != "same"}
    assert Counter(note for v in verdicts.values() for note in v.notes) >= Counter(covered)


def wrong_slope(patch):
    slopes = (lambda x, y: x.apply("cos") * 1.001,)
    patch.setitem(kinds.UNARY, "sin", kinds.UNARY["sin"]._replace(slopes=slopes))


def repeats_are_not_summed(patch):
    def overwrite(e, adjoints, node, cotangent):
        e.scatter(cotangent, adjoints.buffer(node.operands[0]), node.operands[1:])

    patch.setitem(transposes.TRANSPOSES, "rf.gather", overwrite)


def every_writer_counts(patch):
    patch.setattr(transposes, "_of_last_writers", lambda e, taken, *_: taken)


def nan_leaks(patch):
    patch.setattr(LinearEmitter, "scaled", lambda e, *operands: e.binary("mul", *operands))


def lanes_always_commute(patch):
    patch.setattr(vmap, "is_independent", lambda *_: True)


@pytest.mark.parametrize(
    ("plant", "source"),
    [
        (wrong_slope, module(["a = np.sin(a)"], GRAD)),
        (wrong_slope, module(["a = np.sin(a)"], JVP)),
        (repeats_are_not_summed, module(["a = a[order]"], GRAD)),
        (every_writer_counts, module(["b[order] = a", "a = b * 1"], GRAD)),
        (nan_leaks, module(["a = root(a)"], GRAD)),
        (
            lanes_always_commute,
            module(["a += b", "b[:] = a"], VMAP, a="values(1, (16, 4), 'float64')"),
        ),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_planted_fault_is_noticed(plant, source, monkeypatch):
    assert compare(source).kind == "same"
    plant(monkeypatch)
    assert compare(source).kind == "mismatch"


@pytest.mark.parametrize("line", ["x = abs(x - 1)", "x = x // 1", "if x > 1: x = x * x"])
def test_there_is_no_verdict_at_a_kink_or_a_change_of_path(line):
    assert compare(module([line], GRAD)).kind == "skipped"


def test_the_reducer_leaves_out_layers():
    source = module(["b = a + 1", "a = np.sin(a)"], JVP, GRAD)
    reduced = reduce(source, lambda text: "sin" in text and "'grad'" in text)
    assert "a + 1" not in reduced and "LAYERS = [Layer('grad', (0, 6))]" in reduced
