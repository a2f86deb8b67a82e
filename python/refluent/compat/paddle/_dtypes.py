"""Paddle's rules for dtypes. Its names for them are NumPy's dtype objects."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.paddle._settings import SETTINGS

NAMES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]
NAMES += ["complex64", "complex128"]


def dtype_or(dtype: Any, otherwise: Any = None) -> Any:
    """What an argument names. If it is None, `otherwise` or else the default float."""
    if dtype is None:
        return SETTINGS.default_dtype if otherwise is None else np.dtype(otherwise)
    if isinstance(dtype, str) and dtype == "bfloat16":
        raise NotImplementedError("`bfloat16` is not supported by Refluent")
    return np.dtype(dtype)


def default_for(dtype: Any) -> Any:
    """For what NumPy made of Python's numbers."""
    if dtype.kind == "c":
        return np.promote_types(SETTINGS.default_dtype, np.complex64)
    return SETTINGS.default_dtype if dtype.kind == "f" else dtype


def _category(dtype: Any) -> int:
    return "bifc".index("i" if dtype.kind == "u" else dtype.kind)


def common_dtype(a: Any, b: Any) -> Any:
    """For two tensors of different dtypes. One with no dimensions counts as a number."""
    first, second = _category(a.dtype), _category(b.dtype)
    lower, higher = (a, b) if first < second else (b, a)
    if a.ndim and b.ndim and lower.dtype.kind not in "fc" and higher.dtype.kind != "c":
        raise TypeError(
            f"tensors of {a.dtype} and {b.dtype} cannot be combined, since only floating-point and"
            " complex dtypes are promoted; convert one with `astype`"
        )
    if first == second and (a.ndim == 0) != (b.ndim == 0):
        return a.dtype if a.ndim else b.dtype
    if first != second and lower.dtype.kind != "f":
        return higher.dtype
    return np.promote_types(a.dtype, b.dtype)
