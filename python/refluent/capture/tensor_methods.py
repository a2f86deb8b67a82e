"""What `Tensor`'s own methods mean in captured code. Those of subclasses are interpreted."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from refluent import devices
from refluent.capture import (
    attributes,
    backward,
    calls,
    containers,
    derivatives,
    instances,
    intermediates,
)
from refluent.capture.context import capture
from refluent.capture.objects import Range, class_of, is_a, new_iterator
from refluent.capture.registration import BUILTINS, builtin
from refluent.capture.tensors import as_array, as_tensor, owner_of, role_of
from refluent.ops import registry, views
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.library.conversion import shapes_equal
from refluent.ops.values import Array, Numeric, is_number, is_tensor
from refluent.tensor.base import Tracking
from refluent.tensor.operations import WRITERS, Member, apply
from refluent.tensor.tensor import (
    FORWARDED,
    IN_PLACE,
    WRONG_GRAD,
    Parameter,
    Tensor,
    has_usual_hooks,
)

_PROPERTIES: dict[str, Any] = vars(Tensor).copy()


def _call(function: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(function, Member):
        stand_in = (registry.METHODS if function.is_method else registry.ATTRIBUTES)[function.name]
    else:
        stand_in = registry.implementation(function)
    if function not in WRITERS or not is_tensor(args[0]) or not role_of(args[0]).is_scalar:
        return calls.call_library(stand_in, args, kwargs, function)
    target = replace(args[0], tensor=role_of(args[0])._replace(is_scalar=False))
    return calls.call_library(stand_in, [target, *args[1:]], kwargs, function)


def _is_operand(value: Any) -> bool:
    is_sequence = isinstance(value, tuple | Range) or is_a(value, list)
    return isinstance(value, Numeric) or is_number(value) or is_sequence


def _operator(function: Any, swaps: bool, tensor: Array, other: Any) -> Any:
    def use(option: Any) -> Any:
        if not _is_operand(option):
            return NotImplemented
        return _call(function, *((option, tensor) if swaps else (tensor, option)))

    return capture().split(other, use)


def _in_place(function: Any, rebinding: str, tensor: Array, other: Any) -> Any:
    if role_of(tensor).is_scalar:
        return calls.call(instances.special_method(tensor, rebinding), [other])
    return _operator(function, False, tensor, other)


for _method, (_function, _swaps) in FORWARDED.items():
    if _method.__code__.co_argcount == 2:
        BUILTINS[_method] = functools.partial(_operator, _function, _swaps)
    else:
        BUILTINS[_method] = functools.partial(_call, _function)
        if isinstance(_function, Member):
            BUILTINS[_function] = BUILTINS[_method]
for _method, (_function, _rebinding) in IN_PLACE.items():
    BUILTINS[_method] = functools.partial(_in_place, _function, _rebinding)


def _on_array(function: Any) -> Callable[..., Any]:
    def stand_in(tensor: Array, *args: Any) -> Any:
        return calls.call(function, [as_array(tensor), *args])

    return stand_in


def _on_detached(name: str) -> Callable[..., Any]:
    def stand_in(tensor: Array, *args: Any) -> Any:
        return calls.call(attributes.get_attribute(_detach(tensor), name), args)

    return stand_in


def _detach(tensor: Array) -> Array:
    detached: Array = derivatives.detach(replace(tensor, tensor=None))
    return views.alias(detached)


BUILTINS.update(
    {
        Tensor.__getitem__: functools.partial(_call, operator.getitem),
        Tensor.__setitem__: functools.partial(_call, operator.setitem),
        Tensor.__len__: lambda tensor: containers.length(replace(tensor, tensor=None)),
        Tensor.__contains__: lambda tensor, item: containers.contains(as_array(tensor), item),
        Tensor.__iter__: lambda tensor: new_iterator("iter", tensor),
        Tensor.__bool__: _on_array(bool),
        Tensor.__index__: _on_array(operator.index),
        Tensor.__int__: _on_array(int),
        Tensor.__float__: _on_array(float),
        Tensor.item: _on_detached("item"),
        Tensor.tolist: _on_detached("tolist"),
        Tensor.backward: backward.backward,
    }
)


@builtin(apply)
def _apply(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    def run(*values: Any, **keywords: Any) -> Any:
        adopted = {name: calls.adopt(value) for name, value in keywords.items()}
        return calls.call(function, calls.adopt(values), adopted)

    return calls.call_library(run, args, kwargs, apply)


def _holding(cls: type, array: Any, *, is_scalar: bool = False) -> Any:
    if not has_usual_hooks(cls):
        raise Unsupported(f"`{cls.__name__}` has its own way to iterate or to call NumPy")
    tensor = as_tensor(array, cls)
    return replace(tensor, tensor=role_of(tensor)._replace(is_scalar=True)) if is_scalar else tensor


@builtin(Tensor.__new__)
def _new(
    cls: type, data: Any, dtype: Any = None, *, requires_grad: Any = False, device: Any = None
) -> Any:
    if device is not None:
        _require_device(device, capture().outside.device())
    if capture().concrete(requires_grad, "`requires_grad`"):
        raise Unsupported(
            "a tensor that requires a gradient is made in compiled code",
            "Make it outside and pass it in, or use `rf.grad`.",
        )
    return _holding(cls, calls.call(np.array, [data, dtype]))


@builtin(Parameter.__new__)
def _new_parameter(
    cls: type, data: Any, dtype: Any = None, *, requires_grad: Any = True, device: Any = None
) -> Any:
    made = _new(cls, data, dtype, requires_grad=requires_grad, device=device)
    return capture().split(made, lambda tensor: _holding(cls, _detach(tensor)))


@builtin(_PROPERTIES["from_numpy"].__func__)
def _from_numpy(cls: type, array: Any) -> Any:
    if class_of(array) is not np.ndarray or not isinstance(array, Array):
        raise Unsupported("this argument of `from_numpy` is not known to be an array")
    return _holding(cls, views.alias(array))


@builtin(Tensor.as_subclass)
def _as_subclass(tensor: Array, cls: type) -> Any:
    return _holding(cls, views.alias(as_array(tensor)), is_scalar=role_of(tensor).is_scalar)


@builtin(Tensor.detach)
def _detached_tensor(tensor: Array) -> Any:
    role = role_of(tensor)
    return _holding(role.cls._result_class, _detach(tensor), is_scalar=role.is_scalar)


@builtin(Tensor.numpy)
def _numpy(tensor: Array) -> Array:
    array = _detach(tensor)
    if _device(tensor) != "cpu":
        array = replace(calls.call(np.array, [array]), writeable=False)
    capture().tensors.arrays.add(array.var)
    return array


@builtin(_PROPERTIES["device"].fget)
def _device(tensor: Array) -> str:
    outside = capture().outside
    homes = {t.device for t in outside.tensors.values() if t.position in tensor.inputs}
    return homes.pop() if len(homes) == 1 else outside.device()


def _require_device(wanted: Any, present: str) -> None:
    try:
        device = devices.choose_for_data(wanted)
    except (ValueError, RuntimeError) as error:
        raise Throw(error) from None
    if device != present:
        raise Unsupported("moving a tensor to another device is not compiled", "Move it first.")


@builtin(Tensor.to)
def _to(tensor: Array, device: Any) -> Array:
    _require_device(device, _device(tensor))
    return tensor


def _tracking(tensor: Array) -> Tracking:
    if tensor.dtype.kind not in "fc":
        return Tracking.NONE
    if (owner := owner_of(tensor)) is None:
        return Tracking.RESULT if intermediates.is_tracked(tensor) else Tracking.NONE
    given = capture().outside.tensors[owner]
    if given.tracking is Tracking.NONE and given.position in capture().written_inputs:
        return Tracking.RESULT if intermediates.is_tracked(tensor) else Tracking.NONE
    return given.tracking


@builtin(_PROPERTIES["requires_grad"].fget)
def _requires_grad(tensor: Array) -> bool:
    return _tracking(tensor) is not Tracking.NONE


@builtin(_PROPERTIES["requires_grad"].fset)
def _set_requires_grad(tensor: Array, required: Any) -> None:
    required = bool(capture().concrete(required, "`requires_grad`"))
    if not required and intermediates.stop_tracking(tensor):
        return
    if required != _requires_grad(tensor):
        raise Unsupported("changing `requires_grad` is not compiled", "Use `.detach()`.")


@builtin(_PROPERTIES["is_leaf"].fget)
def _is_leaf(tensor: Array) -> bool:
    return _tracking(tensor) in (Tracking.NONE, Tracking.LEAF)


@builtin(_PROPERTIES["grad"].fget)
def _grad(tensor: Array) -> Any:
    owner = owner_of(tensor)
    return owner and capture().read(backward.grad_slot(owner))


@builtin(_PROPERTIES["grad"].fset)
def _set_grad(tensor: Array, gradient: Any) -> None:
    flow = capture()

    def check(option: Any) -> None:
        if option is not None and not (is_tensor(option) and option.dtype == tensor.dtype):
            raise Throw(ValueError(WRONG_GRAD))
        flow.require(
            option is None or shapes_equal(option.shape, tensor.shape), ValueError, WRONG_GRAD
        )

    flow.split(gradient, check)
    if owner := owner_of(tensor):
        flow.write(backward.grad_slot(owner), gradient)
    elif gradient is not None:
        raise Unsupported("setting the `grad` of a tensor that compiled code made is not compiled")
