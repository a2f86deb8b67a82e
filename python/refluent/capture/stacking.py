"""NumPy functions on lists whose length is known only at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.capture import calls
from refluent.capture.objects import is_a
from refluent.ops.builder import Unsupported
from refluent.ops.registry import interpreted

# These treat a list as `np.array` of it.
_CONVERTING = {np.array, np.asarray, np.sum, np.mean, np.prod, np.max, np.min, np.std, np.var}
_CONVERTING |= {np.argmax, np.argmin, np.cumsum, np.median, np.sort, np.diff, np.any, np.all}


def call_with_growing_list(original: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if args and is_a(args[0], list):
        if original in _JOINING:
            return calls.call(_JOINING[original], args, kwargs)
        if original in _CONVERTING or isinstance(original, np.ufunc):
            return calls.call(original, [calls.call(_to_array, args[:1]), *args[1:]], kwargs)
    raise Unsupported(
        "this operation does not take a list whose length depends on data",
        "Convert the list with `np.array` or `np.stack` first.",
    )


@interpreted
def _first_common(items: list[Any]) -> Any:
    """An array with the first item's shape, and the dtype that all of them promote to."""
    common = np.asarray(items[0])
    for item in items:
        common = np.empty(common.shape, np.result_type(common.dtype, np.asarray(item).dtype))
    return common


@interpreted
def _to_array(items: list[Any]) -> Any:
    return _stack(items) if items else np.empty(0)


@interpreted
def _stack(arrays: list[Any], axis: int = 0) -> Any:
    if not arrays:
        raise ValueError("need at least one array to stack")
    common = _first_common(arrays)
    result = np.empty((len(arrays), *common.shape), common.dtype)
    for position, item in enumerate(arrays):
        if np.shape(item) != common.shape:
            raise ValueError("all input arrays must have the same shape")
        result[position] = item
    return result if axis == 0 else np.moveaxis(result, 0, axis).copy()


@interpreted
def _concatenate(arrays: list[Any], axis: int | None = 0) -> Any:
    if not arrays:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        return np.concatenate([np.asarray(item).flatten() for item in arrays])
    if axis != 0:
        joined = np.concatenate([np.moveaxis(item, axis, 0) for item in arrays])
        return np.moveaxis(joined, 0, axis).copy()
    common = _first_common(arrays)
    result = np.empty((sum(len(item) for item in arrays), *common.shape[1:]), common.dtype)
    start = 0
    for item in arrays:
        if np.shape(item)[1:] != common.shape[1:]:
            raise ValueError("all the input array dimensions except the first must match exactly")
        result[start : start + len(item)] = item
        start += len(item)
    return result


@interpreted
def _vstack(arrays: list[Any]) -> Any:
    return np.concatenate([np.atleast_2d(item) for item in arrays])


_JOINING = {np.stack: _stack, np.concatenate: _concatenate, np.vstack: _vstack}
