"""Only the text that a function was made from is ever compiled."""

import ast
import importlib.util
import linecache

import numpy as np
import pytest

import refluent as rf
from fallback.watching import python_lines

CELL = """\
import numpy as np
import zlib

def whole(x):
    return np.sum(x * 2)

def split(x):
    half = lambda y: np.divide(y, 2)
    zlib.crc32(b"")
    for i in range(3):
        x = half(x) + i  # compiled
    return x
"""
X = np.arange(3.0)


@pytest.mark.parametrize(
    ("file", "reason"),
    [("<string>", "made from a string, as by `exec`"), ("<stdin>", "typed at Python's prompt")],
)
def test_no_source_is_explained(file, reason):
    names = {}
    exec(compile(CELL, file, "exec"), names)
    with pytest.raises(rf.CaptureError, match=reason):
        rf.jit(names["whole"], strict=True)(X)
    with pytest.warns(rf.FallbackWarning, match=reason):
        assert rf.jit(names["whole"])(X) == 6


def test_the_caller_of_a_function_without_source_stays_compiled():
    names = {}
    exec("def g(x): return x + 1", names)
    g = names["g"]

    def f(x):
        x = g(x)
        for _ in range(3):
            x = x * 2  # compiled
        return x

    with pytest.warns(rf.FallbackWarning) as caught, python_lines(__file__) as ran:
        assert rf.jit(f)(X).tolist() == [8, 16, 24]
    assert len(caught) == 1
    assert "x = g(x)" in ran and "x = x * 2  # compiled" not in ran


def test_notebook_cell(monkeypatch):
    file, names = "<ipython-input-3-0123456789ab>", {}
    monkeypatch.setitem(linecache.cache, file, (len(CELL), None, CELL.splitlines(True), file))
    for statement in ast.parse(CELL).body:
        exec(compile(ast.Module([statement], []), file, "exec"), names)
    assert rf.jit(names["whole"], strict=True)(X) == 6
    with pytest.warns(rf.FallbackWarning) as caught, python_lines(file) as ran:
        result = rf.jit(names["split"])(X)
    assert len(caught) == 1
    assert result.tolist() == names["split"](X).tolist()
    assert ran and not any(line.endswith("# compiled") for line in ran)


@pytest.mark.parametrize(
    "edited", [CELL.replace("2", "3"), CELL.replace("* 2", "* 2.0"), "\n" + CELL, "def (", None]
)
def test_file_changed_since_import(tmp_path, edited):
    path = tmp_path / "edited.py"
    path.write_text(CELL)
    spec = importlib.util.spec_from_file_location("edited", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if edited:
        path.write_text(edited)
    else:
        path.unlink()
    reason = "has changed since it was loaded" if edited else "cannot be read"
    with pytest.warns(rf.FallbackWarning, match=reason):
        result = rf.jit(module.whole)(np.arange(3))
    assert result == 6 and result.dtype == np.int64
    with pytest.warns(rf.FallbackWarning):
        assert rf.jit(module.split)(X).tolist() == module.split(X).tolist()


def test_async_function():
    async def f(x):
        return x

    with pytest.raises(rf.CaptureError, match="is an `async` function"):
        rf.jit(f, strict=True)(X)
