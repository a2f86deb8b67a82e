"""Schedules. Each gives the learning rate as a function of how often `step` has been called."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from refluent.nn.state import assign
from refluent.optim.optimizer import Optimizer


class LRScheduler:
    """A subclass sets its own attributes, calls this constructor, and defines `rate`."""

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"a schedule needs an optimizer, not {type(optimizer).__name__}")
        self.optimizer, self.last_epoch = optimizer, 0
        self.base_lrs = [float(group["lr"]) for group in optimizer.param_groups]
        self._set_rates()

    def rate(self, base: float, epoch: int) -> float:
        raise NotImplementedError

    def _set_rates(self) -> None:
        for group, base in zip(self.optimizer.param_groups, self.base_lrs, strict=True):
            group["lr"] = float(self.rate(base, self.last_epoch))

    def step(self) -> None:
        self.last_epoch += 1
        self._set_rates()

    def get_last_lr(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": np.array(self.last_epoch), "base_lrs": np.array(self.base_lrs)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        state = self.state_dict()
        assign(state, state_dict, type(self).__name__)
        self.last_epoch, self.base_lrs = int(state["last_epoch"]), state["base_lrs"].tolist()
        self._set_rates()


def _positive(count: int, name: str) -> int:
    if count <= 0:
        raise ValueError(f"{name} must be positive, not {count}")
    return count


class LambdaLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, lr_lambda: Callable[[int], float]) -> None:
        self.lr_lambda = lr_lambda
        super().__init__(optimizer)

    def rate(self, base: float, epoch: int) -> float:
        return base * self.lr_lambda(epoch)


class StepLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        self.step_size, self.gamma = _positive(step_size, "step_size"), gamma
        super().__init__(optimizer)

    def rate(self, base: float, epoch: int) -> float:
        return base * math.pow(self.gamma, epoch // self.step_size)


class ExponentialLR(StepLR):
    def __init__(self, optimizer: Optimizer, gamma: float) -> None:
        super().__init__(optimizer, 1, gamma)


class MultiStepLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1) -> None:
        self.milestones, self.gamma = np.array(list(milestones), np.int64), gamma
        super().__init__(optimizer)

    def rate(self, base: float, epoch: int) -> float:
        return base * math.pow(self.gamma, np.count_nonzero(self.milestones <= epoch))


class LinearLR(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
    ) -> None:
        self.start_factor, self.end_factor = start_factor, end_factor
        self.total_iters = _positive(total_iters, "total_iters")
        super().__init__(optimizer)

    def rate(self, base: float, epoch: int) -> float:
        done = min(epoch, self.total_iters) / self.total_iters
        return base * (self.start_factor + (self.end_factor - self.start_factor) * done)


class CosineAnnealingLR(LRScheduler):
    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:  # noqa: N803
        self.T_max, self.eta_min = _positive(T_max, "T_max"), eta_min
        super().__init__(optimizer)

    def rate(self, base: float, epoch: int) -> float:
        return (
            self.eta_min + (base - self.eta_min) * (1 + math.cos(math.pi * epoch / self.T_max)) / 2
        )
