"""Every pass and every op has a lit test."""

import importlib
import re
from pathlib import Path

from refluent import _native

TESTS = Path(__file__).resolve().parent
OP_DEFINITIONS = TESTS.parent / "dialects" / "rf"


def find_all(pattern: str, folder: Path, glob: str) -> set[str]:
    return {
        match
        for path in folder.rglob(glob)
        for match in re.findall(pattern, path.read_text(), re.MULTILINE)
    }


def test_every_pass_is_in_a_run_line() -> None:
    importlib.import_module("refluent.compiler.stages")  # Registers the passes written in Python.
    run_lines = " ".join(find_all(r"^// RUN:.*", TESTS, "*.mlir"))
    passes = set(_native.pass_names())
    assert passes
    assert passes - set(re.findall(r"\w[\w-]*", run_lines)) == set()


def test_every_op_is_in_a_round_trip_test() -> None:
    ops = find_all(r'^def RF_\w+Op\s*:\s*RF_\w+<"(\w+)"', OP_DEFINITIONS, "*.td")
    checked = find_all(r"^// CHECK.*?(?<!!)\brf\.(\w+)", TESTS / "Dialect", "round-trip*.mlir")
    assert ops
    assert ops - checked == set()
