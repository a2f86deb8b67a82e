"""Functions that are made from others, as `grad(f)` is, in the form that capture can look into."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any


class Transform(ABC):
    """What is done to a function, with its options. Equal transforms share compiled code."""

    @abstractmethod
    def captured(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Captures a call. The function and the arguments are capture's values."""

    @abstractmethod
    def in_python(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Makes a call that could not be compiled."""


class Transformed:
    def __init__(self, transform: Transform, function: Callable[..., Any] | None) -> None:
        if function is not None:
            functools.update_wrapper(self, function, updated=())  # type: ignore[arg-type]
        self._transform, self._function = transform, function
        # Where a fault in the use of the transform is shown.
        self.__code__ = getattr(getattr(function, "__wrapped__", function), "__code__", None)

    def _in_python(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._transform.in_python(self._function, args, kwargs)


def apply_transform(transform: Transform, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return transform.captured(function, args, kwargs)
