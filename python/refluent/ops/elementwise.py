"""The primitives that work on each element. They broadcast, but they do not promote.

Operands are arrays, numbers or constants of one dtype; a Python constant takes the dtype of the
other operands. The result is a NumPy scalar unless some operand has dimensions. The dialect's
descriptions of `rf.unary` and `rf.binary` say what each kind means.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.ops import layout, views
from refluent.ops.builder import builder
from refluent.ops.graph import DType, element_of
from refluent.ops.kinds import BINARY, COMPARISONS, UNARY, Primitive
from refluent.ops.operands import constant_of, result_of, scalar_type, tensor_type, var_of
from refluent.ops.sizes import broadcast_shapes
from refluent.ops.values import BOOL, PYTHON_DTYPES, Array, Numeric, Scalar, dtype_of, shape_of


def as_array(constant: np.ndarray[Any, Any]) -> Array:
    """An array with contents that are known at compile time."""
    if not constant.ndim or not constant.size:
        return views.broadcast(
            constant.ravel()[0] if constant.size else constant.dtype.type(0), constant.shape
        )
    return Array(var_of(constant), constant.dtype, constant.shape, layout.dense(constant.shape))


def _shared_dtype(*operands: Any) -> DType:
    dtypes = {dtype_of(x) for x in operands if type(x) not in PYTHON_DTYPES}
    if len(dtypes) > 1:
        raise TypeError(f"a primitive was given several dtypes: {dtypes}")
    return dtypes.pop() if dtypes else np.result_type(*operands)


def _apply(
    name: str, operands: Sequence[Any], dtypes: Sequence[DType], result: DType, **attributes: Any
) -> Any:
    operands = [as_array(x) if isinstance(x, np.ndarray) else x for x in operands]
    shape = broadcast_shapes(*map(shape_of, operands))
    operands = [views.broadcast(x, shape) if shape_of(x) else x for x in operands]
    type_ = tensor_type(result, shape) if shape else scalar_type(result)
    var = builder().pure(name, list(map(var_of, operands, dtypes)), type_, **attributes)
    orders = [x.layout.order for x in operands if isinstance(x, Array)]
    return result_of(var, result, shape, layout.common_order(len(shape), orders))


def _compute(name: str, primitive: Primitive, operands: Sequence[Any], result: DType) -> Any:
    dtype = _shared_dtype(*operands)
    if primitive.evaluate and not any(isinstance(x, Numeric | np.ndarray) for x in operands):
        with np.errstate(all="ignore"):
            return result.type(primitive.evaluate(*(constant_of(x, dtype) for x in operands)))
    sign = {"isUnsigned": True} if dtype.kind in "ub" and name != "rf.unary" else {}
    return _apply(name, operands, [dtype] * len(operands), result, kind=primitive.case, **sign)


def unary(kind: str, x: Any) -> Any:
    dtype = dtype_of(x)
    result = np.finfo(dtype).dtype if kind in ("real", "imag") else dtype
    return _compute("rf.unary", UNARY[kind], [x], result)


def binary(kind: str, a: Any, b: Any) -> Any:
    dtype = _shared_dtype(a, b)
    result = np.result_type(dtype, np.complex64) if kind == "complex" else dtype
    return _compute("rf.binary", BINARY[kind], [a, b], result)


def compare(kind: str, a: Any, b: Any) -> Any:
    return _compute("rf.compare", COMPARISONS[kind], [a, b], BOOL)


def select(condition: Any, on_true: Any, on_false: Any) -> Any:
    dtype = _shared_dtype(on_true, on_false)
    return _apply("rf.select", [condition, on_true, on_false], [BOOL, dtype, dtype], dtype)


def cast(x: Any, dtype: DType) -> Any:
    """Converts as `astype` does, but an array that already has the dtype is returned as it is."""
    if not isinstance(x, Numeric):
        if type(x) is int and dtype.kind in "fc":
            return constant_of(x, dtype)
        source = np.asarray(x)
        with np.errstate(all="ignore"):
            drops_imaginary = source.dtype.kind == "c" and dtype.kind not in "cb"
            converted = (source.real if drops_imaginary else source).astype(dtype)
        return as_array(converted) if converted.ndim else converted[()]
    old = x.dtype
    if isinstance(x, Scalar) and element_of(old) == element_of(dtype):
        return Scalar(x.var, dtype, bounds=x.bounds if old == dtype else None)
    if old == dtype:
        return x
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        if old.kind != "c":
            return binary("complex", cast(x, part), 0.0)
        return binary("complex", cast(unary("real", x), part), cast(unary("imag", x), part))
    if old.kind == "c":
        real = cast(unary("real", x), dtype)
        return binary("bit_or", real, cast(unary("imag", x), BOOL)) if dtype == BOOL else real
    is_unsigned = (dtype if old.kind == "f" else old).kind == "u"
    return _apply("rf.cast", [x], [old], dtype, **({"isUnsigned": True} if is_unsigned else {}))
