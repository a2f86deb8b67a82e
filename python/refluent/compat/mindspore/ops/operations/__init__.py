"""The operators as classes, which programs import as `P`."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.mindspore.ops import functional
from refluent.compat.mindspore.ops.primitive import Primitive, calling
from refluent.compat.unsupported import missing_names, require_default

__all__ = [
    "Abs",
    "Add",
    "AddN",
    "Argmax",
    "Assign",
    "AssignAdd",
    "AssignSub",
    "BatchMatMul",
    "Cast",
    "Concat",
    "Cos",
    "DType",
    "Depend",
    "Div",
    "Equal",
    "Exp",
    "ExpandDims",
    "Fill",
    "Gather",
    "GeLU",
    "Greater",
    "GreaterEqual",
    "HShrink",
    "Less",
    "LessEqual",
    "Log",
    "LogSoftmax",
    "LogicalAnd",
    "LogicalNot",
    "LogicalOr",
    "MatMul",
    "Maximum",
    "Minimum",
    "Mul",
    "Neg",
    "NotEqual",
    "OneHot",
    "Ones",
    "OnesLike",
    "Pow",
    "ReLU",
    "RealDiv",
    "Reciprocal",
    "ReduceMax",
    "ReduceMean",
    "ReduceMin",
    "ReduceSum",
    "Reshape",
    "Rsqrt",
    "Select",
    "Shape",
    "Sigmoid",
    "Sin",
    "SoftShrink",
    "Softmax",
    "Sqrt",
    "Square",
    "Squeeze",
    "Stack",
    "Sub",
    "Tanh",
    "TensorAdd",
    "Transpose",
    "Zeros",
    "ZerosLike",
]
__getattr__ = missing_names(__name__)

Add = calling("Add", functional.add)
Sub = calling("Sub", functional.sub)
Mul = calling("Mul", functional.mul)
Div = calling("Div", functional.div)
Neg = calling("Neg", functional.neg)
Pow = calling("Pow", functional.pow)
AddN = calling("AddN", functional.addn)
Assign = calling("Assign", functional.assign)
AssignAdd = calling("AssignAdd", functional.assign_add)
AssignSub = calling("AssignSub", functional.assign_sub)
Less = calling("Less", functional.less)
LessEqual = calling("LessEqual", functional.less_equal)
Greater = calling("Greater", functional.greater)
GreaterEqual = calling("GreaterEqual", functional.greater_equal)
Equal = calling("Equal", functional.equal)
NotEqual = calling("NotEqual", functional.not_equal)
LogicalAnd = calling("LogicalAnd", functional.logical_and)
LogicalOr = calling("LogicalOr", functional.logical_or)
LogicalNot = calling("LogicalNot", functional.logical_not)
Maximum = calling("Maximum", functional.maximum)
Minimum = calling("Minimum", functional.minimum)
Abs = calling("Abs", functional.abs)
Square = calling("Square", functional.square)
Sqrt = calling("Sqrt", functional.sqrt)
Rsqrt = calling("Rsqrt", functional.rsqrt)
Reciprocal = calling("Reciprocal", functional.reciprocal)
Exp = calling("Exp", functional.exp)
Log = calling("Log", functional.log)
Sin = calling("Sin", functional.sin)
Cos = calling("Cos", functional.cos)
Tanh = calling("Tanh", functional.tanh)
Sigmoid = calling("Sigmoid", functional.sigmoid)
ReLU = calling("ReLU", functional.relu)
ExpandDims = calling("ExpandDims", functional.expand_dims)
Reshape = calling("Reshape", functional.reshape)
Transpose = calling("Transpose", functional.transpose)
Cast = calling("Cast", functional.cast)
Shape = calling("Shape", functional.shape)
DType = calling("DType", functional.dtype)
Select = calling("Select", functional.where)
Zeros = calling("Zeros", functional.zeros)
Ones = calling("Ones", functional.ones)
Fill = calling("Fill", functional.fill)
ZerosLike = calling("ZerosLike", functional.zeros_like)
OnesLike = calling("OnesLike", functional.ones_like)
Depend = calling("Depend", functional.depend)
TensorAdd = Add


class RealDiv(Primitive):
    def __call__(self, x: Any, y: Any) -> Any:
        """Unlike `Div`, it keeps the dtype of integers."""
        dtype = functional.add(x, y).dtype
        if dtype.kind in "fc":
            return functional.div(x, y)
        return functional.div(functional.cast(x, np.float64), y).astype(dtype)


class GeLU(Primitive):
    def __call__(self, x: Any) -> Any:
        return functional.gelu(x, "tanh")


class HShrink(Primitive):
    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = lambd

    def __call__(self, input: Any) -> Any:
        return functional.hardshrink(input, self.lambd)


class SoftShrink(Primitive):
    def __init__(self, lambd: float = 0.5) -> None:
        self.lambd = lambd

    def __call__(self, input: Any) -> Any:
        return functional.softshrink(input, self.lambd)


class _Along(Primitive):
    def __init__(self, axis: Any = 0) -> None:
        self.axis = axis


class _AlongLast(Primitive):
    def __init__(self, axis: Any = -1) -> None:
        self.axis = axis


class Softmax(_AlongLast):
    def __call__(self, input: Any) -> Any:
        return functional.softmax(input, self.axis)


class LogSoftmax(_AlongLast):
    def __call__(self, logits: Any) -> Any:
        return functional.log_softmax(logits, self.axis)


class OneHot(_AlongLast):
    def __call__(self, indices: Any, depth: int, on_value: Any, off_value: Any) -> Any:
        return functional.one_hot(indices, depth, on_value, off_value, self.axis)


class Concat(_Along):
    def __call__(self, tensors: Any) -> Any:
        return functional.cat(tensors, self.axis)


class Stack(_Along):
    def __call__(self, tensors: Any) -> Any:
        return functional.stack(tensors, self.axis)


class Squeeze(Primitive):
    def __init__(self, axis: Any = ()) -> None:
        self.axis = axis

    def __call__(self, input: Any) -> Any:
        return input.squeeze(self.axis)


class Gather(Primitive):
    def __init__(self, batch_dims: int = 0) -> None:
        require_default("Gather", "batch_dims", batch_dims, 0)

    def __call__(self, input_params: Any, input_indices: Any, axis: int) -> Any:
        return functional.gather(input_params, input_indices, axis)


class Argmax(Primitive):
    def __init__(self, axis: int = -1, output_type: Any = np.int32) -> None:
        self.axis, self.output_type = axis, output_type

    def __call__(self, input_x: Any) -> Any:
        return input_x.argmax(self.axis).astype(self.output_type)


class _Reduction(Primitive):
    def __init__(self, keep_dims: bool = False) -> None:
        self.keep_dims = keep_dims


class ReduceSum(_Reduction):
    def __init__(self, keep_dims: bool = False, skip_mode: bool = False) -> None:
        self.keep_dims, self.skip_mode = keep_dims, skip_mode

    def __call__(self, x: Any, axis: Any = ()) -> Any:
        if self.skip_mode and isinstance(axis, (tuple, list)) and not axis:
            return x.copy()
        return x.sum(axis, keepdims=self.keep_dims).astype(x.dtype, copy=False)


class ReduceMean(_Reduction):
    def __call__(self, x: Any, axis: Any = ()) -> Any:
        return x.mean(axis, self.keep_dims)


class ReduceMax(_Reduction):
    def __call__(self, x: Any, axis: Any = ()) -> Any:
        return x.max(axis, self.keep_dims)


class ReduceMin(_Reduction):
    def __call__(self, x: Any, axis: Any = ()) -> Any:
        return x.min(axis, self.keep_dims)


class BatchMatMul(Primitive):
    def __init__(self, transpose_a: bool = False, transpose_b: bool = False) -> None:
        self.transpose_a, self.transpose_b = transpose_a, transpose_b

    def __call__(self, x: Any, y: Any) -> Any:
        if x.ndim < 2 or y.ndim < 2:
            raise ValueError("the operands of a matrix product need at least two dimensions")
        return (x.mT if self.transpose_a else x) @ (y.mT if self.transpose_b else y)


class MatMul(BatchMatMul):
    def __call__(self, x: Any, y: Any) -> Any:
        if x.ndim != 2 or y.ndim != 2:
            raise ValueError("`MatMul` needs two matrices")
        return super().__call__(x, y)
