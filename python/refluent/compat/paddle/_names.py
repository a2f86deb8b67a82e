"""Fills Paddle's namespaces from the modules that define their names."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

# Paddle also takes PyTorch's names for these arguments.
_ALIASES = (("dim", "axis"), ("input", "x"), ("other", "y"), ("size", "shape"), ("tensors", "x"))


def public(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the aliases of its arguments, and `name=`, which only labels Paddle's static graphs."""
    own = inspect.signature(function).parameters
    if "name" in own:
        return function
    aliases = tuple(pair for pair in _ALIASES if pair[1] in own and pair[0] not in own)

    @functools.wraps(function)
    def call(*args: Any, name: Any = None, **kwargs: Any) -> Any:
        for alias, usual in aliases if kwargs else ():
            if alias in kwargs and usual not in kwargs:
                kwargs[usual] = kwargs.pop(alias)
        return function(*args, **kwargs)

    return call


def defined_in(*modules: types.ModuleType) -> dict[str, Any]:
    """Their own public functions and classes."""
    return {
        name: value if isinstance(value, type) else public(value)
        for module in modules
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    }
