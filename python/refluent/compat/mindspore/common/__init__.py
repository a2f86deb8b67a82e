"""Tensors, parameters, dtypes and `jit`."""

from refluent.compat.mindspore.common import dtype, initializer
from refluent.compat.mindspore.common.api import jit, jit_class, ms_function
from refluent.compat.mindspore.common.dtype import (
    bool_,
    complex64,
    complex128,
    dtype_to_nptype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    pytype_to_dtype,
    uint8,
    uint16,
    uint32,
    uint64,
)
from refluent.compat.mindspore.common.parameter import Parameter, ParameterTuple
from refluent.compat.mindspore.common.seed import set_seed
from refluent.compat.mindspore.common.tensor import Tensor
from refluent.compat.unsupported import missing_names

__all__ = [
    "Parameter",
    "ParameterTuple",
    "Tensor",
    "bool_",
    "complex64",
    "complex128",
    "dtype",
    "dtype_to_nptype",
    "float16",
    "float32",
    "float64",
    "initializer",
    "int8",
    "int16",
    "int32",
    "int64",
    "jit",
    "jit_class",
    "ms_function",
    "pytype_to_dtype",
    "set_seed",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
__getattr__ = missing_names(__name__)
