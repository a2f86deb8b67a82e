"""Markers for testing Paddle's translator. Refluent compiles straight through them."""

from __future__ import annotations

import functools
from typing import Any

from refluent.compat.paddle._errors import FallbackError, InnerError
from refluent.compat.paddle._settings import SETTINGS
from refluent.compat.unsupported import missing_names
from refluent.tensor.mode import is_compiling

__getattr__ = missing_names(__name__)


def in_sot() -> bool:
    return is_compiling()


def breakgraph() -> None:
    if is_compiling() and SETTINGS.forbids_breaks:
        raise InnerError("`breakgraph` is called under `check_no_breakgraph`")


def fallback(recursive: bool = False) -> None:
    """Nothing falls back, so there is nothing for `recursive` to extend."""
    if is_compiling() and SETTINGS.is_strict:
        raise FallbackError("`psdb.fallback` is called in strict mode")


def check_no_breakgraph(fn: Any) -> Any:
    @functools.wraps(fn)
    def checked(*args: Any, **kwargs: Any) -> Any:
        outer, SETTINGS.forbids_breaks = SETTINGS.forbids_breaks, True
        try:
            return fn(*args, **kwargs)
        finally:
            SETTINGS.forbids_breaks = outer

    return checked
