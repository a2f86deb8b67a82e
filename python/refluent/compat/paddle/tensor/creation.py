"""New tensors, random ones among them."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent import random
from refluent.compat.paddle._dtypes import dtype_or
from refluent.compat.paddle.device import _require_current
from refluent.compat.paddle.tensor._core import (
    Tensor,
    checked,
    from_data,
    integers,
    new_tensor,
    number,
    spread,
)
from refluent.compat.unsupported import require_default


def to_tensor(data: Any, dtype: Any = None, place: Any = None, stop_gradient: bool = True) -> Any:
    _require_current(place)
    tensor = from_data(data, dtype)
    if not stop_gradient:
        tensor.stop_gradient = False
    return tensor


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    value = number(fill_value)
    usual = np.bool_ if type(value) is bool else np.complex64 if type(value) is complex else None
    return new_tensor(np.full(integers(shape), value, dtype_or(dtype, usual)))


def fill_constant(
    shape: Any, dtype: Any, value: Any, force_cpu: bool = False, out: Any = None
) -> Any:
    _require_current("cpu" if force_cpu else None)
    filled = full(shape, float(value) if isinstance(value, str) else value, dtype)
    return filled if out is None else assign(filled, out)


def _shape_and_dtype(shape: Any, more: tuple[Any, ...], dtype: Any) -> tuple[Any, Any]:
    """From `f([2, 3], "int32")` or `f(2, 3, dtype="int32")`."""
    if len(more) == 1 and dtype is None and not isinstance(shape, int):
        return integers(shape), dtype_or(more[0])
    return spread(shape, more), dtype_or(dtype)


def zeros(shape: Any, *more: Any, dtype: Any = None) -> Any:
    return new_tensor(np.zeros(*_shape_and_dtype(shape, more, dtype)))


def ones(shape: Any, *more: Any, dtype: Any = None) -> Any:
    return new_tensor(np.ones(*_shape_and_dtype(shape, more, dtype)))


def empty(shape: Any, *more: Any, dtype: Any = None) -> Any:
    return zeros(shape, *more, dtype=dtype)


def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Any:
    return full(np.shape(checked(x)), fill_value, dtype_or(dtype, x.dtype))


def zeros_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 0, dtype)


def ones_like(x: Any, dtype: Any = None) -> Any:
    return full_like(x, 1, dtype)


def arange(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    first, last = (0, number(start)) if end is None else (number(start), number(end))
    values = np.arange(first, last, number(step))
    return new_tensor(values, dtype_or(dtype, None if values.dtype.kind == "f" else np.int64))


def linspace(start: Any, stop: Any, num: Any, dtype: Any = None) -> Any:
    return new_tensor(np.linspace(number(start), number(stop), number(num)), dtype_or(dtype))


def eye(num_rows: Any, num_columns: Any = None, dtype: Any = None) -> Any:
    return new_tensor(np.eye(number(num_rows), number(num_columns), dtype=dtype_or(dtype)))


def assign(x: Any, output: Any = None) -> Any:
    if isinstance(x, Tensor):
        value = new_tensor(x)
    else:
        value = new_tensor([x] if isinstance(x, (int, float)) else x)
    if output is None:
        return value
    if np.shape(output) != np.shape(value) or output.dtype != value.dtype:
        raise NotImplementedError(
            "`assign` to an output of another shape or dtype is not supported by Refluent"
        )
    output[...] = value
    return output


def seed(seed: int) -> None:
    random.seed(seed)


def rand(shape: Any, *more: Any, dtype: Any = None) -> Any:
    sizes, dtype = _shape_and_dtype(shape, more, dtype)
    return new_tensor(random.uniform(sizes, dtype=dtype))


def randn(shape: Any, *more: Any, dtype: Any = None) -> Any:
    sizes, dtype = _shape_and_dtype(shape, more, dtype)
    return new_tensor(random.normal(sizes, dtype=dtype))


def uniform(shape: Any, dtype: Any = None, min: Any = -1.0, max: Any = 1.0, seed: int = 0) -> Any:
    require_default("uniform", "seed", seed, 0)
    return new_tensor(random.uniform(integers(shape), number(min), number(max), dtype_or(dtype)))


def normal(mean: Any = 0.0, std: Any = 1.0, shape: Any = None) -> Any:
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        model = mean if isinstance(mean, Tensor) else std
        return randn(np.shape(model), dtype=model.dtype) * std + mean
    return new_tensor(random.normal(integers(shape), mean, std, dtype_or(None)))


def randint(low: Any = 0, high: Any = None, shape: Any = (1,), dtype: Any = None) -> Any:
    first, last = (0, low) if high is None else (low, high)
    return new_tensor(random.integers(first, last, integers(shape), dtype_or(dtype, np.int64)))


def randperm(n: int, dtype: Any = "int64") -> Any:
    return new_tensor(random.permutation(n), dtype_or(dtype))
