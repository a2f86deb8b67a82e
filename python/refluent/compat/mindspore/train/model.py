"""`Model`: the loops over a dataset."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from refluent.compat.mindspore.nn.wrappers import TrainOneStepCell, WithLossCell
from refluent.compat.mindspore.train.callback import RunContext, notify
from refluent.compat.mindspore.train.metrics import Loss, get_metric_fn
from refluent.compat.unsupported import missing_names, require_default

__getattr__ = missing_names(__name__)


def _listed(callbacks: Any) -> list[Any]:
    return (
        list(callbacks) if isinstance(callbacks, (list, tuple)) else [callbacks] * bool(callbacks)
    )


class Model:
    """`dataset_sink_mode` may be either: it says only how data reaches a device."""

    def __init__(
        self,
        network: Any,
        loss_fn: Any = None,
        optimizer: Any = None,
        metrics: Any = None,
        *,
        amp_level: str = "O0",
    ) -> None:
        require_default("Model", "amp_level", amp_level, "O0")
        self.predict_network, self._loss_fn, self._optimizer = network, loss_fn, optimizer
        step = network if loss_fn is None else WithLossCell(network, loss_fn)
        self.train_network = step if optimizer is None else TrainOneStepCell(step, optimizer)
        is_named = not isinstance(metrics, dict)
        self._metrics: Any = {n: get_metric_fn(n) for n in metrics or ()} if is_named else metrics

    def _context(self, mode: str, epochs: int, dataset: Any) -> RunContext:
        state = SimpleNamespace(mode=mode, epoch_num=epochs, batch_num=dataset.get_dataset_size())
        state.network, state.train_network = self.predict_network, self.train_network
        state.optimizer, state.loss_fn = self._optimizer, self._loss_fn
        state.cur_epoch_num = state.cur_step_num = 0
        return RunContext(state)

    def train(
        self, epoch: int, train_dataset: Any, callbacks: Any = None, dataset_sink_mode: bool = False
    ) -> None:
        if epoch < 1:
            raise ValueError("`epoch` must be positive")
        callbacks, context = _listed(callbacks), self._context("train", epoch, train_dataset)
        state = context.original_args()
        notify(callbacks, "train", "begin", context)
        while state.cur_epoch_num < epoch and not context.get_stop_requested():
            state.cur_epoch_num += 1
            notify(callbacks, "train", "epoch_begin", context)
            for batch in train_dataset:
                state.cur_step_num += 1
                notify(callbacks, "train", "step_begin", context)
                # A callback may have evaluated the network.
                if not self.predict_network.training or state.cur_step_num == 1:
                    self.train_network.set_train()
                state.net_outputs = self.train_network(*batch)
                notify(callbacks, "train", "step_end", context)
                if context.get_stop_requested():
                    break
            notify(callbacks, "train", "epoch_end", context)
        notify(callbacks, "train", "end", context)

    def eval(
        self, valid_dataset: Any, callbacks: Any = None, dataset_sink_mode: bool = False
    ) -> dict[str, Any]:
        if not self._metrics or self._loss_fn is None:
            raise ValueError("`eval` needs a model with `metrics` and `loss_fn`")
        callbacks, context = _listed(callbacks), self._context("eval", 1, valid_dataset)
        state = context.original_args()
        for metric in self._metrics.values():
            metric.clear()
        notify(callbacks, "eval", "begin", context)
        notify(callbacks, "eval", "epoch_begin", context)
        for data, label in valid_dataset:
            state.cur_step_num += 1
            notify(callbacks, "eval", "step_begin", context)
            output = self.predict(data)
            loss = self._loss_fn(output, label)
            state.net_outputs = loss, output, label
            for metric in self._metrics.values():
                metric.update(*([loss] if isinstance(metric, Loss) else [output, label]))
            notify(callbacks, "eval", "step_end", context)
        notify(callbacks, "eval", "epoch_end", context)
        results: dict[str, Any] = {name: metric.eval() for name, metric in self._metrics.items()}
        state.metrics = results
        notify(callbacks, "eval", "end", context)
        return results

    def predict(self, *predict_data: Any) -> Any:
        return self.predict_network.set_train(False)(*predict_data)
