"""`range`, whose limits may be known only at run time."""

from __future__ import annotations

import operator
from typing import Any

from refluent.capture import operators
from refluent.capture.context import capture
from refluent.capture.objects import Range, is_constant
from refluent.ops import integers
from refluent.ops.builder import Throw


def make(*limits: Any) -> Range:
    if not 1 <= len(limits) <= 3:
        raise Throw(TypeError(f"range expected 1 to 3 arguments, got {len(limits)}"))
    values = [operators.apply(operator.index, limit) for limit in limits]
    start, stop, step = (0, values[0], 1) if len(values) == 1 else (*values, 1)[:3]
    capture().require(integers.compare("ne", step, 0), ValueError, "range() arg 3 must not be zero")
    return Range(None, (start, stop, step))


def length(value: Range) -> Any:
    start, stop, step = value.parts
    if is_constant(value.parts):
        return max(0, -((start - stop) // step))
    if is_constant(step) and abs(step) == 1:
        return integers.maximum(stop - start if step > 0 else start - stop, 0)
    return integers.maximum(-((start - stop) // step), 0)


def item(value: Range, position: Any) -> Any:
    """The item at a position that is in range and not negative."""
    start, stop, step = value.parts
    number = integers.wrapping("add", integers.wrapping("mul", position, step), start)
    (first_low, first_high), (stop_low, stop_high) = map(integers.bounds_of, (start, stop))
    step_low, step_high = integers.bounds_of(step)
    low = first_low if step_low > 0 else stop_low + 1 if step_high < 0 else min(first_low, stop_low)
    high = (
        stop_high - 1
        if step_low > 0
        else first_high
        if step_high < 0
        else max(first_high, stop_high)
    )
    return integers.within(number, low, high)
