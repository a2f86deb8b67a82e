"""Runs a random program as lanes and as a plain loop, which must agree bit for bit."""

import runpy
import tempfile
from pathlib import Path

import numpy as np

import refluent as rf
from lanes.marking import loops_as_lanes
from lanes.programs import arguments, generate

_CALLS = 6


def _failure(compiled, given):
    try:
        compiled(*given)
    except (ArithmeticError, IndexError, ValueError) as error:
        return repr(error)
    return None


def _bits(array):
    return np.where(array != array, np.nan, array).tobytes()


def compare(seed):
    """Asserts that they agree, and gives the number of lanes that ran at once."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.py")
        path.write_text(generate(seed))
        program = runpy.run_path(str(path))["gradients" if seed % 4 == 3 else "program"]
        count = 5 + seed * 7 % 60
        plain, batched = rf.jit(program, strict=True), rf.jit(program, strict=True)
        for call in range(seed * _CALLS, (seed + 1) * _CALLS):
            theirs, ours = arguments(call, count), arguments(call, count)
            expected = _failure(plain, theirs)
            with loops_as_lanes(registers=1 + seed % 3) as compiled:
                assert _failure(batched, ours) == expected, f"seed {seed}"
            if compiled:
                (width,) = compiled
            # The lanes after one that fails may have run in part.
            settled = int(theirs[2].sum()) + 1
            for got, want in zip(ours[:7], theirs[:7], strict=True):
                assert _bits(got[:settled]) == _bits(want[:settled]), f"seed {seed}"
    return width
