"""`np.array` and its relatives, casts, and writes to a whole array."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.ops import elementwise, memory, views
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.graph import DType
from refluent.ops.library import conversion
from refluent.ops.library.conversion import (
    convert_number,
    converted,
    fitted,
    known_flag,
    known_integer,
    operand,
    result_type,
)
from refluent.ops.library.indexing import as_element
from refluent.ops.library.orders import axis_order, is_contiguous, order_letter
from refluent.ops.library.python_numbers import natively
from refluent.ops.library.subscripts import with_new_axes
from refluent.ops.registry import implements, method
from refluent.ops.values import (
    BOOL,
    Array,
    Scalar,
    dtype_of,
    is_number,
    is_python_number,
    supported,
)


def require_cpu(device: Any) -> None:
    if device not in (None, "cpu"):
        raise Throw(ValueError(f'Device not understood. Only "cpu" is allowed, not: {device}'))


def _has_order(x: Array, letter: str) -> bool:
    return letter in "AK" or is_contiguous(x, letter)


@implements(np.array)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: Any = 0,
) -> Array:
    letter = order_letter(order, "K")
    copies = None if copy is None else known_flag(copy, "copy")
    result = conversion.asarray(object, dtype)
    if copies or result is not object or not _has_order(result, letter):
        if copies is False:
            raise Throw(ValueError("Unable to avoid copy while creating an array as requested."))
        model = object if isinstance(object, Array) else result
        # Only a copy that is asked for follows "A"; one that a cast needs keeps the order.
        result = memory.copy(
            result, axis_order(model, "K" if letter == "A" and not copies else letter)
        )
    missing = known_integer(ndmin, "`ndmin`") - result.ndim
    return with_new_axes(result, range(missing)) if missing > 0 else result


@implements(np.asarray, np.asanyarray)
def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Array:
    require_cpu(device)
    return array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: Any = False) -> Array:
    return array(a, order=order)


@method("copy")
def copy_method(a: Any, order: Any = "C") -> Any:
    return array(a, order=order_letter(order, "C")) if isinstance(a, Array) else a


def require_castable(source: DType, target: DType, casting: Any, what: str = "array data") -> None:
    if casting == "same_value":
        raise Unsupported("`casting='same_value'` is not supported")
    if not natively(np.can_cast, source, target, casting):
        message = f"Cannot cast {what} from {source!r} to {target!r} according to the rule"
        raise Throw(TypeError(f"{message} '{casting}'"))


@method("astype")
def astype(
    a: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: Any = True,
    copy: Any = True,
) -> Any:
    wanted = supported(dtype)
    require_castable(a.dtype, wanted, casting)
    if not isinstance(a, Array):
        return elementwise.cast(a, wanted)
    letter = order_letter(order, "K")
    if letter == "A":
        letter = "F" if is_contiguous(a, "F") else "C"
    return array(a, wanted, copy=known_flag(copy, "copy") or None, order=letter)


@implements(np.astype)
def astype_function(x: Any, dtype: Any, /, *, copy: Any = True, device: Any = None) -> Any:
    require_cpu(device)
    if is_python_number(x) or not (is_number(x) or isinstance(x, Array | np.ndarray)):
        raise Throw(TypeError("Input should be a NumPy array or scalar."))
    return astype(operand(x), dtype, copy=copy)


def _register_scalar_type(dtype: DType) -> None:
    @implements(dtype.type)
    def construct(x: Any = 0, /) -> Any:
        if isinstance(x, str):
            return natively(dtype.type, x)
        if is_number(x):
            return convert_number(x, dtype)
        result = array(x, dtype, copy=None)
        return result if result.ndim else memory.load(result, ())


for _code in "?bBhHiIlLqQefdFD":
    _register_scalar_type(np.dtype(_code))


@method("view")
def view(a: Any, dtype: Any = None) -> Any:
    if dtype is np.ndarray and isinstance(a, Array):
        return views.alias(a)
    wanted = a.dtype if dtype is None else supported(dtype)
    # A bool is one bit in compiled code, where NumPy's may hold any byte.
    if wanted.itemsize != a.dtype.itemsize or (wanted == BOOL) != (a.dtype == BOOL):
        raise Unsupported(f"a view of {a.dtype} as {wanted} is not supported", "Use `astype`.")
    if isinstance(a, Scalar):
        return memory.load(views.reinterpret(memory.copy(a), wanted), ())
    return views.reinterpret(a, wanted)


@method("fill")
def fill(a: Any, value: Any) -> None:
    if not isinstance(a, Array):
        raise Unsupported("`fill` of a NumPy scalar is not supported")
    memory.require_writeable(a)
    memory.write(a, as_element(value, a))


def copied_value(source: Any, dtype: DType, casting: Any) -> Any:
    """What `np.copyto` makes of its source: a Python number is weak, and the rest is cast."""
    source = operand(source)
    if is_python_number(source):
        if casting in ("no", "equiv"):
            raise Unsupported(f"`casting={casting!r}` of a Python number is not supported")
        source = convert_number(source, result_type(source, dtype))
    require_castable(
        dtype_of(source), dtype, casting, "scalar" if is_number(source) else "array data"
    )
    return (
        converted(source, dtype) if isinstance(source, Array) else elementwise.cast(source, dtype)
    )


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Array):
        raise Unsupported("`np.copyto` needs an array to write to")
    memory.require_writeable(dst)
    value = copied_value(src, dst.dtype, casting)
    if isinstance(value, Array):
        value = views.broadcast(fitted(value, dst.shape), dst.shape)
    if where is not True:
        if isinstance(where, Array):
            require_castable(where.dtype, BOOL, "safe")
        mask = conversion.asarray(where, BOOL)
        if mask.ndim > dst.ndim:
            raise Throw(ValueError("could not broadcast where mask to the destination's shape"))
        value = elementwise.select(views.broadcast(fitted(mask, dst.shape), dst.shape), value, dst)
    in_order = isinstance(value, Array) and conversion.order_shows(value, dst)
    memory.write(dst, value, in_order=in_order)
