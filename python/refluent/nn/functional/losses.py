"""Losses. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.functional.overrides import stop_gradient
from refluent.nn.functional.activations import log_softmax, logsigmoid
from refluent.nn.functional.basic import checked_indices
from refluent.nn.functional.precision import narrowed, widened
from refluent.nn.staging import is_zero
from refluent.runtime.operations import compiled_operation, operation


def require_reduction(reduction: str) -> None:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}")


def _reduced(losses: Any, reduction: str, input: Any, total_weight: Any = None) -> Any:
    require_reduction(reduction)
    if reduction == "mean":
        losses = np.sum(losses) / (np.size(losses) if total_weight is None else total_weight)
    return narrowed(np.sum(losses) if reduction == "sum" else losses, input)


def _paired(input: Any, target: Any) -> tuple[Any, Any]:
    """Nothing is broadcast, since (N, 1) against (N,) would train towards the mean."""
    x, y = widened(input), widened(target)
    if x.shape != y.shape:
        raise ValueError(f"the input has the shape {x.shape}, but the target has {y.shape}")
    return x, y


@operation
def mse_loss(input: Any, target: Any, reduction: str = "mean") -> Any:
    x, y = _paired(input, target)
    return _reduced(np.square(x - y), reduction, input)


@operation
def l1_loss(input: Any, target: Any, reduction: str = "mean") -> Any:
    x, y = _paired(input, target)
    return _reduced(np.abs(x - y), reduction, input)


@operation
def smooth_l1_loss(input: Any, target: Any, reduction: str = "mean", beta: float = 1.0) -> Any:
    if beta < 0:
        raise ValueError("beta cannot be negative")
    x, y = _paired(input, target)
    gap = np.abs(x - y)
    losses = np.where(gap < beta, 0.5 * np.square(x - y) / beta, gap - 0.5 * beta)
    return _reduced(losses, reduction, input)


@operation
def huber_loss(input: Any, target: Any, reduction: str = "mean", delta: float = 1.0) -> Any:
    if delta <= 0:
        raise ValueError("delta must be positive")
    return narrowed(smooth_l1_loss(widened(input), target, reduction, delta) * delta, input)


def _log_from(x: Any, floor: float) -> Any:
    """A logarithm that is at least `floor`, and has a finite derivative at 0."""
    near = np.log(np.where(x < 1e-12, x + 1e-12, x))
    return near + stop_gradient(np.maximum(np.log(x), floor) - near)


@operation
def binary_cross_entropy(
    input: Any, target: Any, weight: Any = None, reduction: str = "mean"
) -> Any:
    """Of probabilities. Each logarithm is at least -100."""
    x, y = _paired(input, target)
    if np.any((x < 0) | (x > 1)):
        raise ValueError("binary_cross_entropy needs probabilities from 0 to 1")
    losses = (y - 1) * _log_from(1 - x, -100) - y * _log_from(x, -100)
    return _reduced(losses if weight is None else losses * weight, reduction, input)


@operation
def binary_cross_entropy_with_logits(
    input: Any, target: Any, weight: Any = None, reduction: str = "mean", pos_weight: Any = None
) -> Any:
    x, y = _paired(input, target)
    positive = y if pos_weight is None else y * pos_weight
    losses = (y - 1) * logsigmoid(-x) - positive * logsigmoid(x)
    return _reduced(losses if weight is None else losses * weight, reduction, input)


@operation
def kl_div(input: Any, target: Any, reduction: str = "mean", log_target: bool = False) -> Any:
    """`input` holds log-probabilities. The reduction may also be "batchmean"."""
    x, y = _paired(input, target)
    losses = np.exp(y) * (y - x) if log_target else np.where(y == 0, 0, y * (np.log(y) - x))
    if reduction == "batchmean":
        return _reduced(losses, "mean", input, x.shape[0] if x.ndim else 1)
    return _reduced(losses, reduction, input)


def _classes_last(input: Any, weight: Any, dim: int | None) -> Any:
    x = widened(input)
    x = np.moveaxis(x, min(1, x.ndim - 1) if dim is None else dim, -1)
    if weight is not None and np.shape(weight) != x.shape[-1:]:
        raise ValueError(f"{x.shape[-1]} classes need as many weights, not {np.shape(weight)}")
    return x


def _labelled(
    logs: Any, target: Any, weight: Any, ignore_index: int, smoothing: float
) -> tuple[Any, Any]:
    """The loss of each label, and the sum of their weights."""
    labels = np.asarray(target)
    if labels.shape != logs.shape[:-1]:
        raise ValueError(f"the labels should have the shape {logs.shape[:-1]}, not {labels.shape}")
    is_counted = labels != ignore_index
    labels = checked_indices(np.where(is_counted, labels, 0), logs.shape[-1], "a label")
    losses = -np.take_along_axis(logs, labels[..., None], -1)[..., 0]
    shares = is_counted.astype(logs.dtype)
    if weight is not None:
        shares = shares * np.take(weight, labels).astype(logs.dtype)
        losses = losses * shares
    if not is_zero(smoothing):
        spread = (logs if weight is None else logs * weight.astype(logs.dtype)).mean(-1)
        losses = (1 - smoothing) * losses - smoothing * spread
    return np.where(is_counted, losses, 0), np.sum(shares)


@compiled_operation
def nll_loss(
    input: Any,
    target: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    *,
    dim: int | None = None,
) -> Any:
    """`cross_entropy`, for log-probabilities and integer labels."""
    losses, total = _labelled(_classes_last(input, weight, dim), target, weight, ignore_index, 0.0)
    return _reduced(losses, reduction, input, total)


@compiled_operation
def cross_entropy(
    input: Any,
    target: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    *,
    dim: int | None = None,
) -> Any:
    """Of logits, against labels of any integer dtype or against probabilities.

    The classes lie along `dim`: by default axis 1, or the only axis.
    """
    if not 0 <= label_smoothing <= 1:
        raise ValueError("label_smoothing must be from 0 to 1")
    logs = log_softmax(_classes_last(input, weight, dim))
    if np.asarray(target).dtype.kind != "f":
        losses, total = _labelled(logs, target, weight, ignore_index, label_smoothing)
        return _reduced(losses, reduction, input, total)
    wanted = _classes_last(_paired(input, target)[1], None, dim)
    wanted = wanted * (1 - label_smoothing) + label_smoothing / logs.shape[-1]
    terms = wanted * np.where((wanted == 0) & np.isinf(logs), 0, logs)
    return _reduced(-(terms if weight is None else terms * weight).sum(-1), reduction, input)
