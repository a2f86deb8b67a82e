"""Losses as cells."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.mindspore.ops import functional
from refluent.nn.functional.losses import require_reduction


class LossBase(Cell):
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        require_reduction(reduction)
        self.reduction = reduction

    def get_loss(self, x: Any, weights: Any = 1.0) -> Any:
        x = x * weights
        return x if self.reduction == "none" else x.mean() if self.reduction == "mean" else x.sum()


class MSELoss(LossBase):
    def construct(self, logits: Any, labels: Any) -> Any:
        return functional.mse_loss(logits, labels, self.reduction)


class L1Loss(LossBase):
    def construct(self, logits: Any, labels: Any) -> Any:
        return functional.l1_loss(logits, labels, self.reduction)


class CrossEntropyLoss(LossBase):
    def __init__(
        self,
        weight: Any = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(reduction)
        self.weight, self.ignore_index, self.label_smoothing = weight, ignore_index, label_smoothing

    def construct(self, logits: Any, labels: Any) -> Any:
        if labels.dtype.kind != "f" and labels.dtype != np.int32:
            raise TypeError(
                f"the labels must be int32 classes or probabilities, not {labels.dtype}"
            )
        settings = self.weight, self.ignore_index, self.reduction, self.label_smoothing
        return functional.cross_entropy(logits, labels, *settings)


class SoftmaxCrossEntropyWithLogits(LossBase):
    def __init__(self, sparse: bool = False, reduction: str = "none") -> None:
        super().__init__(reduction)
        self.sparse = sparse

    def construct(self, logits: Any, labels: Any) -> Any:
        if logits.ndim != 2 or labels.shape != (logits.shape[:1] if self.sparse else logits.shape):
            raise ValueError(f"logits of shape {logits.shape} do not fit labels of {labels.shape}")
        target = labels if self.sparse else labels.astype(logits.dtype, copy=False)
        return functional.cross_entropy(logits, target, reduction=self.reduction)


class BCEWithLogitsLoss(LossBase):
    def __init__(self, reduction: str = "mean", weight: Any = None, pos_weight: Any = None) -> None:
        super().__init__(reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def construct(self, input: Any, target: Any) -> Any:
        return functional.binary_cross_entropy_with_logits(
            input, target, self.weight, self.pos_weight, self.reduction
        )
