"""`refluent run`: a script, with the MindSpore and Paddle layers installed."""

from __future__ import annotations

import functools
import runpy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from refluent import compat


def prepare(script: str, arguments: Sequence[str]) -> Callable[[], int]:
    """Raises `OSError` if the script cannot be read. The result runs it and gives a status."""
    Path(script).open("rb").close()
    compat.install()
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).resolve().parent))
    return functools.partial(_run, script)


def _run(script: str) -> int:
    try:
        runpy.run_path(script, run_name="__main__")
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != script:
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0
