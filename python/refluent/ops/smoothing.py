"""Gives a library function its true derivative where its formula has a special case."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from refluent.ops import elementwise
from refluent.ops.builder import builder
from refluent.ops.values import Array, Numeric, Scalar


def detached(x: Any) -> Any:
    """The same number or array, with no derivative."""
    if not isinstance(x, Array | Scalar) or not builder().may_differentiate():
        return x
    return replace(x, var=builder().add("rf.detach", [x.var], [x.var.type]).results[0])


def with_derivative_of(value: Any, formula: Callable[[], Any]) -> Any:
    """Exactly `value`, with every derivative of the formula wherever that is finite."""
    if not isinstance(value, Numeric) or not builder().may_differentiate():
        return value
    smooth = formula()
    zero = detached(smooth) - smooth
    return elementwise.select(zero == 0, detached(value) - zero, value)
