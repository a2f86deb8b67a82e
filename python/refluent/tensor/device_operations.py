"""Eager operations on a GPU. Each is a call of compiled code, which also puts it on the tape."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from refluent.capture.registration import BUILTINS
from refluent.capture.transformed import Transform, Transformed
from refluent.devices.arrays import DeviceArray
from refluent.errors import CaptureError
from refluent.runtime.function import InternalFunction
from refluent.tensor.base import TensorBase
from refluent.tensor.operations import Member, apply, leaves_of, substitute
from refluent.tensor.tape import users_line
from refluent.tensor.tensor import Tensor


@dataclass(frozen=True)
class _Operation(Transform):
    # None for a Python function, which is passed in so that what it reads is guarded.
    function: Any

    def captured(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return BUILTINS[apply](self.function or args[0], *args[1:], **kwargs)

    def in_python(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise CaptureError("it does not compile")


@functools.lru_cache(maxsize=4096)
def _compiled(function: Any, *_kinds: object) -> InternalFunction:
    operation = Transformed(_Operation(function), None)
    vars(operation).update(__name__=getattr(function, "__name__", "operation"))
    return InternalFunction(operation)  # type: ignore[arg-type]


def _kind_of(operand: Any) -> object:
    data = operand._data if isinstance(operand, TensorBase) else operand
    return (data.dtype, data.ndim) if isinstance(data, DeviceArray | np.ndarray) else type(data)


def apply_on_device(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], targets: list[Any]
) -> Any:
    """`targets` are the operands that the function writes to."""
    written = [target for target in targets if isinstance(target, TensorBase)]

    def apart(operand: Any) -> Any:
        """The derivative of compiled code cannot follow a write to what another operand shows."""
        if not isinstance(operand, TensorBase) or any(operand is target for target in written):
            return operand
        overlaps = any(np.may_share_memory(operand._data, target._data) for target in written)
        return apply(Member("copy"), operand) if overlaps else operand

    if written:
        args, kwargs = substitute((args, kwargs), apart)
    is_python = isinstance(function, types.FunctionType)
    kinds = map(_kind_of, leaves_of((args, kwargs)))
    compiled = _compiled(None if is_python else function, getattr(function, "__code__", 0), *kinds)
    try:
        return compiled(function if is_python else None, *args, **kwargs)
    except CaptureError as error:
        name = getattr(function, "__name__", "this function")
        raise CaptureError(
            f"{users_line()}: `{name}` cannot run on a GPU: {error}. Move its tensors with"
            " `.to('cpu')`."
        ) from error.__cause__


def apply_to_arrays(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    def as_tensor(value: Any) -> Any:
        return Tensor._holding(value.view()) if type(value) is DeviceArray else value

    args, kwargs = substitute((args, kwargs), as_tensor)
    result = apply(function, *args, **kwargs)
    return substitute(result, lambda x: x._data if isinstance(x, TensorBase) else x)
