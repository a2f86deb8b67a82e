"""Cells that join a network to its loss and its optimizer."""

from __future__ import annotations

from typing import Any

from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.mindspore.ops.transforms import value_and_grad


class WithLossCell(Cell):
    def __init__(self, backbone: Any, loss_fn: Any) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self._loss_fn = backbone, loss_fn

    @property
    def backbone_network(self) -> Any:
        return self._backbone

    def construct(self, data: Any, label: Any) -> Any:
        return self._loss_fn(self._backbone(data), label)


class TrainOneStepCell(Cell):
    def __init__(
        self, network: Any, optimizer: Any, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.optimizer, self.weights = network, optimizer, optimizer.parameters
        self.sens, self.return_grad = sens, return_grad

    def construct(self, *inputs: Any) -> Any:
        loss, gradients = value_and_grad(self.network, None, self.weights)(*inputs)
        if self.sens is not None:
            gradients = tuple([gradient * self.sens for gradient in gradients])
        self.optimizer(gradients)
        if not self.return_grad:
            return loss
        return loss, {w.name: g for w, g in zip(self.weights, gradients, strict=True)}
