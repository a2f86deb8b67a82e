"""Runs a generated program both ways, and says how the compiled one differs."""

import itertools
import runpy
import tempfile
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

import refluent as rf
from conformance.compare import leaves

_MOST_ALIASES = 24


class Verdict(NamedTuple):
    kind: Literal["same", "refused", "mismatch", "internal error", "crash", "hang"]
    detail: str = ""


def _difference(got: Any, want: Any, where: str) -> str | None:
    if type(got) is not type(want):
        return f"{where}: {type(got).__name__} for {type(want).__name__}: {got!r:.300}"
    if isinstance(want, dict):
        got, want = list(got.items()), list(want.items())
    if isinstance(want, list | tuple):
        if len(got) != len(want):
            return f"{where}: length {len(got)} for {len(want)}"
        pairs = enumerate(zip(got, want, strict=True))
        return next(filter(None, (_difference(g, w, f"{where}[{i}]") for i, (g, w) in pairs)), None)
    if isinstance(want, np.ndarray):
        is_same = got.dtype == want.dtype and np.array_equal(got, want, equal_nan=True)
    else:
        is_same = got == want or (got != got and want != want)
    return None if is_same else f"{where}: {got!r} for {want!r}"


def _observe(function: Callable[..., Any], arguments: tuple[Any, ...]) -> dict[str, Any]:
    """All that a caller can see of a call."""
    try:
        result = function(*arguments)
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        is_compiling = any(frame.f_code.co_name == "_specialize" for frame, _ in frames)
        if is_compiling or isinstance(error, rf.CaptureError):
            raise
        # NumPy's private exception classes count as the public ones that they derive from.
        result = next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")
    given = [x for x in arguments if isinstance(x, np.ndarray)]
    arrays = given + [x for x in leaves(result) if isinstance(x, np.ndarray)][:_MOST_ALIASES]
    whole = given + [x for x in arrays if not isinstance(x.base, np.ndarray)]
    pairs = list(enumerate(itertools.combinations(arrays, 2)))
    return {
        "result": result,
        "memory of the arguments": [x if x.base is None else x.base for x in given],
        "aliasing": [bool(np.shares_memory(x, y)) for _, (x, y) in pairs],
        # A view that crosses a branch may come back as several objects over the same elements.
        "identical": {n for n, (x, y) in pairs if x is y and any(x is z for z in whole)},
    }


def compare(source: str) -> Verdict:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "program.py")
        path.write_text(source)
        module = runpy.run_path(str(path))
        compiled = rf.jit(module["program"], strict=True)
        for number, make_arguments in enumerate(module["CALLS"]):
            want = _observe(module["program"], make_arguments())
            try:
                got = _observe(compiled, make_arguments())
            except rf.CaptureError as error:
                return Verdict("internal error" if error.__cause__ else "refused", str(error))
            except Exception:
                return Verdict("internal error", traceback.format_exc(limit=-4))
            # After a branch between `a` and `a[:]`, either comes back as `a` itself.
            got["identical"] &= want["identical"]
            for aspect in want:
                if difference := _difference(got[aspect], want[aspect], aspect):
                    return Verdict("mismatch", f"call {number}, {difference}")
    return Verdict("same")
