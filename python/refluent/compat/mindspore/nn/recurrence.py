"""Recurrent layers."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.mindspore.nn.layers import new_parameter
from refluent.compat.mindspore.ops import functional
from refluent.compat.mindspore.ops.neural import checked
from refluent.nn import functional as ours
from refluent.nn.functional.recurrence import GATES


class _Recurrent(Cell):
    kind: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: Any = np.float32,
    ) -> None:
        super().__init__()
        if num_layers < 1 or not 0 <= dropout < 1:
            raise ValueError("`num_layers` must be positive, and `dropout` in [0, 1)")
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.has_bias, self.batch_first, self.dropout = has_bias, batch_first, dropout
        self.bidirectional = bidirectional
        suffixes, rows = ("", "_reverse")[: 1 + bidirectional], GATES[self.kind] * hidden_size

        def made(name: str, *, of_input: bool = False, is_bias: bool = False) -> tuple[Any, ...]:
            parameters = []
            for layer in range(num_layers):
                given = len(suffixes) * hidden_size if layer else input_size
                shape = (rows,) if is_bias else (rows, given if of_input else hidden_size)
                for suffix in suffixes:
                    parameters.append(new_parameter(None, shape, dtype, hidden_size))
                    parameters[-1].name = f"{name}_l{layer}{suffix}"
            return tuple(parameters)

        self.w_ih_list, self.w_hh_list = made("weight_ih", of_input=True), made("weight_hh")
        self.b_ih_list = made("bias_ih", is_bias=True) if has_bias else ()
        self.b_hh_list = made("bias_hh", is_bias=True) if has_bias else ()

    def _direction(self, index: int, x: Any, hx: Any, lengths: Any, *, reverse: bool) -> Any:
        if hx is not None:
            hx = (hx[0][index], hx[1][index]) if self.kind == "lstm" else hx[index]
        biases = (self.b_ih_list[index], self.b_hh_list[index]) if self.has_bias else ()
        weights = self.w_ih_list[index], self.w_hh_list[index], *biases
        return ours.recurrent(self.kind, x, hx, *weights, reverse=reverse, lengths=lengths)

    def construct(self, x: Any, hx: Any = None, seq_length: Any = None) -> Any:
        x = checked(x).swapaxes(0, 1) if self.batch_first else checked(x)
        count, states = len(self.w_ih_list), []
        if hx is not None and len(hx[0] if self.kind == "lstm" else hx) != count:
            raise ValueError("`hx` needs a state for each direction of each layer")
        # A tuple is unrolled, so that each index is a constant.
        for index in tuple(range(0, count, 2 if self.bidirectional else 1)):
            x = ours.dropout(x, self.dropout, self.training) if index else x
            output, state = self._direction(index, x, hx, seq_length, reverse=False)
            states.append(state)
            if self.bidirectional:
                backwards, state = self._direction(index + 1, x, hx, seq_length, reverse=True)
                states.append(state)
                output = functional.cat((output, backwards), 2)
            x = output
        x = x.swapaxes(0, 1) if self.batch_first else x
        if self.kind != "lstm":
            return x, functional.stack(states)
        return x, (
            functional.stack([h for h, _ in states]),
            functional.stack([c for _, c in states]),
        )


class RNN(_Recurrent):
    def __init__(self, *args: Any, nonlinearity: str = "tanh", **kwargs: Any) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"`nonlinearity` must be 'tanh' or 'relu', not {nonlinearity!r}")
        self.kind = f"rnn_{nonlinearity}"
        super().__init__(*args, **kwargs)


class GRU(_Recurrent):
    kind = "gru"


class LSTM(_Recurrent):
    kind = "lstm"
