"""The `order` argument, and whether an array is contiguous."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from refluent.ops.builder import Throw, Unsupported
from refluent.ops.integers import bounds_of
from refluent.ops.sizes import same_size
from refluent.ops.values import Array


def order_letter(order: Any, default: str) -> str:
    if order is None:
        return default
    if not isinstance(order, str):
        raise Throw(TypeError(f"order must be str, not {type(order).__name__}"))
    if order.upper() not in ("C", "F", "A", "K"):
        raise Throw(ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got '{order}')"))
    return order.upper()


def is_contiguous(x: Array, letter: str) -> bool:
    """Whether `x` is contiguous in order "C" or "F", which decides between a view and a copy."""
    if x.layout.is_row_major if letter == "C" else x.layout.is_column_major:
        return True
    if any(same_size(size, 0) for size in x.shape):
        return True
    if not x.is_ref or _has_gaps(x, letter):
        return False
    raise Unsupported(
        "whether this gives a view or a copy depends on sizes found at run time",
        "Call `.copy()` on the array first.",
    )


def _has_gaps(x: Array, letter: str) -> bool:
    """Whether some stride is certainly not the one that a contiguous array has."""
    if any(bounds_of(size)[0] == 0 for size in x.shape):
        return False
    least = greatest = 1
    for axis in reversed(range(x.ndim)) if letter == "C" else range(x.ndim):
        (low, high), stride = bounds_of(x.shape[axis]), x.layout.strides[axis]
        if low > 1 and stride is not None and not least <= stride <= greatest:
            return True
        least, greatest = least * low, greatest * high
    return False


def axis_order(x: Array, letter: str) -> list[int]:
    """The axes of a copy of `x` in this order, from the outermost in memory to the innermost."""
    axes = list(range(x.ndim))
    if letter == "K":
        return [*x.layout.order, *(axis for axis in axes if axis not in x.layout.order)]
    if letter == "A":
        letter = "F" if not x.layout.is_row_major and is_contiguous(x, "F") else "C"
    return axes if letter == "C" else axes[::-1]


def joint_order(parts: Sequence[Array]) -> list[int]:
    """The axis order of a concatenation: row-major, except where all the parts say otherwise."""
    orders = {
        tuple(axis for axis in axis_order(part, "K") if not same_size(part.shape[axis], 1))
        for part in parts
    }
    result: list[int] = []
    for axis in range(parts[0].ndim):
        place = len(result)
        for earlier, other in reversed(list(enumerate(result))):
            votes = [o.index(axis) < o.index(other) for o in orders if axis in o and other in o]
            if not all(votes):
                break
            place = earlier if votes else place
        result.insert(place, axis)
    return result
