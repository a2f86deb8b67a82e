"""Stand-ins that take capture's own objects, where those of `ops.registry` take real containers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from refluent.ops.registry import interpreted

BUILTINS: dict[Any, Callable[..., Any]] = {}


def builtin[F: Callable[..., Any]](original: Any) -> Callable[[F], F]:
    """Registers a stand-in that is called."""

    def register(function: F) -> F:
        BUILTINS[original] = function
        return function

    return register


def captured(original: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers a stand-in that is captured, as if the user had written it."""
    return lambda function: builtin(original)(interpreted(function))
