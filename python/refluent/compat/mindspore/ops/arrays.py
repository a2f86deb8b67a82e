"""Making tensors, and rearranging them."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from refluent.compat.mindspore.common.tensor import (
    Tensor,
    as_tensor,
    operand,
    run,
    select,
    sizes_in,
)
from refluent.compat.mindspore.context import require_device


def _filled(shape: Any, value: Any, dtype: Any) -> Any:
    return Tensor(
        np.full(
            tuple(map(operator.index, sizes_in((shape,)))),
            value,
            np.float32 if dtype is None else dtype,
        )
    )


def zeros(size: Any, dtype: Any = None) -> Any:
    return _filled(size, 0, dtype)


def ones(shape: Any, dtype: Any = None) -> Any:
    return _filled(shape, 1, dtype)


def fill(type: Any, shape: Any, value: Any) -> Any:
    return _filled(shape, value, type)


def zeros_like(input: Any, *, dtype: Any = None) -> Any:
    return _filled(input.shape, 0, input.dtype if dtype is None else dtype)


def ones_like(input: Any, *, dtype: Any = None) -> Any:
    return _filled(input.shape, 1, input.dtype if dtype is None else dtype)


def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None) -> Any:
    given = (0, start, step) if end is None else (start, end, step)
    values = np.arange(*[x.item() if isinstance(x, Tensor) else x for x in given])
    if dtype is None:
        dtype = np.float32 if values.dtype.kind == "f" else np.int64
    return Tensor(values, dtype)


def cast(input: Any, dtype: Any) -> Any:
    return Tensor(input, dtype)


def shape(input_x: Any) -> Any:
    return input_x.shape


def dtype(x: Any) -> Any:
    return x.dtype


def reshape(input: Any, shape: Any) -> Any:
    return input.reshape(shape)


def transpose(input: Any, dims: Any) -> Any:
    return input.permute(dims)


def expand_dims(input_x: Any, axis: int) -> Any:
    return input_x.unsqueeze(axis)


def squeeze(input: Any, axis: Any = None) -> Any:
    return input.squeeze(axis)


def flatten(input: Any, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Any:
    if input.ndim < 2 and start_dim == 1:
        return input.flatten(order=order)
    return input.flatten(start_dim, end_dim, order=order)


def _join(function: Any, tensors: Any, axis: int) -> Any:
    if not isinstance(tensors, (tuple, list)):
        raise TypeError("the tensors to join must be in a tuple or a list")
    if not tensors:
        raise ValueError("there are no tensors to join")
    for tensor in tensors:
        if tensor.dtype != tensors[0].dtype:
            raise TypeError("the tensors to join must have one dtype")
    require_device()
    return function(tensors, axis)


def cat(tensors: Any, axis: int = 0) -> Any:
    return _join(np.concatenate, tensors, axis)


def stack(tensors: Any, axis: int = 0) -> Any:
    return _join(np.stack, tensors, axis)


def split(tensor: Any, split_size_or_sections: Any, axis: int = 0) -> Any:
    return tensor.split(split_size_or_sections, axis)


def gather(input_params: Any, input_indices: Any, axis: int) -> Any:
    return run(np.take, input_params, as_tensor(input_indices), int(axis))


def tril(input: Any, diagonal: int = 0) -> Any:
    return run(np.tril, input, diagonal)


def triu(input: Any, diagonal: int = 0) -> Any:
    return run(np.triu, input, diagonal)


def one_hot(indices: Any, depth: int, on_value: Any = 1, off_value: Any = 0, axis: int = -1) -> Any:
    """An index that is out of range gives a row of `off_value`."""
    if indices.dtype.kind not in "iu":
        raise TypeError("the indices of `one_hot` must be integers")
    is_on = run(np.moveaxis, indices[..., None] == arange(depth), -1, axis)
    return select(is_on, as_tensor(on_value), operand(off_value))


def depend(value: Any, expr: Any) -> Any:
    """Effects already happen in the order of the program."""
    return value
