"""What `Model.eval` measures."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.unsupported import missing_names, not_supported, require_default

__getattr__ = missing_names(__name__)


class Metric:
    """A subclass defines `clear`, `update` and `eval`."""


class _Average(Metric):
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._total, self._count = 0.0, 0

    def _add(self, values: Any) -> None:
        self._total, self._count = self._total + float(np.sum(values)), self._count + values.size

    def eval(self) -> float:
        if not self._count:
            raise RuntimeError("a metric has seen no samples")
        return self._total / self._count


class Accuracy(_Average):
    def __init__(self, eval_type: str = "classification") -> None:
        require_default("Accuracy", "eval_type", eval_type, "classification")
        super().__init__()

    def update(self, y_pred: Any, y: Any) -> None:
        scores, labels = np.asarray(y_pred), np.asarray(y)
        labels = labels.argmax(1) if labels.shape == scores.shape else labels
        if labels.shape != scores.shape[:1] + scores.shape[2:]:
            raise ValueError(f"scores of shape {scores.shape} do not fit labels of {labels.shape}")
        self._add(scores.argmax(1) == labels)


class Loss(_Average):
    def update(self, loss: Any) -> None:
        self._add(np.mean(np.asarray(loss)))


def get_metric_fn(name: str) -> Metric:
    if name not in ("acc", "accuracy", "loss"):
        raise KeyError(not_supported(f"get_metric_fn({name!r})"))
    return Loss() if name == "loss" else Accuracy()
