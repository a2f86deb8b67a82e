"""`to_static`. Compiled code means what eager code does, so Paddle's two compilers are one here."""

from __future__ import annotations

import functools
import types
import warnings
from collections.abc import Callable
from typing import Any

from refluent.capture.sequences import NOT_ITERATED
from refluent.compat.devices import OnDevice
from refluent.compat.paddle._errors import FallbackError
from refluent.compat.paddle._settings import DEVICE, SETTINGS
from refluent.compat.paddle.nn.layers.base import Layer
from refluent.compat.paddle.static import InputSpec
from refluent.compat.paddle.tensor._core import Tensor
from refluent.compat.unsupported import require_default
from refluent.errors import CaptureError
from refluent.tensor.mode import is_compiling


def _check(spec: Any, value: Any) -> None:
    """Each call is compiled for its own arguments, so a misfit is worth only a warning."""
    if isinstance(spec, (list, tuple)) and isinstance(value, (list, tuple)):
        for part, item in zip(spec, value, strict=False):
            _check(part, item)
    elif isinstance(spec, dict) and isinstance(value, dict):
        for key in spec.keys() & value.keys():
            _check(spec[key], value[key])
    elif isinstance(spec, InputSpec) and isinstance(value, Tensor):
        sizes = zip(spec.shape, value.shape, strict=False)
        fits = len(spec.shape) == value.ndim and all(want in (-1, size) for want, size in sizes)
        if not fits or spec.dtype != value.dtype:
            problem = f"a tensor of {value.dtype} with the shape {value.shape} does not fit {spec}"
            warnings.warn(problem, stacklevel=4)


def _compiled(function: Callable[..., Any], input_spec: Any, *, is_sot: bool) -> Any:
    if isinstance(function, types.MethodType):
        # A copy of the object then gets a method that is bound to the copy.
        unbound = _compiled(function.__func__, input_spec, is_sot=is_sot)
        return types.MethodType(unbound, function.__self__)
    if not callable(function):
        raise TypeError(f"a function or a Layer is needed, not {type(function).__name__}")
    if getattr(function, "_static_self", None) is function:
        function = function.dygraph_function
    usual, whole = OnDevice(function, DEVICE), OnDevice(function, DEVICE, strict=True)

    def call(*args: Any, **kwargs: Any) -> Any:
        if is_compiling() or not SETTINGS.compiles:
            return function(*args, **kwargs)
        if input_spec is not None:
            _check(input_spec, args[1:] if args and isinstance(args[0], Layer) else args)
        if is_sot and SETTINGS.is_strict:
            try:
                return whole(*args, **kwargs)
            except CaptureError as error:
                # Whatever else is refused is what Paddle calls a graph break, which it allows.
                if NOT_ITERATED in str(error):
                    raise FallbackError(str(error)) from None
        return usual(*args, **kwargs)

    functools.update_wrapper(call, function, updated=())
    vars(call).update(dygraph_function=function, _static_self=call)
    return call


def to_static(
    function: Any = None,
    input_spec: Any = None,
    build_strategy: Any = None,
    backend: Any = None,
    *,
    full_graph: bool | None = None,
) -> Any:
    """A compiled function, or the same layer with its `forward` compiled."""
    require_default("to_static", "build_strategy", build_strategy, None)
    require_default("to_static", "backend", backend, None, "CINN")
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, full_graph=full_graph)
    if is_compiling():
        return function
    if input_spec is not None and not isinstance(input_spec, (list, tuple)):
        raise TypeError("`input_spec` must be a list or a tuple")
    if not isinstance(function, Layer):
        return _compiled(function, input_spec, is_sot=not full_graph)
    function.forward = _compiled(function.forward, input_spec, is_sot=not full_graph)
    return function


def not_to_static(func: Any = None) -> Any:
    """Paddle needs this where converting a function would change its meaning. Here none does."""
    return not_to_static if func is None else func


def enable_to_static(enable_to_static_bool: bool) -> None:
    SETTINGS.compiles = bool(enable_to_static_bool)
