"""Strict mode."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from refluent.compat.paddle._errors import FallbackError, InnerError
from refluent.compat.paddle._settings import SETTINGS
from refluent.compat.unsupported import missing_names

__all__ = ["FallbackError", "InnerError", "strict_mode_guard"]
__getattr__ = missing_names(__name__)


@contextlib.contextmanager
def strict_mode_guard(value: bool) -> Iterator[None]:
    """A context manager and a decorator. When on, what Paddle calls a fallback raises."""
    outer, SETTINGS.is_strict = SETTINGS.is_strict, bool(value)
    try:
        yield
    finally:
        SETTINGS.is_strict = outer
