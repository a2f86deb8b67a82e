"""Recurrent layers. The batch comes first, unless `time_major`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from refluent.compat.paddle._initializers import Uniform
from refluent.compat.paddle.nn.layers.base import Layer
from refluent.compat.paddle.tensor._core import checked
from refluent.nn import functional as ours
from refluent.nn.functional.recurrence import GATES

_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class _Recurrent(Layer):
    _kind: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        weight_ih_attr: Any = None,
        weight_hh_attr: Any = None,
        bias_ih_attr: Any = None,
        bias_hh_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name, None)
        if direction not in ("forward", "bidirect", "bidirectional"):
            raise ValueError("direction must be 'forward', 'bidirect' or 'bidirectional'")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.time_major, self.dropout = time_major, dropout
        endings = ("",) if direction == "forward" else ("", "_reverse")
        self.num_directions = len(endings)
        # For each layer, the ends of the names of each direction's parameters.
        self._suffixes = tuple(tuple(f"_l{i}{e}" for e in endings) for i in range(num_layers))
        rows, bound = GATES[self._kind] * hidden_size, 1 / math.sqrt(hidden_size)
        attrs = weight_ih_attr, weight_hh_attr, bias_ih_attr, bias_hh_attr
        for depth, suffixes in enumerate(self._suffixes):
            columns = hidden_size * len(endings) if depth else input_size
            shapes = [rows, columns], [rows, hidden_size], [rows], [rows]
            for suffix in suffixes:
                for role, shape, attr in zip(_WEIGHTS, shapes, attrs, strict=True):
                    made = self.create_parameter(shape, attr, None, False, Uniform(-bound, bound))
                    self.add_parameter(role + suffix, made)

    def _state_at(self, states: Any, position: int) -> Any:
        if states is None:
            return None
        if self._kind == "lstm":
            return states[0][position], states[1][position]
        return states[position]

    def forward(self, inputs: Any, initial_states: Any = None, sequence_length: Any = None) -> Any:
        x = checked(inputs) if self.time_major else np.swapaxes(checked(inputs), 0, 1)
        finals: list[Any] = []
        for suffixes in self._suffixes:
            x, outputs = ours.dropout(x, self.dropout, self.training) if finals else x, []
            for suffix in suffixes:
                output, final = ours.recurrent(
                    self._kind,
                    x,
                    self._state_at(initial_states, len(finals)),
                    *[getattr(self, role + suffix) for role in _WEIGHTS],
                    reverse=suffix.endswith("_reverse"),
                    lengths=sequence_length,
                )
                outputs.append(output)
                finals.append(final)
            x = np.concatenate(outputs, -1)
        x = x if self.time_major else np.copy(np.swapaxes(x, 0, 1), "C")
        if self._kind == "lstm":
            return x, (np.stack([h for h, _ in finals]), np.stack([c for _, c in finals]))
        return x, np.stack(finals)


class SimpleRNN(_Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        direction: str = "forward",
        time_major: bool = False,
        dropout: float = 0.0,
        activation: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if activation not in ("tanh", "relu"):
            raise ValueError("activation must be 'tanh' or 'relu'")
        self._kind = f"rnn_{activation}"
        sizes = input_size, hidden_size, num_layers
        super().__init__(*sizes, direction, time_major, dropout, *args, **kwargs)


class LSTM(_Recurrent):
    _kind = "lstm"


class GRU(_Recurrent):
    _kind = "gru"
