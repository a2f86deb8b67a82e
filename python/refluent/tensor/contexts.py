"""`no_grad` and its opposite. Capture interprets this module, as it does the user's code."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from refluent.tensor.mode import is_grad_enabled, set_grad_enabled


class _GradMode:
    _enables: bool
    # The settings to go back to, as a linked list, since one object may be entered twice.
    _outer: Any = None

    def __enter__(self) -> None:
        self._outer = is_grad_enabled(), self._outer
        set_grad_enabled(self._enables)

    def __exit__(self, *exception: object) -> None:
        enabled, self._outer = self._outer
        set_grad_enabled(enabled)

    def __call__[**P, R](self, function: Callable[P, R]) -> Callable[P, R]:
        mode = type(self)

        @functools.wraps(function)
        def in_mode(*args: P.args, **kwargs: P.kwargs) -> R:
            with mode():
                return function(*args, **kwargs)

        return in_mode


class no_grad(_GradMode):  # noqa: N801
    """Under `with no_grad():` or `@no_grad()`, operations on tensors have no gradient."""

    _enables = False


class enable_grad(_GradMode):  # noqa: N801
    """Undoes `no_grad`."""

    _enables = True
