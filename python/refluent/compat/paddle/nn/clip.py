"""What an optimizer's `grad_clip` can be. Each maps (parameter, gradient) pairs to new ones."""

from __future__ import annotations

from typing import Any

from refluent.optim import clip_by_global_norm


class _Clip:
    def _clipped(self, gradients: list[Any]) -> Any:
        raise NotImplementedError

    def __call__(self, params_grads: Any) -> list[tuple[Any, Any]]:
        pairs = [(p, g, g is not None and getattr(p, "need_clip", True)) for p, g in params_grads]
        clipped = self._clipped([g for _, g, is_clipped in pairs if is_clipped])
        return [(p, clipped.pop(0) if is_clipped else g) for p, g, is_clipped in pairs]


class ClipGradByGlobalNorm(_Clip):
    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = float(clip_norm)

    def _clipped(self, gradients: list[Any]) -> Any:
        return clip_by_global_norm(gradients, self.clip_norm)[0]


class ClipGradByNorm(ClipGradByGlobalNorm):
    def _clipped(self, gradients: list[Any]) -> Any:
        return [clip_by_global_norm([g], self.clip_norm)[0][0] for g in gradients]


class ClipGradByValue(_Clip):
    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = max, -max if min is None else min

    def _clipped(self, gradients: list[Any]) -> Any:
        return [g.clip(self.min, self.max) for g in gradients]
