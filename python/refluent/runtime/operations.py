"""Functions of arrays that take tensors too, as one node on the tape. Capture interprets this."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from refluent.capture.registration import BUILTINS, builtin
from refluent.runtime.function import CompiledFunction
from refluent.tensor.operations import apply


def _apply_quietly(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with np.errstate(all="ignore"):
        return apply(function, *args, **kwargs)


@builtin(_apply_quietly)
def _apply(*args: Any, **kwargs: Any) -> Any:
    return BUILTINS[apply](*args, **kwargs)


def operation[F: Callable[..., Any]](function: F) -> F:
    """The function sees plain arrays, and must not write to them. Called eagerly, NumPy runs it."""

    @functools.wraps(function)
    def on_arrays(*args: Any, **kwargs: Any) -> Any:
        return _apply_quietly(function, *args, **kwargs)

    BUILTINS[on_arrays] = functools.partial(_apply, function)
    return cast("F", on_arrays)


class _AlwaysCompiled(CompiledFunction):
    """The user did not write it, so it has no guards to warn of, and it may not run as Python."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with np.errstate(all="ignore"):
            return super().__call__(*args, **kwargs)

    def _warn(self, key: object, message: str, category: type[Warning]) -> None:
        pass

    def _is_disabled(self) -> bool:
        return False


def compiled_operation[F: Callable[..., Any]](function: F) -> F:
    """Like `operation`, but always compiled, so it may write, and use `refluent.ops.neural`."""
    return cast("F", _AlwaysCompiled(operation(function), strict=True))
