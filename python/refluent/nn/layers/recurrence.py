"""Stacks of recurrent layers."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.nn import functional
from refluent.nn.functional.basic import require_probability
from refluent.nn.functional.recurrence import GATES
from refluent.nn.layers.basic import scattered
from refluent.nn.module import Module

_WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh"


class _Recurrent(Module):
    _kind: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        dtype: Any = np.float32,
    ) -> None:
        if min(hidden_size, num_layers) < 1:
            raise ValueError("hidden_size and num_layers must be at least 1")
        require_probability(dropout)
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.batch_first, self.dropout, self.bidirectional = batch_first, dropout, bidirectional
        directions = ("", "_reverse") if bidirectional else ("",)
        # What the names of each layer's and direction's parameters end in.
        self._layers = tuple(tuple(f"_l{n}{way}" for way in directions) for n in range(num_layers))
        rows = GATES[self._kind] * hidden_size
        for depth, suffixes in enumerate(self._layers):
            width = hidden_size * len(directions) if depth else input_size
            shapes: dict[str, Any] = {"weight_ih": (rows, width), "weight_hh": (rows, hidden_size)}
            shapes |= dict.fromkeys(("bias_ih", "bias_hh"), (rows,) if bias else None)
            for suffix in suffixes:
                for name, shape in shapes.items():
                    setattr(self, name + suffix, shape and scattered(shape, hidden_size, dtype))

    def forward(self, input: Any, hx: Any = None, *, lengths: Any = None) -> tuple[Any, Any]:
        """Gives the last layer's outputs, and the final state of each layer and direction."""
        if np.ndim(input) not in (2, 3):
            raise ValueError(f"a sequence has two or three dimensions, not {np.ndim(input)}")
        is_single, is_pair = np.ndim(input) == 2, self._kind == "lstm"
        x = input[:, None] if is_single else np.swapaxes(input, 0, 1) if self.batch_first else input
        starts = self._starts(hx, is_single)
        finals: list[Any] = []
        for suffixes in self._layers:
            x = functional.dropout(x, self.dropout, self.training) if finals else x
            outputs = []
            for suffix in suffixes:
                own = tuple([part[len(finals)] for part in starts])
                output, final = functional.recurrent(
                    self._kind,
                    x,
                    None if hx is None else own if is_pair else own[0],
                    *[getattr(self, name + suffix) for name in _WEIGHTS],
                    reverse=suffix.endswith("_reverse"),
                    lengths=lengths,
                )
                outputs.append(output)
                finals.append(final if is_pair else (final,))
            x = np.concatenate(outputs, -1) if self.bidirectional else outputs[0]
        ends = [np.stack(parts) for parts in zip(*finals, strict=True)]
        if is_single:
            x, ends = x[:, 0], [end[:, 0] for end in ends]
        elif self.batch_first:
            x = np.swapaxes(x, 0, 1)
        return x, tuple(ends) if is_pair else ends[0]

    def _starts(self, hx: Any, is_single: bool) -> list[Any]:
        if hx is None:
            return []
        if self._kind == "lstm" and not (isinstance(hx, (tuple, list)) and len(hx) == 2):
            raise TypeError("the state of an LSTM is a pair, (h, c)")
        count, parts = (
            len(self._layers) * len(self._layers[0]),
            hx if self._kind == "lstm" else (hx,),
        )
        for part in parts:
            if np.ndim(part) != 3 - is_single or len(part) != count:
                raise ValueError(
                    f"a state of shape {np.shape(part)} should have {3 - is_single} dimensions,"
                    f" and {count} layers and directions along the first"
                )
        return [part[:, None] if is_single else part for part in parts]


class RNN(_Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
        self._kind = f"rnn_{nonlinearity}"
        super().__init__(input_size, hidden_size, num_layers, *args, **kwargs)


class LSTM(_Recurrent):
    _kind = "lstm"


class GRU(_Recurrent):
    _kind = "gru"
