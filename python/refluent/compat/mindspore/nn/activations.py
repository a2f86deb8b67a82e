"""Layers that have no parameters."""

from __future__ import annotations

from typing import Any

from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.mindspore.ops import functional
from refluent.compat.unsupported import not_supported


class ReLU(Cell):
    def construct(self, input: Any) -> Any:
        return functional.relu(input)


class Tanh(Cell):
    def construct(self, input: Any) -> Any:
        return functional.tanh(input)


class Sigmoid(Cell):
    def construct(self, input: Any) -> Any:
        return functional.sigmoid(input)


class GELU(Cell):
    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        if not isinstance(approximate, bool):
            raise TypeError("`approximate` must be a bool")
        self.approximate = approximate

    def construct(self, x: Any) -> Any:
        return functional.gelu(x, "tanh" if self.approximate else "none")


class LeakyReLU(Cell):
    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        self.alpha = alpha

    def construct(self, x: Any) -> Any:
        return functional.leaky_relu(x, self.alpha)


class _AlongAxis(Cell):
    def __init__(self, axis: Any = -1) -> None:
        super().__init__()
        self.axis = axis


class Softmax(_AlongAxis):
    def construct(self, input: Any) -> Any:
        return functional.softmax(input, self.axis)


class LogSoftmax(_AlongAxis):
    def construct(self, x: Any) -> Any:
        return functional.log_softmax(x, self.axis)


class Identity(Cell):
    def construct(self, x: Any) -> Any:
        return x


class Flatten(Cell):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def construct(self, x: Any) -> Any:
        return functional.flatten(x, start_dim=self.start_dim, end_dim=self.end_dim)


class Dropout(Cell):
    def __init__(self, keep_prob: float = 0.5, p: float | None = None) -> None:
        super().__init__()
        self.keep_prob, self.p = keep_prob, p
        if not 0 <= self._dropped() < 1:
            raise ValueError("`keep_prob` must be in (0, 1], and `p` in [0, 1)")

    def _dropped(self) -> float:
        return 1 - self.keep_prob if self.p is None else self.p

    def construct(self, x: Any) -> Any:
        return functional.dropout(x, self._dropped(), self.training)


def get_activation(name: str) -> Cell:
    for kind in (ReLU, Tanh, Sigmoid, GELU, LeakyReLU, Softmax, LogSoftmax):
        if kind.__name__.lower() == name:
            return kind()
    raise KeyError(not_supported(f"get_activation({name!r})"))
