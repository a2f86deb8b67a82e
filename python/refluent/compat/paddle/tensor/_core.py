"""`Tensor`: Refluent's, with Paddle's dtypes and operators. The package adds most methods."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from refluent.compat.paddle._dtypes import common_dtype, default_for, dtype_or
from refluent.compat.paddle._settings import DEVICE, SETTINGS
from refluent.compat.paddle.device import _current_place, _require_current
from refluent.compat.unsupported import not_supported
from refluent.nn.state import array_of
from refluent.tensor import tensor as ours
from refluent.tensor.mode import is_compiling
from refluent.tensor.operations import BINARY_OPERATORS, apply
from refluent.tensor.size import Size

_NUMBERS = (bool, int, float, complex)
_OPERANDS = (ours.Tensor, int, float, complex, np.generic, np.ndarray, list, tuple)


def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Applies a function of arrays to tensors, on the chosen device and with no warnings."""
    if is_compiling():
        return apply(function, *args, **kwargs)
    DEVICE.resolve()
    with np.errstate(all="ignore"):
        return apply(function, *args, **kwargs)


def new_tensor(data: Any, dtype: Any = None) -> Any:
    """A copy, with NumPy's choice of dtype. Gradients flow through it."""
    DEVICE.require()
    return ours.Tensor.__new__(Tensor, data, dtype)


def from_data(data: Any, dtype: Any = None) -> Any:
    """A copy with no gradient, and with Paddle's choice of dtype."""
    if dtype is not None:
        return new_tensor(data, dtype_or(dtype)).detach()
    made = new_tensor(data).detach()
    has_dtype = isinstance(data, (ours.Tensor, np.ndarray, np.generic))
    return made if has_dtype else converted(made, default_for(made.dtype))


def checked(x: Any) -> Any:
    if isinstance(x, Tensor):
        return x
    if not isinstance(x, ours.Tensor):
        raise TypeError(f"a Tensor is needed, not {type(x).__name__}; use `paddle.to_tensor`")
    return x.as_subclass(Tensor)


def converted(x: Any, dtype: Any) -> Any:
    return x if x.dtype == dtype else apply(np.astype, x, dtype)


def floating(x: Any) -> Any:
    x = checked(x)
    return x if x.dtype.kind in "fc" else converted(x, SETTINGS.default_dtype)


def number(value: Any) -> Any:
    """For an argument that may be given as a tensor of one element."""
    return value.item() if isinstance(value, (ours.Tensor, np.ndarray, np.generic)) else value


def integers(value: Any) -> tuple[Any, ...]:
    """For a shape or axes: one integer, a sequence of integers and tensors, or a tensor."""
    if isinstance(value, (ours.Tensor, np.ndarray)):
        value = value.tolist()
    if not isinstance(value, (list, tuple, range)):
        return (operator.index(value),)
    return tuple([operator.index(item) for item in value])


def spread(first: Any, more: tuple[Any, ...]) -> tuple[Any, ...]:
    """From `f([2, 3])` or `f(2, 3)`."""
    return integers((first, *more) if more else first)


def _operand(value: Any) -> Any:
    if isinstance(value, Tensor) or type(value) in _NUMBERS:
        return value
    if isinstance(value, np.generic):
        return value.item()
    return checked(value) if isinstance(value, ours.Tensor) else from_data(value)


def _beside(x: Any, value: Any) -> Any:
    """A tensor that is to be combined with a Python number."""
    return floating(x) if isinstance(value, (float, complex)) else x


def promoted(a: Any, b: Any) -> tuple[Any, Any]:
    """Operands for which NumPy's rules give Paddle's dtype."""
    a, b = _operand(a), _operand(b)
    if not isinstance(b, Tensor):
        return _beside(a if isinstance(a, Tensor) else from_data(a), b), b
    if not isinstance(a, Tensor):
        return a, _beside(b, a)
    if a.dtype == b.dtype:
        return a, b
    dtype = common_dtype(a, b)
    return converted(a, dtype), converted(b, dtype)


def binary(function: Any, a: Any, b: Any) -> Any:
    a, b = promoted(a, b)
    if function is operator.truediv:
        a = floating(a) if isinstance(a, Tensor) else a
        b = floating(b) if isinstance(b, Tensor) else b
    elif function is operator.floordiv or function is operator.mod:
        is_integral = (a if isinstance(a, Tensor) else b).dtype.kind in "iu"
        if is_integral and (np.any(np.equal(b, 0)) if isinstance(b, Tensor) else b == 0):
            raise ValueError("integer division by zero")
    return run(function, a, b)


def _operator(function: Any, *, swaps: bool = False) -> Any:
    def method(self: Any, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return binary(function, other, self) if swaps else binary(function, self, other)

    return method


def _index_part(part: Any) -> Any:
    if isinstance(part, slice):
        return slice(number(part.start), number(part.stop), number(part.step))
    return part.item() if isinstance(part, Tensor) and _is_position(part) else part


def _is_position(x: Any) -> bool:
    return x.ndim == 0 and x.dtype.kind in "iu"


def _index(index: Any) -> tuple[Any, ...]:
    """With an ellipsis, NumPy gives a view even of one element."""
    parts, has_ellipsis = [], False
    for part in index if isinstance(index, tuple) else (index,):
        parts.append(_index_part(part))
        has_ellipsis = has_ellipsis or part is ...
    return tuple(parts) if has_ellipsis else (*parts, ...)


@DEVICE.places
class Tensor(ours.Tensor):
    name = "generated_tensor"
    persistable = False
    # Paddle lets an integer tensor ask for a gradient, though it computes none.
    _integer_stops = True

    def __new__(cls, value: Any, dtype: Any = None, place: Any = None) -> Any:
        _require_current(place)
        return ours.Tensor.__new__(cls, from_data(value, dtype))

    @property
    def shape(self) -> Size:
        return Size(np.shape(self))

    @property
    def place(self) -> Any:
        return _current_place()

    @property
    def stop_gradient(self) -> bool:
        return not self.requires_grad if self.dtype.kind in "fc" else self._integer_stops

    @stop_gradient.setter
    def stop_gradient(self, stops: bool) -> None:
        if self.dtype.kind in "fc":
            self.requires_grad = not stops
        elif stops != self._integer_stops:
            self._integer_stops = stops

    def backward(self, grad_tensor: Any = None, retain_graph: bool = False) -> None:
        if self.dtype.kind not in "fc":
            raise NotImplementedError(f"a tensor of {self.dtype} has no gradient")
        # Compiled code leaves a tensor that it cannot tell to be tracked to Python.
        if is_compiling() or self.requires_grad:
            seed = np.ones_like(self) if grad_tensor is None else grad_tensor
            super().backward(seed, retain_graph)

    def clear_gradient(self, set_to_zero: bool = True) -> None:
        if self.grad is not None:
            self.grad = np.zeros_like(self.grad) if set_to_zero else None

    clear_grad = clear_gradient

    def gradient(self) -> Any:
        return None if self.grad is None else self.grad.numpy()

    def numpy(self) -> Any:
        return np.array(super().numpy() if is_compiling() else array_of(self), order="C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.numpy(), dtype)

    def set_value(self, value: Any) -> None:
        if not isinstance(value, (ours.Tensor, np.ndarray)):
            raise TypeError("`set_value` needs a Tensor or a NumPy array")
        if np.shape(value) != np.shape(self) or value.dtype != self.dtype:
            raise ValueError(
                f"a value of {value.dtype} with the shape {np.shape(value)} does not fit a tensor"
                f" of {self.dtype} with the shape {np.shape(self)}"
            )
        self.detach()[...] = value.detach() if isinstance(value, ours.Tensor) else value

    def astype(self, dtype: Any) -> Any:
        return converted(self, dtype_or(dtype))

    def dim(self) -> Any:
        return self.ndim

    def cpu(self) -> Any:
        _require_current("cpu")
        return self

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(_index(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(_index(index), value)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise AssertionError("only a tensor with one element has a truth value")
        return bool(self.item())

    def __index__(self) -> int:
        if self.dtype.kind not in "biu":
            raise TypeError(f"a tensor of {self.dtype} cannot be used as an integer")
        return int(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __repr__(self) -> str:
        described = f"shape={self.shape}, dtype={self.dtype}, place={self.place}"
        values = np.array2string(self.numpy(), separator=", ", prefix=" " * 7)
        return f"Tensor({described}, stop_gradient={self.stop_gradient},\n       {values})"

    __str__ = __repr__

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if self.ndim == 0 or specification else str(self)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(not_supported(f"paddle.Tensor.{name}"))

    __hash__ = ours.Tensor.__hash__


def _define_operators() -> None:
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        setattr(Tensor, f"__{name}__", _operator(getattr(operator, name)))
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"):
        function = getattr(operator, f"__{name}__")
        setattr(Tensor, f"__{name}__", _operator(function))
        setattr(Tensor, f"__r{name}__", _operator(function, swaps=True))
    # `x += 1` rebinds `x`.
    for name in BINARY_OPERATORS:
        setattr(Tensor, f"__i{name}__", getattr(Tensor, f"__{name}__"))


_define_operators()
