"""The losses of `nn.functional`."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.paddle.tensor._core import checked, run
from refluent.compat.unsupported import require_default
from refluent.nn import functional as ours
from refluent.nn.functional.losses import require_reduction
from refluent.nn.functional.precision import widened


def _broadcast(input: Any, label: Any) -> tuple[Any, Any]:
    """Paddle broadcasts a label, where Refluent's losses want one shape."""
    gap = checked(input) - checked(label)
    return gap, np.zeros_like(gap)


def mse_loss(input: Any, label: Any, reduction: str = "mean") -> Any:
    return ours.mse_loss(*_broadcast(input, label), reduction)


def l1_loss(input: Any, label: Any, reduction: str = "mean") -> Any:
    return ours.l1_loss(*_broadcast(input, label), reduction)


def binary_cross_entropy(
    input: Any, label: Any, weight: Any = None, reduction: str = "mean"
) -> Any:
    return ours.binary_cross_entropy(checked(input), checked(label), weight, reduction)


def binary_cross_entropy_with_logits(
    logit: Any, label: Any, weight: Any = None, reduction: str = "mean", pos_weight: Any = None
) -> Any:
    operands = checked(logit), checked(label)
    return ours.binary_cross_entropy_with_logits(*operands, weight, reduction, pos_weight)


def nll_loss(
    input: Any, label: Any, weight: Any = None, ignore_index: int = -100, reduction: str = "mean"
) -> Any:
    return ours.nll_loss(checked(input), checked(label), weight, ignore_index, reduction)


def cross_entropy(
    input: Any,
    label: Any,
    weight: Any = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
) -> Any:
    """Labels may have an axis of size 1 where the classes are, and the losses then do too."""
    keeps_axis = checked(label).ndim == checked(input).ndim
    if soft_label != (label.dtype.kind == "f"):
        raise ValueError("labels must be integers, or with `soft_label=True`, probabilities")
    if soft_label:
        require_default("cross_entropy(soft_label=True)", "weight", weight, None)
        require_default("cross_entropy(soft_label=True)", "use_softmax", use_softmax, True)
    elif keeps_axis:
        label = run(np.squeeze, label, axis)
    require_reduction(reduction)
    if use_softmax:
        losses = ours.cross_entropy(
            input, label, weight, ignore_index, "none", label_smoothing, dim=axis
        )
    else:
        require_default("cross_entropy(use_softmax=False)", "label_smoothing", label_smoothing, 0)
        losses = ours.nll_loss(run(np.log, input), label, weight, ignore_index, "none", dim=axis)
    if reduction == "none":
        return run(np.expand_dims, losses, axis) if keeps_axis else losses
    if reduction == "sum":
        return run(np.sum, losses)
    return run(np.mean, losses) if soft_label else run(_mean, losses, label, weight, ignore_index)


def _mean(losses: Any, label: Any, weight: Any, ignore_index: int) -> Any:
    """With no weights, Paddle leaves ignored labels out of the count unless they are negative."""
    is_counted = label != ignore_index
    if weight is None:
        count = np.sum(is_counted | (ignore_index < 0))
    else:
        count = np.sum(np.take(weight, np.where(is_counted, label, 0)) * is_counted)
    wide = widened(losses)
    return (np.sum(wide) / np.where(count == 0, 1, count).astype(wide.dtype)).astype(losses.dtype)
