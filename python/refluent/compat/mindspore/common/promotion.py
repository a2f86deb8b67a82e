"""MindSpore's rules for dtypes, for tensors, arrays and Python numbers alike."""

from __future__ import annotations

from typing import Any

import numpy as np


def is_inexact(x: Any) -> bool:
    return type(x) in (float, complex) if is_python(x) else x.dtype.kind in "fc"


def is_python(x: Any) -> bool:
    return type(x) in (bool, int, float, complex)


def floating(x: Any) -> Any:
    """Integers and bools become float32, where NumPy would pick by their width."""
    return x if is_python(x) or x.dtype.kind in "fc" else x.astype(np.float32)


def promoted(a: Any, b: Any) -> tuple[Any, Any]:
    """Operands on which NumPy's rules give MindSpore's dtype: an integer never widens a float."""
    if is_inexact(a) == is_inexact(b):
        return a, b
    if is_inexact(a):
        return a, _following(b, a)
    return _following(a, b), b


def _following(integer: Any, inexact: Any) -> Any:
    if is_python(integer):
        return integer
    return integer.astype(np.float32 if is_python(inexact) else inexact.dtype)


def divide(a: Any, b: Any) -> Any:
    return floating(a) / floating(b)


def floor_divide(a: Any, b: Any) -> Any:
    """An integer that is divided by zero saturates."""
    if is_inexact(a) or is_inexact(b) or (is_python(b) and b != 0):
        return a // b
    quotient = a // (b + (b == 0))
    kind, limits = quotient.dtype.type, np.iinfo(quotient.dtype)
    extreme = np.where(a > 0, kind(limits.max), np.where(a < 0, kind(limits.min), kind(0)))
    return np.where(b == 0, extreme, quotient)[()]


def mean(x: Any, axis: Any, keepdims: bool) -> Any:
    """That of integers is truncated."""
    return x.mean(axis=axis, keepdims=keepdims).astype(x.dtype)
