"""Whatever a function reads from outside is guarded, and whatever it writes is written once."""

import dataclasses
import enum
import functools
import sys
import types

import numpy as np
import pytest

import refluent as rf

WEIGHTS = np.array([1.0, 2.0])
SIZE = 2
X = np.array([3.0, 4.0])
strict = functools.partial(rf.jit, strict=True)


def helper(x):
    return x + 1


def test_a_module_level_array_is_an_input(monkeypatch):
    monkeypatch.setitem(globals(), "WEIGHTS", np.array([1.0, 2.0]))
    f = strict(lambda x: x @ WEIGHTS)
    assert f(X) == 11
    WEIGHTS[0] = 10
    assert f(X) == 38
    monkeypatch.setitem(globals(), "WEIGHTS", np.zeros(2))
    assert f(X) == 0
    assert f.cache_info() == (2, 1, 1)


def test_a_size_that_changes_stops_being_a_constant(monkeypatch):
    f = strict(lambda: np.ones(SIZE))
    for size in (2, 3, 4, 5):
        monkeypatch.setitem(globals(), "SIZE", size)
        assert f().shape == (size,)
    assert f.cache_info().compilations == 2


def test_a_length_that_keeps_changing_becomes_dynamic():
    f = strict(lambda x, y: (x * y).sum())
    for n in range(1, 30):
        assert f(np.ones(n), np.full(n, 2.0)) == 2 * n
    assert f.cache_info().compilations == 4
    with pytest.raises(ValueError, match="broadcast"):
        f(np.ones(40), np.ones(41))


def test_a_redefined_callee_and_a_shadowed_builtin_are_noticed(monkeypatch):
    f = strict(lambda x: abs(helper(x)))
    assert f(-X).tolist() == [2, 3]
    monkeypatch.setitem(globals(), "helper", lambda x: x - 1)
    assert f(-X).tolist() == [4, 5]
    monkeypatch.setitem(globals(), "abs", np.negative)
    assert f(X).tolist() == [-2, -3]


def test_changed_defaults_and_module_attributes_are_noticed():
    settings = types.ModuleType("settings")
    settings.gain = 2.0

    def scale(x, shift=1.0):
        return x * settings.gain + shift

    f = strict(scale)
    assert f(1.0) == 3
    scale.__defaults__, settings.gain = (5.0,), 3.0
    assert f(1.0) == 8
    assert f.cache_info().compilations == 1


def test_a_new_closure_over_the_same_code_does_not_recompile():
    f = strict(lambda g, x: g(x))
    assert [f(lambda x, k=k: x * k, 2.0) for k in (1.0, 2.0, 3.0)] == [2, 4, 6]
    assert f.cache_info().compilations == 1


def test_appending_to_an_outside_list_does_not_guard_its_length():
    log = []

    def halve(x):
        while x > 1:
            x /= 2
            log.append(x)

    f = strict(halve)
    for start in (4.0, 0.0, 3.0):
        f(start)
    assert log == [2.0, 1.0, 1.5, 0.75]
    assert f.cache_info().compilations == 1


@dataclasses.dataclass(slots=True)
class Meter:
    calls: int = 0
    last: object = None

    @rf.jit(strict=True)
    def read(self, x, i):
        self.calls += 1
        self.last = x[i]
        return self.last


def test_attributes_written_before_an_exception_are_kept():
    meter = Meter()
    assert meter.read(X, 1) == 4
    with pytest.raises(IndexError):
        meter.read(X, 2)
    assert meter == Meter(2, 4.0)


def test_containers_that_become_one_object_are_noticed():
    def bump(a, b):
        a["n"] += 1
        return b["n"]

    f, shared = strict(bump), {"n": 0}
    assert f({"n": 0}, {"n": 0}) == 0
    assert f(shared, shared) == 1
    assert f({"n": 0}, {"n": 0}) == 0


def test_a_class_that_is_patched_is_noticed():
    class Mode(enum.Enum):
        ADD, SUBTRACT = 1, 2

    class Model:
        def step(self, x, mode):
            return x + 1 if mode is Mode.ADD else x - 1

    f, model = strict(lambda m, mode: m.step(1.0, mode)), Model()
    assert (f(model, Mode.ADD), f(model, Mode.SUBTRACT)) == (2, 0)
    Model.step = lambda self, x, mode: x * 10
    assert f(model, Mode.ADD) == 10
    model.step = lambda x, mode: -x
    assert f(model, Mode.ADD) == -1


def test_an_argument_is_returned_as_itself():
    f, names = strict(lambda x, names: (x, x[:], names)), ["a"]
    whole, view, same = f(X, names)
    assert whole is X
    assert view is not X
    assert view.base is X
    assert same is names


def test_the_guard_that_keeps_failing_is_named():
    f = rf.jit(lambda label: label)
    for number in range(64):
        f(str(number))
    with pytest.warns(RuntimeWarning, match="64 times.*`label` is '63'"):
        assert f("last") == "last"


def test_explain_lists_the_guards():
    text = strict(lambda x: np.exp(x) * WEIGHTS).explain(X)
    assert "`x` is float64[2]" in text
    assert "`WEIGHTS` is float64[2]" in text


def test_print_sees_each_value_as_it_was(capsys):
    def report(x):
        for step in range(2):
            text = f"{step}: {x} {x.sum():.1f}"
            x += 1
            print(text, x, [step], sep=" | ", file=sys.stderr)

    strict(report)(X.copy())
    compiled = capsys.readouterr().err
    report(X.copy())
    assert compiled == capsys.readouterr().err


def test_an_attribute_that_is_also_read_through_its_dict_is_refused():
    def bump(state, names):
        state.count += 1
        return names["count"]

    state = types.SimpleNamespace(count=0)
    with pytest.raises(rf.CaptureError, match="also holds globals or attributes"):
        strict(bump)(state, vars(state))
