"""Activations. At a kink the derivative is PyTorch's, which `np.maximum` would not give."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from refluent.functional.overrides import stop_gradient
from refluent.nn.functional.precision import narrowed, widened
from refluent.ops.neural import erf
from refluent.runtime.operations import compiled_operation, operation

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@compiled_operation
def relu(input: Any) -> Any:
    x = np.asarray(input)
    return np.where(x <= 0, 0, x)


@operation
def hardtanh(input: Any, min_val: float = -1.0, max_val: float = 1.0) -> Any:
    if min_val > max_val:
        raise ValueError("min_val cannot be greater than max_val")
    x = np.asarray(input)
    return np.where(x <= min_val, min_val, np.where(x >= max_val, max_val, x))


def relu6(input: Any) -> Any:
    return hardtanh(input, 0, 6)


@operation
def leaky_relu(input: Any, negative_slope: float = 0.01) -> Any:
    x = np.asarray(input)
    return np.where(x > 0, x, x * negative_slope)


@operation
def elu(input: Any, alpha: float = 1.0) -> Any:
    x = widened(input)
    return narrowed(np.where(x > 0, x, alpha * np.expm1(x)), input)


@operation
def selu(input: Any) -> Any:
    return narrowed(_SELU_SCALE * elu(widened(input), _SELU_ALPHA), input)


@compiled_operation
def gelu(input: Any, approximate: str = "none") -> Any:
    x = widened(input)
    if approximate == "none":
        gate = 0.5 + 0.5 * erf(x * math.sqrt(0.5))
    elif approximate == "tanh":
        gate = sigmoid(x * (math.sqrt(8 / math.pi) * (1 + 0.044715 * (x * x))))
    else:
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    return narrowed(x * gate, input)


@operation
def sigmoid(input: Any) -> Any:
    return narrowed(1 / (1 + np.exp(-widened(input))), input)


@operation
def tanh(input: Any) -> Any:
    return narrowed(np.tanh(widened(input)), input)


@operation
def silu(input: Any) -> Any:
    x = widened(input)
    return narrowed(x * sigmoid(x), input)


@operation
def logsigmoid(input: Any) -> Any:
    x = widened(input)
    is_negative = x < 0
    tail = np.log1p(np.exp(np.where(is_negative, x, -x)))
    return narrowed(np.where(is_negative, x, 0) - tail, input)


@operation
def softplus(input: Any, beta: float = 1.0, threshold: float = 20.0) -> Any:
    x = widened(input)
    return narrowed(np.where(x * beta > threshold, x, logsigmoid(x * -beta) / -beta), input)


@operation
def softsign(input: Any) -> Any:
    x = widened(input)
    return narrowed(x / (1 + np.abs(x)), input)


@operation
def mish(input: Any) -> Any:
    x = widened(input)
    return narrowed(x * np.tanh(-logsigmoid(-x)), input)


@operation
def hardsigmoid(input: Any) -> Any:
    return narrowed((hardtanh(widened(input), -3, 3) + 3) / 6, input)


@operation
def hardswish(input: Any) -> Any:
    x = widened(input)
    return narrowed(x * hardsigmoid(x), input)


@operation
def hardshrink(input: Any, lambd: float = 0.5) -> Any:
    """`lambd` is not rounded to float16."""
    x = widened(input)
    return narrowed(np.where(np.abs(x) <= lambd, 0, x), input)


@operation
def softshrink(input: Any, lambd: float = 0.5) -> Any:
    if lambd < 0:
        raise ValueError("lambd cannot be negative")
    x = widened(input)
    shrunk = np.where(x > 0, x - lambd, x + lambd)
    return narrowed(np.where(np.abs(x) <= lambd, 0, shrunk), input)


def _shift(x: Any, dim: int) -> Any:
    """What keeps the exponentials in range. It cancels, so it needs no derivative."""
    return stop_gradient(np.max(x, dim, keepdims=True, initial=-np.inf))


@operation
def softmax(input: Any, dim: int = -1) -> Any:
    x = widened(input)
    powers = np.exp(x - _shift(x, dim))
    return narrowed(powers / powers.sum(dim, keepdims=True), input)


@operation
def log_softmax(input: Any, dim: int = -1) -> Any:
    x = widened(input)
    shifted = x - _shift(x, dim)
    return narrowed(shifted - np.log(np.exp(shifted).sum(dim, keepdims=True)), input)


@operation
def glu(input: Any, dim: int = -1) -> Any:
    values, gates = np.split(widened(input), 2, dim)
    return narrowed(values * sigmoid(gates), input)
