"""What `Model` calls as it trains."""

from __future__ import annotations

import time
from types import SimpleNamespace

from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)


class RunContext:
    def __init__(self, original_args: SimpleNamespace) -> None:
        self._args, self._is_stopped = original_args, False

    def original_args(self) -> SimpleNamespace:
        return self._args

    def request_stop(self) -> None:
        self._is_stopped = True

    def get_stop_requested(self) -> bool:
        return self._is_stopped


class Callback:
    """A subclass defines `on_train_step_end` and the like, or their older names, as `step_end`."""


def notify(callbacks: list[Callback], phase: str, event: str, context: RunContext) -> None:
    for callback in callbacks:
        method = getattr(callback, f"on_{phase}_{event}", None) or getattr(callback, event, None)
        if method:
            method(context)


class LossMonitor(Callback):
    def __init__(self, per_print_times: int = 1) -> None:
        self._period = per_print_times

    def on_train_step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if self._period and state.cur_step_num % self._period == 0:
            step, loss = (state.cur_step_num - 1) % state.batch_num + 1, state.net_outputs
            loss = loss[0] if isinstance(loss, tuple) else loss
            print(f"epoch: {state.cur_epoch_num} step: {step}, loss is {loss.mean().item()}")


class TimeMonitor(Callback):
    def __init__(self, data_size: int | None = None) -> None:
        self._steps, self._start = data_size, 0.0

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        self._start = time.perf_counter()

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        spent = 1000 * (time.perf_counter() - self._start)
        steps = run_context.original_args().batch_num or self._steps or 1
        print(f"Train epoch time: {spent:.3f} ms, per step time: {spent / steps:.3f} ms")
