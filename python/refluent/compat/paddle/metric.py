"""Metrics."""

from __future__ import annotations

from typing import Any

from refluent.compat.paddle.tensor.manipulation import topk
from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)


def accuracy(input: Any, label: Any, k: int = 1, *, name: str | None = None) -> Any:
    """The share of rows whose label is among their `k` highest scores."""
    best = topk(input.detach(), k)[1]
    return (best == label.astype("int64").reshape([len(input), 1])).any(-1).astype("float32").mean()
