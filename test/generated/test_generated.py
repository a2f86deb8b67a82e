import pytest

from generated import comparison
from generated.programs import generate
from generated.reducer import reduce
from generated.reference import count_raising_calls
from generated.worker import Worker

COUNT, BATCH = 100, 20


def module(body, argument="np.arange(4.0)"):
    lines = "".join(f"    {line}\n" for line in body)
    return f"import numpy as np\ndef program(a):\n{lines}CALLS = [lambda: ({argument},)]\n"


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
def test_programs_compile_and_match_numpy(first):
    verdicts = {seed: comparison.compare(generate(seed)) for seed in range(first, first + BATCH)}
    assert not {seed: v for seed, v in verdicts.items() if v.kind not in ("same", "refused")}
    refused = {seed: v.detail for seed, v in verdicts.items() if v.kind == "refused"}
    assert not refused


def test_a_seed_decides_the_program():
    assert generate(7) == generate(7) != generate(8)


def test_programs_that_round_or_run_on_are_rejected():
    assert count_raising_calls(module(["return (a / 2).sum()"])) == 0
    assert count_raising_calls(module(["return a[9]"])) == 1
    assert count_raising_calls(module(["return (a / 3).sum()"])) is None
    assert count_raising_calls(module(["while True: pass"])) is None


def test_each_kind_of_wrong_answer_is_noticed(monkeypatch):
    def writes(a):
        a[0] = 1
        return a, 1.0

    for wrong in [
        lambda a: (a, 1),
        lambda a: (a, 1.0 + 1e-15),
        lambda a: (a.copy(), 1.0),
        lambda a: a[9],
        writes,
    ]:
        monkeypatch.setattr(comparison.rf, "jit", lambda *_, wrong=wrong, **__: wrong)
        assert comparison.compare(module(["return a, 1.0"])).kind == "mismatch"


def test_the_reducer_keeps_only_what_fails():
    source = module(["b = a + 1", "if b[0] > 0:", "    a[1] = 7", "    a[2] = 8", "return b"])
    assert "def program(a):\n    a[1] = 7\nCALLS" in reduce(source, lambda text: "= 7" in text)


def test_the_worker_outlives_a_crash():
    worker = Worker(timeout=100)
    assert worker.compare("import os; os._exit(3)") == comparison.Verdict("crash", "exit code 3")
    assert worker.compare(module(["return a + 1"])).kind == "same"
