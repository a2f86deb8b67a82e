"""`jit`, and the compiled callers that transforms share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from refluent.compat.devices import OnDevice
from refluent.compat.mindspore.context import DEVICE
from refluent.compat.unsupported import missing_names, require_default
from refluent.tensor.mode import is_compiling

__getattr__ = missing_names(__name__)


def jit(
    function: Any = None,
    *,
    capture_mode: str = "ast",
    jit_level: str = "O0",
    dynamic: int = 0,
    fullgraph: bool = False,
    backend: str = "",
) -> Any:
    """With `fullgraph`, what cannot be compiled is an error. The other options change no result."""
    require_default("jit", "capture_mode", capture_mode, "ast", "bytecode")
    require_default("jit", "jit_level", jit_level, "O0", "O1")
    require_default("jit", "dynamic", dynamic, 0, 1)
    require_default("jit", "backend", backend, "", "ms_backend")
    if function is None:
        return functools.partial(jit, fullgraph=fullgraph)
    if not callable(function):
        raise TypeError(f"`jit` needs a function or a Cell, not {type(function).__name__}")
    if is_compiling():
        return function
    if isinstance(function, type):
        raise TypeError("`jit` needs a function or an instance of Cell, not a class")
    return OnDevice(function, DEVICE, strict=fullgraph).as_function()


ms_function = jit


def jit_class[T](cls: T) -> T:
    """Compiled code can use any class as it is."""
    return cls


class Transformed:
    """A function that is made from another. It is compiled in both modes."""

    def __init__(self, function: Any) -> None:
        if not callable(function):
            raise TypeError("a function or a Cell is needed here")
        self.function = function

    def transformed(self, /, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return self.transformed(*args, **kwargs)
        return _caller_for(self)(self, *args, **kwargs)


def _caller_for(outer: Transformed) -> OnDevice:
    """The same for `grad(net)` each time that a loop evaluates it."""
    inner: Any = outer
    while isinstance(inner, Transformed) or hasattr(inner, "__wrapped__"):
        inner = inner.function if isinstance(inner, Transformed) else inner.__wrapped__
    if hasattr(inner, "_compiled"):
        caller: OnDevice = inner._compiled(type(outer).transformed)
        return caller
    code: Any = getattr(inner, "__code__", None) or type(inner)
    return _shared_caller(type(outer).transformed, code)


@functools.lru_cache(maxsize=256)
def _shared_caller(method: Callable[..., Any], _code: object) -> OnDevice:
    return OnDevice(method, DEVICE)
