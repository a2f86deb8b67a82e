"""What `rf.jit` returns for an object with a `__call__`, such as a module."""

from __future__ import annotations

from typing import Any

from refluent.runtime.function import CompiledFunction


class CompiledObject(CompiledFunction):
    """Its public attributes are the object's own, as they are in compiled code."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            setattr(self.__wrapped__, name, value)
