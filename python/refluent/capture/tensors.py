"""Tensors in captured code. Each is an `Array` with a role, which the library never sees."""

from __future__ import annotations

import operator
import types
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from refluent.capture import attributes, calls, containers, derivatives, instances
from refluent.capture.context import capture
from refluent.capture.objects import (
    External,
    Growing,
    Mutable,
    Union,
    class_of,
    describe_type,
    is_a,
    new_cell,
    new_list,
)
from refluent.capture.registration import builtin
from refluent.ops import memory, views
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.graph import Node, Var
from refluent.ops.values import Array, Numeric, Scalar, TensorRole, is_python_number, is_tensor
from refluent.tensor import mode
from refluent.tensor.base import TensorBase, result_class
from refluent.tensor.operations import BINARY_OPERATORS, Member, apply, leaves_of, substitute
from refluent.tensor.tensor import MIRRORED, REFLECTED_UFUNCS


@dataclass
class TensorNotes:
    """What a capture has learnt about tensors, apart from which it was given."""

    are_used: bool = False
    # Whether gradients are recorded, for each depth of derivatives.
    modes: dict[int, Mutable] = field(default_factory=dict)
    # What `.numpy()` gave.
    arrays: set[Var] = field(default_factory=set)
    # For the `rf.linearize` of each `backward()`, the watches that must come before the loss.
    backward_calls: dict[Node, list[Node]] = field(default_factory=dict)
    # The same for each call of `gradients`, whose variables need not be leaves.
    gradient_calls: dict[Node, list[Node]] = field(default_factory=dict)
    # Whether plain arrays may hold tracked values, because they stand for the caller's own.
    keeps_arrays: bool = False


def role_of(tensor: Array) -> TensorRole:
    assert tensor.tensor
    return tensor.tensor


def owner_of(tensor: Array) -> External | None:
    """The outside object that a tensor is, where its attributes are."""
    if tensor.is_view or not tensor.inputs:
        return None
    if (owner := role_of(tensor).owner) is None:
        raise Unsupported(
            "which of the caller's tensors this is depends on run-time data",
            "Use its attributes where it is still known which tensor it is.",
        )
    assert isinstance(owner, External)
    return owner


def holder_of(tensor: Array, name: str) -> External | None:
    """Where to look for an attribute that an instance may have of its own."""
    role = role_of(tensor)
    if name in TensorBase.__slots__:
        raise Unsupported(f"`{name}` is private to `Tensor`")
    is_method = isinstance(getattr(role.cls, name, None), types.FunctionType | types.MethodType)
    is_slot = isinstance(getattr(role.cls, name, None), types.MemberDescriptorType)
    if (is_method and role.owner is None) or not (is_slot or role.cls.__dictoffset__):
        return None
    return owner_of(tensor)


def as_tensor(value: Any, cls: type) -> Any:
    """Arrays and NumPy scalars as tensors of a class, in tuples and lists too."""
    flow = capture()
    if isinstance(value, Union):
        return flow.split(value, lambda option: as_tensor(option, cls))
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [as_tensor(item, cls) for item in value])
    if is_a(value, list):
        return new_list(as_tensor(item, cls) for item in containers.static_items(value))
    is_scalar = isinstance(value, Scalar | np.number | np.bool_) and not is_python_number(value)
    if not is_scalar and not isinstance(value, Array):
        return value
    flow.tensors.are_used = True
    array = memory.stored(memory.copy(value)) if is_scalar else value
    return replace(array, tensor=TensorRole(cls, is_scalar))


def like(model: Any, value: Any) -> Any:
    """`value` as a tensor if `model` is one, and of the class that computing with that gives."""
    classes = classes_in(model)
    if not classes or not isinstance(value, Numeric | np.generic | Union):
        return value
    made = as_tensor(value if is_recording() else _detached(value), result_class(classes))
    if is_tensor(made) and is_tensor(model) and role_of(model).is_scalar and not made.ndim:
        return replace(made, tensor=role_of(made)._replace(is_scalar=True))
    return made


def _detached(value: Any) -> Any:
    # A number that is known when compiling has no derivative, and must stay known.
    is_known = isinstance(value, Scalar) and (value.origin or value.kind in (int, bool))
    return derivatives.detach(value) if _needs_detaching() and not is_known else value


def classes_in(value: Any) -> list[type]:
    """Those of the tensors that a value may be, or that a list may hold."""
    if is_tensor(value):
        return [role_of(value).cls]
    if isinstance(value, Union):
        return [cls for option in value.options.values() for cls in classes_in(option)]
    if is_a(value, list) and isinstance(items := capture().read(value), Growing):
        forms = [capture().record_forms[kind] for kind in items.parts[0].kinds]
        return [key[3].cls for form in forms for key in form if key[0] == "array" and key[3]]
    return []


def as_array(tensor: Array) -> Array:
    array = replace(tensor, tensor=None)
    return array if is_recording() else _detached(array)


def operand(value: Any) -> Any:
    if not is_tensor(value):
        return _detached(value) if isinstance(value, Numeric) and not is_recording() else value
    array = as_array(value)
    return memory.load(array, []) if role_of(value).is_scalar else array


def gives_tensors(original: Any, args: Sequence[Any]) -> bool:
    """Whether Python would hand this call to the tensors among its arguments."""
    if original in (None, operator.getitem):
        return bool(args) and is_tensor(args[0])
    is_ufunc = isinstance(getattr(original, "__self__", original), np.ufunc)
    is_operator = getattr(original, "__module__", None) == "_operator"
    is_function = isinstance(original, type(np.sum) | Member) or original in (
        apply,
        divmod,
        pow,
        round,
    )
    return is_ufunc or is_operator or is_function


def call_on_arrays(
    run: Callable[[tuple[Any, ...]], Any], values: tuple[Any, ...], *, wraps: bool
) -> Any:
    """`run(values)` with an array for each tensor, and if `wraps`, with tensors as results."""
    classes = [role_of(value).cls for value in leaves_of(values) if is_tensor(value)]
    if not classes:
        return run(values)
    operands: dict[int, Any] = {}

    def unwrap(value: Any) -> Any:
        if id(value) not in operands:
            operands[id(value)] = value, operand(value)
        return operands[id(value)][1]

    result = run(substitute(values, unwrap))
    for given, plain in operands.values():
        if result is plain and isinstance(given, Array) and isinstance(plain, Array):
            return given if wraps or not is_tensor(given) else views.alias(plain)
    return as_tensor(result, result_class(classes)) if wraps else result


def operate(name: str, values: Sequence[Any]) -> Any:
    """Applies an operator through the classes of its operands, of which one is a tensor."""
    if len(values) == 1:
        return calls.call(instances.special_method(values[0], f"__{name}__"), [])
    left, right = values
    plain = name[1:] if name[0] == "i" and name[1:] in BINARY_OPERATORS else name
    reflected = f"__{MIRRORED.get(plain, f'r{plain}')}__"
    is_numpy = isinstance(left, Numeric | np.generic) and not is_python_number(left)
    if is_numpy and not is_tensor(left):
        is_written = plain != name and isinstance(left, Array)
        if is_written or reflected not in REFLECTED_UFUNCS.values():
            return NotImplemented
    attempts = [(left, f"__{plain}__", right), (right, reflected, left)]
    left_class, right_class = class_of(left) or object, class_of(right) or object
    if right_class is not left_class and issubclass(right_class, left_class):
        is_overridden = getattr(right_class, reflected, 0) is not getattr(left_class, reflected, 0)
        attempts = attempts[::-1] if is_overridden or plain in MIRRORED else attempts
    for owner, method_name, other in [(left, f"__{name}__", right)] * (plain != name) + attempts:
        method = instances.special_method(owner, method_name)
        if method and (result := calls.call(method, [other])) is not NotImplemented:
            return result
    if not any(value is None or isinstance(value, str) for value in values):
        raise Unsupported(
            f"`{name}` of a `{describe_type(left)}` and a `{describe_type(right)}` is not compiled"
        )
    if name in ("eq", "ne"):
        return name == "ne"
    raise Throw(TypeError(f"unsupported operand type(s) for {name}"))


def reflected_method(callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The bound operator that a call such as `np.add(array, tensor)` comes to, or None."""
    if len(args) != 2 or kwargs or is_tensor(args[0]) or not is_tensor(args[1]):
        return None
    name = REFLECTED_UFUNCS.get(callee)
    return name and instances.special_method(args[1], name)


def construct(cls: type, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if cls.__init__ is not object.__init__:  # type: ignore[misc]
        raise Unsupported(f"`{cls.__name__}` is a tensor with an `__init__`", "Use `__new__`.")
    return calls.call(attributes.get_attribute(cls, "__new__"), [cls, *args], kwargs)


def _mode() -> Mutable:
    """A derivative that is taken under `no_grad` still sees the code that it is taken of."""
    flow = capture()
    depth = flow.derivative_depth
    if depth not in flow.tensors.modes:
        cell = flow.tensors.modes[depth] = new_cell(depth > 0 or flow.outside.is_recording())
        cell.born = 0
    return flow.tensors.modes[depth]


def _needs_detaching() -> bool:
    return capture().derivative_depth > 0 or capture().outside.is_recording()


@builtin(mode.is_grad_enabled)
def is_recording() -> bool:
    enabled = capture().read(_mode())
    if not isinstance(enabled, bool):
        raise Unsupported("whether `no_grad` is in force here depends on run-time data")
    return enabled


@builtin(mode.is_compiling)
def _is_compiling() -> bool:
    return True


@builtin(mode.set_grad_enabled)
def _set_recording(enabled: Any) -> None:
    flow = capture()
    enabled = bool(flow.concrete(enabled, "whether gradients are recorded"))
    if enabled and not _needs_detaching():
        raise Unsupported("gradients are enabled in a function that is called under `no_grad`")
    flow.write(_mode(), enabled)


def require_mode_restored() -> None:
    if 0 in capture().tensors.modes and is_recording() != capture().outside.is_recording():
        raise Unsupported("the function returns with `no_grad` still in force")
