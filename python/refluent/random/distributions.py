"""Distributions. Eager calls are compiled too, so they round as compiled code does.

Each draws a flat array of a run-time length, so that one compilation serves every shape.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.random.generator import Generator, draw, state_of
from refluent.runtime.operations import compiled_operation

type Shape = int | Sequence[int]


def _sizes(shape: Any) -> tuple[int, ...]:
    given = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    for size in given:
        if operator.index(size) < 0:
            raise ValueError("a shape cannot have a negative size")
    return given


def _float_type(dtype: Any) -> Any:
    if np.dtype(dtype).kind != "f":
        raise TypeError("this distribution needs a floating-point dtype")
    return np.dtype(dtype)


def _joined(low: Any, high: Any) -> Any:
    return (high.astype(np.uint64) << 32) | low.astype(np.uint64)


def _fraction(word: Any, digits: int, dtype: Any) -> Any:
    """The top bits of a word as a number in [0, 1)."""
    signed = np.int64 if word.dtype == np.uint64 else np.int32
    return (word >> (8 * word.itemsize - digits)).astype(signed).astype(dtype) * 0.5**digits


@compiled_operation
def _bits(state: Any, count: int) -> Any:
    return _joined(*draw(state, count))


@compiled_operation
def _uniform(state: Any, count: int, dtype: Any) -> Any:
    low, high = draw(state, count)
    word = _joined(low, high) if dtype == np.float64 else high
    return _fraction(word, np.finfo(dtype).nmant + 1, dtype)


@compiled_operation
def _normal(state: Any, count: int, dtype: Any) -> Any:
    """Box and Muller's transform."""
    if dtype == np.float64:
        radial, angle = _uniform(state, count, dtype), _uniform(state, count, dtype)
    else:
        low, high = draw(state, count)
        radial, angle = _fraction(high, 24, np.float32), _fraction(low, 24, np.float32)
    return (np.sqrt(-2 * np.log(1 - radial)) * np.cos(2 * math.pi * angle)).astype(dtype)


def bits(shape: Shape = (), *, generator: Generator | None = None) -> Any:
    """Uniform uint64 values."""
    sizes = _sizes(shape)
    return _bits(state_of(generator), math.prod(sizes)).reshape(sizes)


def uniform(
    shape: Shape = (),
    low: Any = 0.0,
    high: Any = 1.0,
    dtype: Any = np.float32,
    *,
    generator: Generator | None = None,
) -> Any:
    """Values from `low` to `high`. With the defaults, 1 is never drawn."""
    sizes, dtype = _sizes(shape), _float_type(dtype)
    unit = _uniform(state_of(generator), math.prod(sizes), dtype).reshape(sizes)
    return (unit * (high - low) + low).astype(dtype, copy=False)


def normal(
    shape: Shape = (),
    mean: Any = 0.0,
    std: Any = 1.0,
    dtype: Any = np.float32,
    *,
    generator: Generator | None = None,
) -> Any:
    sizes, dtype = _sizes(shape), _float_type(dtype)
    unit = _normal(state_of(generator), math.prod(sizes), dtype).reshape(sizes)
    return (unit * std + mean).astype(dtype, copy=False)


@compiled_operation
def _truncated(state: Any, count: int, low: float, high: float) -> Any:
    """A standard normal within bounds, by rejection from whichever proposal wastes least."""
    nearest = min(max(low, 0.0), high)
    values, is_wanted = np.zeros(count), np.ones(count, np.bool_)
    while is_wanted.any():
        if nearest == 0 and high - low > 2.5:
            proposed = _normal(state, count, np.float64)
            chance = np.ones(count)
        elif nearest != 0 and (high - low) * (abs(nearest) + 1) > 2:
            rate = nearest + math.copysign(1.0, nearest) / (1 + abs(nearest))
            proposed = nearest - np.log1p(-_uniform(state, count, np.float64)) / rate
            chance = np.exp(-np.square(proposed - rate) / 2)
        else:
            proposed = low + (high - low) * _uniform(state, count, np.float64)
            chance = np.exp((nearest - proposed) * (nearest + proposed) / 2)
        fits = (
            (proposed >= low) & (proposed <= high) & (_uniform(state, count, np.float64) < chance)
        )
        values[...] = np.where(is_wanted & fits, proposed, values)
        is_wanted &= ~fits
    return values


def truncated_normal(
    shape: Shape = (),
    mean: float = 0.0,
    std: float = 1.0,
    low: float = -2.0,
    high: float = 2.0,
    dtype: Any = np.float32,
    *,
    generator: Generator | None = None,
) -> Any:
    """A normal distribution, given that the value lies from `low` to `high`."""
    sizes, dtype = _sizes(shape), _float_type(dtype)
    if not (std > 0 and (low - mean) / std < (high - mean) / std):
        raise ValueError("a truncated normal needs low < high and a positive, finite std")
    bounds = float((low - mean) / std), float((high - mean) / std)
    unit = _truncated(state_of(generator), math.prod(sizes), *bounds).reshape(sizes)
    return np.clip(unit * std + mean, low, high).astype(dtype)


def bernoulli(
    p: Any = 0.5, shape: Shape | None = None, *, generator: Generator | None = None
) -> Any:
    """True with probability `p`, to 24 bits. The shape is that of `p` by default."""
    return uniform(np.shape(p) if shape is None else shape, generator=generator) < p


def integers(
    low: int,
    high: int,
    shape: Shape = (),
    dtype: Any = np.int64,
    *,
    generator: Generator | None = None,
) -> Any:
    """Values from `low` up to but not including `high`: 64 bits modulo their number."""
    low, high, limits = operator.index(low), operator.index(high), np.iinfo(dtype)
    if low >= high:
        raise ValueError("low must be less than high")
    if low < limits.min or (limits.bits < 64 and high - 1 > limits.max):
        raise ValueError("the bounds do not fit in the dtype")
    offsets = bits(shape, generator=generator) % np.uint64(high - low)
    return (offsets.astype(np.int64) + low).astype(dtype)


def permutation(n: int, *, generator: Generator | None = None) -> Any:
    """The numbers below `n` in a random order."""
    return np.argsort(bits(operator.index(n), generator=generator), kind="stable")


@compiled_operation
def _categorical(state: Any, logits: Any, axis: int) -> Any:
    """The largest logit after Gumbel noise."""
    scores = np.asarray(logits)
    unit = _uniform(state, scores.size, np.float64).reshape(scores.shape)
    return np.argmax(scores - np.log(-np.log(np.maximum(unit, 2.0**-54))), axis)


def categorical(logits: Any, axis: int = -1, *, generator: Generator | None = None) -> Any:
    """Indices along an axis, each with the probability `softmax(logits)`."""
    return _categorical(state_of(generator), logits, axis)
