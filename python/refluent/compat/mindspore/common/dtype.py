"""MindSpore's names for dtypes. They are NumPy's dtype objects."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)

Type = np.dtype
bool_ = np.dtype(np.bool_)
int8 = byte = np.dtype(np.int8)
int16 = short = np.dtype(np.int16)
int32 = intc = np.dtype(np.int32)
int64 = intp = np.dtype(np.int64)
uint8 = ubyte = np.dtype(np.uint8)
uint16 = ushort = np.dtype(np.uint16)
uint32 = uintc = np.dtype(np.uint32)
uint64 = uintp = np.dtype(np.uint64)
float16 = half = np.dtype(np.float16)
float32 = single = np.dtype(np.float32)
float64 = double = np.dtype(np.float64)
complex64 = np.dtype(np.complex64)
complex128 = np.dtype(np.complex128)

float_type = (float16, float32, float64)
int_type = (int8, int16, int32, int64)
uint_type = (uint8, uint16, uint32, uint64)
number_type = (*int_type, *uint_type, *float_type, complex64, complex128)


def dtype_to_nptype(type_: np.dtype[Any]) -> Any:
    return type_.type


def pytype_to_dtype(obj: Any) -> Any:
    return np.dtype(obj)
