"""Runs a generated program both ways, and says how the compiled one differs."""

import contextlib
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
from generated import reference, slopes
from generated.layers import Stencil, plain, transformed
from generated.lowerings import preferring

_MOST_ALIASES = 24
_MEMORY = "memory of the arguments"


class Verdict(NamedTuple):
    kind: Literal["same", "skipped", "refused", "mismatch", "internal error", "crash", "hang"]
    detail: str = ""
    # What the comparison covered.
    notes: frozenset[str] = frozenset()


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
        _MEMORY: [x if x.base is None else x.base for x in given],
        "aliasing": [bool(np.shares_memory(x, y)) for _, (x, y) in pairs],
        # A view that crosses a branch may come back as several objects over the same elements.
        "identical": {n for n, (x, y) in pairs if x is y and any(x is z for z in whole)},
    }


def _exact_difference(got: dict[str, Any], want: dict[str, Any]) -> str | None:
    # After a branch between `a` and `a[:]`, either comes back as `a` itself.
    got["identical"] &= want["identical"]
    return next(filter(None, (_difference(got[key], want[key], key) for key in want)), None)


def _close_difference(got: dict[str, Any], want: dict[str, Any], tolerance: float) -> str | None:
    for key in ("result", _MEMORY):
        if key in want and not slopes.is_close(got[key], want[key], tolerance):
            return f"{key}: {got[key]!r} for {want[key]!r}"
    return None


def _expected(source: str, number: int) -> dict[str, Any] | None:
    """What a call should do, or None if its derivative cannot be told."""
    module = reference.load(source)
    layers = module["LAYERS"]
    if order := slopes.order_of(layers):
        module = reference.load(reference.widened(source))

    def observe(stencil: Stencil | None = None) -> dict[str, Any]:
        return _observe(plain(module["program"], layers, stencil), module["CALLS"][number]())

    want = (
        slopes.settle(observe, order, slopes.tolerance_for(source, layers)) if order else observe()
    )
    if want and isinstance(want["result"], type) and any(x.name == "vmap" for x in layers):
        # The lanes after one that fails may have run in part.
        del want[_MEMORY]
    return want


def _compare_calls(source: str, module: dict[str, Any], notes: set[str]) -> Verdict:
    layers = module.get("LAYERS", [])
    compiled = rf.jit(transformed(module["program"], layers), strict=True)
    is_smooth, compared = slopes.order_of(layers) > 0, 0
    for number, make_arguments in enumerate(module["CALLS"]):
        want = _expected(source, number)
        try:
            got = _observe(compiled, make_arguments())
        except rf.CaptureError as error:
            if not error.__cause__:
                return Verdict("refused", str(error))
            fault = traceback.format_exception(error.__cause__, limit=-4)
            return Verdict("internal error", "".join([f"{error}\n", *fault]))
        except Exception:
            return Verdict("internal error", traceback.format_exc(limit=-4))
        if want is None:
            notes.add("a call near a kink")
            continue
        compared += 1
        if isinstance(want["result"], type):
            notes.add("a call that raises")
        elif is_smooth and np.any(np.abs(want["result"][1]) > 1e-3):
            notes.add("a slope that is not 0")
        if is_smooth:
            difference = _close_difference(got, want, slopes.tolerance_for(source, layers))
        else:
            difference = _exact_difference(got, want)
        if difference:
            return Verdict("mismatch", f"call {number}, {difference}")
    return Verdict("same") if compared else Verdict("skipped", "every call is near a kink")


def compare(source: str) -> Verdict:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "program.py")
        path.write_text(source)
        module = runpy.run_path(str(path))
        lowering = module.get("LOWERING")
        with preferring(lowering) if lowering else contextlib.nullcontext(set()) as notes:
            return _compare_calls(source, module, notes)._replace(notes=frozenset(notes))
