"""The names of Paddle's bytecode translator."""

from __future__ import annotations

from typing import Any

from refluent.compat.paddle.jit import api
from refluent.compat.paddle.jit.sot import psdb, utils
from refluent.compat.unsupported import missing_names
from refluent.tensor.mode import is_compiling

__all__ = ["psdb", "symbolic_translate", "utils"]
__getattr__ = missing_names(__name__)


def symbolic_translate(fn: Any) -> Any:
    """Unlike `to_static`, this leaves a layer as it is."""
    return fn if is_compiling() else api._compiled(fn, None, is_sot=True)
