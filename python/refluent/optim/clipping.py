"""Limits on the size of gradients."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from refluent.nn.functional.precision import narrowed, widened
from refluent.runtime.operations import operation
from refluent.tensor.contexts import no_grad
from refluent.tensor.tensor import Tensor


@operation
def _global_norm(gradients: list[Any], order: float) -> Any:
    """In float64, where the squares of an exploding float32 gradient still fit."""
    if not order > 0:
        raise ValueError("norm_type must be positive")
    total = np.float64(0)
    for gradient in gradients:
        sizes = np.abs(np.asarray(gradient, np.float64))
        if order == math.inf:
            total = np.maximum(total, np.max(sizes, initial=0))
        else:
            total = total + np.sum(sizes**order)
    return total if order == math.inf else total ** (1 / order)


@operation
def _shrunk(gradient: Any, norm: Any, limit: float, eps: float) -> Any:
    value = widened(gradient)
    factor = np.where(norm + eps <= limit, 1.0, limit / (norm + eps))
    return narrowed(value * factor.astype(value.dtype), gradient)


def clip_by_global_norm(
    gradients: Iterable[Any], max_norm: float, norm_type: float = 2.0, *, eps: float = 0.0
) -> tuple[list[Any], Any]:
    """New gradients, scaled by `min(1, max_norm / (norm + eps))`, and the norm of them all."""
    if max_norm < 0:
        raise ValueError("max_norm cannot be negative")
    given = list(gradients)
    norm = _global_norm([g for g in given if g is not None], norm_type)
    return [None if g is None else _shrunk(g, norm, max_norm, eps) for g in given], norm


def _gradients_of(parameters: Any) -> list[Any]:
    owners = [parameters] if isinstance(parameters, Tensor) else parameters
    return [parameter.grad for parameter in owners if parameter.grad is not None]


def clip_grad_norm_(parameters: Any, max_norm: float, norm_type: float = 2.0) -> Any:
    """Scales each `.grad` in place, and returns the norm that they had."""
    with no_grad():
        gradients = _gradients_of(parameters)
        clipped, norm = clip_by_global_norm(gradients, max_norm, norm_type, eps=1e-6)
        for gradient, value in zip(gradients, clipped, strict=True):
            gradient[...] = value
    return norm


def clip_grad_value_(parameters: Any, clip_value: float) -> None:
    """Limits each element of each `.grad`, in place."""
    if clip_value < 0:
        raise ValueError("clip_value cannot be negative")
    with no_grad():
        for gradient in _gradients_of(parameters):
            gradient[...] = np.clip(gradient, -clip_value, clip_value)
