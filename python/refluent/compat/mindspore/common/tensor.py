"""`Tensor`: Refluent's, with MindSpore's dtypes and the spellings of its methods."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from refluent.compat.mindspore.common import promotion
from refluent.compat.mindspore.context import DEVICE, require_device
from refluent.compat.unsupported import missing_names, not_supported, require_default
from refluent.ops.neural import constant
from refluent.tensor import tensor as ours
from refluent.tensor.mode import is_compiling
from refluent.tensor.operations import apply

__getattr__ = missing_names(__name__)


def run(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Applies a function of arrays to tensors, if the chosen device is present."""
    require_device()
    return apply(function, *args, **kwargs)


def operand(value: Any) -> Any:
    """A tensor, or a Python number, which takes the dtype of the tensor that it meets."""
    if isinstance(value, ours.Tensor) or promotion.is_python(value):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, (list, tuple)):
        return Tensor(value)
    raise TypeError("an operand must be a Tensor or a number; wrap an array in `Tensor(...)`")


def as_tensor(value: Any) -> Any:
    return value if isinstance(value, Tensor) else Tensor(operand(value))


def _pair(a: Any, b: Any) -> tuple[Any, Any]:
    a, b = operand(a), operand(b)
    return promotion.promoted(as_tensor(a) if promotion.is_python(b) else a, b)


def binary(function: Any, a: Any, b: Any) -> Any:
    return run(function, *_pair(a, b))


def axes(axis: Any) -> Any:
    """For a reduction, where MindSpore has `()` for all of them."""
    if isinstance(axis, (list, tuple)):
        return tuple(axis) if len(axis) else None
    return axis


def either(value: Any, alias: Any, default: Any = None) -> Any:
    """An argument that has two names, as `axis` and `dim` are."""
    if value is not None and alias is not None:
        raise TypeError("an argument is given under both of its names")
    return value if value is not None else alias if alias is not None else default


def sizes_in(given: tuple[Any, ...]) -> tuple[Any, ...]:
    """From `f(2, 3)` or `f((2, 3))`."""
    if len(given) == 1 and isinstance(given[0], ours.Tensor) and given[0].ndim:
        return tuple([int(given[0][i]) for i in range(len(given[0]))])
    return tuple(given[0]) if len(given) == 1 and isinstance(given[0], (list, tuple)) else given


def _is_operand(value: Any) -> bool:
    return isinstance(
        value, (ours.Tensor, int, float, complex, np.generic, np.ndarray, list, tuple)
    )


def _forward(function: Any) -> Any:
    def method(self: Any, other: Any) -> Any:
        return binary(function, self, other) if _is_operand(other) else NotImplemented

    return method


def _reflected(function: Any) -> Any:
    def method(self: Any, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return function(other, self.asnumpy())
        return binary(function, other, self) if _is_operand(other) else NotImplemented

    return method


def _comparison(function: Any) -> Any:
    def method(self: Any, other: Any) -> Any:
        other = Tensor(other) if isinstance(other, np.ndarray) else other
        return binary(function, self, other) if _is_operand(other) else NotImplemented

    return method


def _on_floats(function: Any) -> Any:
    def method(self: Any) -> Any:
        return run(function, promotion.floating(self))

    return method


def _refusing(name: str) -> Any:
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(not_supported(f"mindspore.Tensor.{name}"))

    return method


def _converting(dtype: Any) -> Any:
    def method(self: Any) -> Any:
        return self.astype(dtype, copy=False)

    return method


def _extreme(find: Any, locate: Any) -> Any:
    def method(
        self: Any,
        dim: Any = None,
        keepdim: Any = None,
        *,
        axis: Any = None,
        keepdims: Any = None,
        return_indices: bool = False,
    ) -> Any:
        """One `dim` gives the indices as well, and `axis` does not."""
        axis, keeps = axes(either(axis, dim)), either(keepdims, keepdim, False)
        values = run(find, self, axis=axis, keepdims=keeps)
        if return_indices or (isinstance(dim, int) and keepdims is None):
            return values, run(locate, self, axis=axis, keepdims=keeps)
        return values

    return method


def _reduction(function: Any) -> Any:
    def method(
        self: Any, axis: Any = None, keep_dims: Any = None, *, dim: Any = None, keepdim: Any = None
    ) -> Any:
        keeps = either(keep_dims, keepdim, False)
        return run(function, self, axis=axes(either(axis, dim)), keepdims=keeps)

    return method


def _position(function: Any) -> Any:
    def method(
        self: Any, axis: Any = None, keepdims: Any = None, *, dim: Any = None, keepdim: Any = None
    ) -> Any:
        keeps = either(keepdims, keepdim, False)
        return run(function, self, axis=either(axis, dim), keepdims=keeps)

    return method


def _moment(function: Any) -> Any:
    def method(self: Any, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
        return run(
            function, promotion.floating(self), axis=axes(axis), ddof=ddof, keepdims=keepdims
        )

    return method


@DEVICE.places
class Tensor(ours.Tensor):
    __slots__ = ()

    def __new__(
        cls, input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None
    ) -> Any:
        if input_data is None:
            if shape is None or init is None:
                raise TypeError("a Tensor needs `input_data`, or else `shape` and `init`")
            input_data = np.zeros(tuple(shape), np.float32 if dtype is None else dtype)
            init(input_data)
        elif shape is not None or init is not None:
            raise ValueError("a Tensor takes `input_data`, or else `shape` and `init`, not both")
        if isinstance(input_data, np.ndarray):
            input_data = np.asarray(input_data, order="C")
        elif dtype is None and not isinstance(input_data, (ours.Tensor, np.generic)):
            natural = apply(np.array, input_data).dtype
            dtype = np.float32 if natural == np.float64 else None
        return super().__new__(cls, input_data, dtype)

    # An augmented assignment makes a new tensor.
    __add__ = __iadd__ = add = _forward(operator.add)
    __sub__ = __isub__ = sub = subtract = _forward(operator.sub)
    __mul__ = __imul__ = mul = multiply = _forward(operator.mul)
    __truediv__ = __itruediv__ = div = divide = _forward(promotion.divide)
    __floordiv__ = __ifloordiv__ = _forward(promotion.floor_divide)
    __mod__ = __imod__ = _forward(operator.mod)
    __pow__ = __ipow__ = pow = _forward(operator.pow)
    __matmul__ = __imatmul__ = matmul = _forward(operator.matmul)
    __and__ = __iand__ = _forward(operator.and_)
    __or__ = __ior__ = _forward(operator.or_)
    __xor__ = __ixor__ = _forward(operator.xor)
    __radd__ = _reflected(operator.add)
    __rsub__ = _reflected(operator.sub)
    __rmul__ = _reflected(operator.mul)
    __rtruediv__ = _reflected(promotion.divide)
    __rfloordiv__ = _reflected(promotion.floor_divide)
    __rmod__ = _reflected(operator.mod)
    __rpow__ = _reflected(operator.pow)
    __rmatmul__ = _reflected(operator.matmul)
    __eq__ = equal = _comparison(operator.eq)
    __ne__ = ne = _comparison(operator.ne)
    __lt__ = less = lt = _comparison(operator.lt)
    __le__ = le = _comparison(operator.le)
    __gt__ = greater = gt = _comparison(operator.gt)
    __ge__ = ge = _comparison(operator.ge)
    __hash__ = object.__hash__

    maximum = _forward(np.maximum)
    minimum = _forward(np.minimum)
    sqrt = _on_floats(np.sqrt)
    exp = _on_floats(np.exp)
    log = _on_floats(np.log)
    sin = _on_floats(np.sin)
    cos = _on_floats(np.cos)
    tanh = _on_floats(np.tanh)
    max = _extreme(np.max, np.argmax)
    min = _extreme(np.min, np.argmin)
    argmax = _position(np.argmax)
    argmin = _position(np.argmin)
    all = _reduction(np.all)
    any = _reduction(np.any)
    prod = _reduction(np.prod)
    var = _moment(np.var)
    std = _moment(np.std)

    def numpy(self) -> Any:
        array = super().numpy()
        return array if self.device == "cpu" else array.copy()

    def asnumpy(self) -> Any:
        return self.numpy()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return super().__array__(dtype, True if copy is None and self.device != "cpu" else copy)

    def astype(self, dtype: Any, copy: Any = True) -> Any:
        return self if not copy and self.dtype == dtype else run(np.astype, self, dtype)

    def to(self, dtype: Any) -> Any:
        return self.astype(dtype, copy=False)

    def abs(self) -> Any:
        return run(np.abs, self)

    def neg(self) -> Any:
        return run(np.negative, self)

    def square(self) -> Any:
        return run(np.square, self)

    def sum(
        self,
        axis: Any = None,
        dtype: Any = None,
        keepdims: Any = None,
        *,
        dim: Any = None,
        keepdim: Any = None,
    ) -> Any:
        if dtype is True or dtype is False:
            # The other overload is `sum(dim, keepdim)`.
            dtype, keepdim = None, dtype
        keeps = either(keepdims, keepdim, False)
        return run(np.sum, self, axis=axes(either(axis, dim)), dtype=dtype, keepdims=keeps)

    def mean(
        self,
        axis: Any = None,
        keep_dims: Any = None,
        *,
        dim: Any = None,
        keepdim: Any = None,
        dtype: Any = None,
    ) -> Any:
        x = self if dtype is None else self.astype(dtype)
        return run(promotion.mean, x, axes(either(axis, dim)), either(keep_dims, keepdim, False))

    def reshape(self, *shape: Any) -> Any:
        return run(np.reshape, self, sizes_in(shape))

    view = reshape

    def transpose(self, *order: Any) -> Any:
        if len(order) == 2:
            return self.swapaxes(order[0], order[1])
        return run(
            np.transpose, self, sizes_in(order) if len(order) and order[0] is not None else None
        )

    def permute(self, *order: Any) -> Any:
        return run(np.transpose, self, sizes_in(order))

    def swapaxes(self, axis0: int, axis1: int) -> Any:
        return run(np.swapaxes, self, axis0, axis1)

    def flatten(self, start_dim: Any = 0, end_dim: int = -1, *, order: str = "C") -> Any:
        if isinstance(start_dim, str):
            start_dim, order = 0, start_dim
        require_default("Tensor.flatten", "order", order, "C")
        if self.ndim == 0:
            return self.reshape(1)
        start, end = normalized(start_dim, self.ndim), normalized(end_dim, self.ndim)
        if start > end:
            raise ValueError("`start_dim` cannot come after `end_dim`")
        merged = 1
        for size in self.shape[start : end + 1]:
            merged *= size
        return self.reshape(*self.shape[:start], merged, *self.shape[end + 1 :])

    def squeeze(self, axis: Any = None, *, dim: Any = None) -> Any:
        chosen = axes(either(axis, dim))
        if chosen is not None:
            listed = chosen if isinstance(chosen, tuple) else (chosen,)
            chosen = tuple([i for i in listed if self.shape[normalized(i, self.ndim)] == 1])
        return run(np.squeeze, self, chosen)

    def unsqueeze(self, dim: int) -> Any:
        return run(np.expand_dims, self, dim)

    def expand_dims(self, axis: int) -> Any:
        return self.unsqueeze(axis)

    def broadcast_to(self, shape: Any) -> Any:
        own = (1,) * (len(shape) - self.ndim) + self.shape
        sizes = [mine if size == -1 else size for size, mine in zip(shape, own, strict=True)]
        return run(np.broadcast_to, self, tuple(sizes)).copy()

    def split(self, split_size_or_sections: Any, axis: Any = None, *, dim: Any = None) -> Any:
        axis = normalized(either(axis, dim, 0), self.ndim)
        sizes, length = split_size_or_sections, self.shape[axis]
        if not isinstance(sizes, (list, tuple)):
            if sizes <= 0:
                raise ValueError("the size of a part must be positive")
            return tuple(run(np.split, self, tuple(range(sizes, length, sizes)), axis))
        ends = [0]
        for size in sizes:
            ends.append(ends[-1] + size)
        if ends[-1] != length:
            raise ValueError("the sizes of the parts must add up to the size of the axis")
        return tuple(run(np.split, self, ends[1:-1], axis))

    def clamp(self, min: Any = None, max: Any = None) -> Any:
        if min is None and max is None:
            raise ValueError("`clamp` needs `min` or `max`")
        # Unlike `maximum`, this gives the whole gradient to an element that equals its bound.
        x = self if min is None else select(self < min, min, self)
        return x if max is None else select(x > max, max, x)

    clip = clamp

    def masked_fill(self, mask: Any, value: Any) -> Any:
        return select(mask, Tensor(value, self.dtype), self)

    def numel(self) -> Any:
        return self.size

    def dim(self) -> Any:
        return self.ndim

    def backward(self, gradient: Any = None, retain_graph: Any = False) -> None:
        raise NotImplementedError(not_supported("Tensor.backward") + "; use `mindspore.grad`")

    def __index__(self) -> Any:
        return ours.Tensor.__index__(self.reshape(()))

    def __int__(self) -> Any:
        return ours.Tensor.__int__(self.reshape(()))

    def __float__(self) -> Any:
        return ours.Tensor.__float__(self.reshape(()))

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification and self.size == 1 else str(self)

    def __repr__(self) -> str:
        dtype = self.dtype.name.capitalize().replace("Uint", "UInt")
        return f"Tensor(shape={list(self.shape)}, dtype={dtype}, value={self})"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(not_supported(f"mindspore.Tensor.{name}"))

    # NumPy's methods of these names mean something else.
    sort = _refusing("sort")
    repeat = _refusing("repeat")
    nonzero = _refusing("nonzero")
    fill = _refusing("fill")
    take = _refusing("take")

    float = _converting(np.float32)
    half = _converting(np.float16)
    double = _converting(np.float64)
    int = _converting(np.int32)
    long = _converting(np.int64)
    bool = _converting(np.bool_)


def tensor(input_data: Any = None, dtype: Any = None, shape: Any = None, init: Any = None) -> Any:
    return Tensor(input_data, dtype, shape, init)


def normalized(axis: Any, rank: int) -> Any:
    """From 0. In compiled code it is a constant, so that it picks a known size from a shape."""
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for a tensor with {rank} dimensions")
    return constant(axis) % rank if is_compiling() else axis % rank


def select(condition: Any, a: Any, b: Any) -> Any:
    if condition.dtype != np.bool_:
        raise TypeError("a condition must be a tensor of bools")
    return run(np.where, condition, *_pair(a, b))
