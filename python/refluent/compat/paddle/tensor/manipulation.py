"""Shapes, joining, splitting, picking and sorting."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from refluent.compat.paddle._dtypes import dtype_or
from refluent.compat.paddle.tensor._core import (
    Tensor,
    checked,
    converted,
    integers,
    new_tensor,
    number,
    promoted,
    run,
    spread,
)
from refluent.nn import functional
from refluent.nn.staging import is_zero


def shape(input: Any) -> Any:
    return new_tensor(np.shape(checked(input)), np.int64)


def numel(x: Any) -> Any:
    return new_tensor(checked(x).size, np.int64)


def clone(x: Any) -> Any:
    return new_tensor(checked(x))


def cast(x: Any, dtype: Any) -> Any:
    return new_tensor(checked(x), dtype_or(dtype))


def reshape(x: Any, shape: Any, *more: Any) -> Any:
    """A size of 0 stands for that of the same axis of `x`."""
    own, sizes = np.shape(checked(x)), []
    for axis, size in enumerate(spread(shape, more)):
        sizes.append(own[axis] if axis < len(own) and is_zero(size) and x.size else size)
    return run(np.reshape, x, tuple(sizes))


def flatten(x: Any, start_axis: int = 0, stop_axis: int = -1) -> Any:
    return functional.flatten(checked(x), start_axis, stop_axis)


def transpose(x: Any, perm: Any, *more: Any) -> Any:
    if len(more) == 1:
        return run(np.swapaxes, checked(x), perm, more[0])
    return run(np.transpose, checked(x), spread(perm, more))


def t(input: Any) -> Any:
    if input.ndim > 2:
        raise ValueError("`t` needs at most two dimensions; use `transpose`")
    return checked(input).T


def squeeze(x: Any, axis: Any = None) -> Any:
    """An axis that is longer than 1 is left alone."""
    own, axes = np.shape(checked(x)), () if axis is None else integers(axis)
    if not axes or not own:
        return run(np.squeeze, x)
    return run(np.squeeze, x, tuple([a for a in axes if own[a] == 1]))


def unsqueeze(x: Any, axis: Any) -> Any:
    """Each axis counts those that were added before it."""
    for position in integers(axis):
        x = run(np.expand_dims, checked(x), position)
    return x


def expand(x: Any, shape: Any, *more: Any) -> Any:
    own, wanted = np.shape(checked(x)), spread(shape, more)
    sizes = [own[i - len(wanted)] if is_zero(n + 1) else n for i, n in enumerate(wanted)]
    return clone(run(np.broadcast_to, x, tuple(sizes)))


broadcast_to = expand


def expand_as(x: Any, y: Any) -> Any:
    return expand(x, np.shape(y))


def tile(x: Any, repeat_times: Any) -> Any:
    return run(np.tile, checked(x), integers(repeat_times))


def flip(x: Any, axis: Any) -> Any:
    return clone(run(np.flip, checked(x), integers(axis)))


def tril(x: Any, diagonal: int = 0) -> Any:
    return run(np.tril, checked(x), diagonal)


def triu(x: Any, diagonal: int = 0) -> Any:
    return run(np.triu, checked(x), diagonal)


def _alike(tensors: Any) -> Any:
    if isinstance(tensors, Tensor):
        return [tensors]
    for tensor in tensors:
        if checked(tensor).dtype != tensors[0].dtype:
            raise ValueError("tensors that are joined must have one dtype")
    return tensors


def concat(x: Any, axis: Any = 0) -> Any:
    return np.concatenate(_alike(x), number(axis))


def stack(x: Any, axis: int = 0) -> Any:
    return np.stack(_alike(x), axis)


def split(x: Any, num_or_sections: Any, axis: Any = 0) -> Any:
    """Into that many parts, or parts of those sizes, of which one may be -1."""
    axis = number(axis)
    if not isinstance(num_or_sections, (list, tuple)):
        return [clone(part) for part in np.split(checked(x), number(num_or_sections), axis)]
    sections, length = integers(num_or_sections), np.shape(x)[axis]
    rest, end, ends = length - sum(sections) - 1, 0, []
    for size in sections:
        end += rest if is_zero(size + 1) else size
        ends.append(end)
    if end != length or min(sections) < -1 or (min(sections) == -1 and rest < 0):
        raise ValueError(f"the sections do not add up to the axis's size of {length}")
    return [clone(part) for part in np.split(checked(x), ends[:-1], axis)]


def chunk(x: Any, chunks: int, axis: Any = 0) -> Any:
    return split(x, chunks, axis)


def unbind(input: Any, axis: int = 0) -> Any:
    return list(np.unstack(checked(input), axis=axis))


def gather(x: Any, index: Any, axis: Any = None) -> Any:
    positions = index if checked(index).ndim == 0 else reshape(index, -1)
    return run(np.take, checked(x), positions, 0 if axis is None else number(axis))


def index_select(x: Any, index: Any, axis: int = 0) -> Any:
    return gather(x, index, axis)


def nonzero(x: Any, as_tuple: bool = False) -> Any:
    return run(np.nonzero, checked(x)) if as_tuple else run(np.argwhere, checked(x))


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("`where` needs both of `x` and `y`, or neither")
    return run(np.where, checked(condition), *promoted(x, y))


def masked_fill(x: Any, mask: Any, value: Any) -> Any:
    return converted(where(mask, value, checked(x)), x.dtype)


def _position(function: Any) -> Any:
    def operation(x: Any, axis: Any = None, keepdim: bool = False, dtype: Any = "int64") -> Any:
        found = run(function, checked(x), axis=number(axis), keepdims=keepdim)
        return converted(found, dtype_or(dtype))

    return operation


argmax, argmin = _position(np.argmax), _position(np.argmin)


def _order(x: Any, axis: int, descending: bool) -> Any:
    """Equal elements keep their order either way."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def argsort(x: Any, axis: int = -1, descending: bool = False, stable: bool = False) -> Any:
    """The order is always stable."""
    return run(_order, checked(x).detach(), axis, descending)


def sort(x: Any, axis: int = -1, descending: bool = False, stable: bool = False) -> Any:
    return run(np.take_along_axis, x, argsort(x, axis, descending), axis)


class _Top(NamedTuple):
    values: Any
    indices: Any


def topk(x: Any, k: Any, axis: Any = None, largest: bool = True, sorted: bool = True) -> Any:
    """The results are always sorted, which `sorted=False` allows."""
    axis, count = -1 if axis is None else axis, number(k)
    if not 1 <= count <= np.shape(x)[axis]:
        raise ValueError(f"k must be from 1 to the size of the axis, not {count}")
    indices = run(np.take, argsort(x, axis, largest), np.arange(count), axis)
    return _Top(run(np.take_along_axis, x, indices, axis), indices)
