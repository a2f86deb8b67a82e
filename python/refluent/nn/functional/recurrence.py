"""Recurrent layers, with PyTorch's order of gates: i, f, g, o for an LSTM and r, z, n for a GRU."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.nn.functional.activations import relu, sigmoid
from refluent.nn.functional.basic import linear
from refluent.nn.functional.precision import narrowed, widened
from refluent.runtime.operations import compiled_operation

GATES = {"rnn_tanh": 1, "rnn_relu": 1, "gru": 3, "lstm": 4}


def _step(kind: str, given: Any, own: Any, h: Any, c: Any) -> tuple[Any, Any]:
    """The next state, from the input's and the state's terms of the gates."""
    n = h.shape[-1]
    if kind == "gru":
        reset, keep = sigmoid(given[:, :n] + own[:, :n]), given[:, n : 2 * n] + own[:, n : 2 * n]
        candidate = np.tanh(given[:, 2 * n :] + reset * own[:, 2 * n :])
        return candidate + sigmoid(keep) * (h - candidate), c
    total = given + own
    if kind != "lstm":
        return relu(total) if kind == "rnn_relu" else np.tanh(total), c
    written = sigmoid(total[:, :n]) * np.tanh(total[:, 2 * n : 3 * n])
    c = sigmoid(total[:, n : 2 * n]) * c + written
    return sigmoid(total[:, 3 * n :]) * np.tanh(c), c


def _initial(state: Any, shape: tuple[int, int], dtype: Any) -> Any:
    if state is None:
        return np.zeros(shape, dtype)
    if state.shape != shape:
        raise ValueError(f"the state of a layer should have the shape {shape}, not {state.shape}")
    return np.array(state, dtype, order="C")


@compiled_operation
def recurrent(
    kind: str,
    input: Any,
    state: Any,
    weight_ih: Any,
    weight_hh: Any,
    bias_ih: Any = None,
    bias_hh: Any = None,
    *,
    reverse: bool = False,
    lengths: Any = None,
) -> tuple[Any, Any]:
    """One direction of one layer over [T, N, I]. Gives the outputs [T, N, H] and the last state.

    `kind` is "rnn_tanh", "rnn_relu", "gru" or "lstm". A state is [N, H], a pair of them for an
    LSTM, or None for zeros. Past its length, a sequence keeps its state and puts out zeros.
    """
    if kind not in GATES:
        raise ValueError(f"there is no recurrent layer of the kind {kind!r}")
    if input.ndim != 3:
        raise ValueError(f"a sequence has three dimensions, not the shape {input.shape}")
    steps, batch, size = input.shape[0], input.shape[1], weight_hh.shape[-1]
    if weight_hh.shape[0] != GATES[kind] * size or weight_ih.shape[0] != GATES[kind] * size:
        raise ValueError(f"the weights of this {kind} should have {GATES[kind] * size} rows")
    if lengths is not None:
        lengths = np.asarray(lengths)
        if lengths.shape != (batch,) or np.any((lengths < 0) | (lengths > steps)):
            raise ValueError(f"each of {batch} sequences needs a length from 0 to {steps}")
    given, weight = linear(widened(input), widened(weight_ih), bias_ih), widened(weight_hh)
    first, memory = state if kind == "lstm" and state is not None else (state, None)
    h = _initial(first, (batch, size), given.dtype)
    c = _initial(memory, (batch, size), given.dtype) if kind == "lstm" else None
    outputs = np.empty((steps, batch, size), given.dtype)
    for step in range(steps):
        t = steps - 1 - step if reverse else step
        new_h, new_c = _step(kind, given[t], linear(h, weight, bias_hh), h, c)
        if lengths is None:
            outputs[t], h, c = new_h, new_h, new_c
        else:
            is_live = (t < lengths)[:, None]
            outputs[t], h = np.where(is_live, new_h, 0), np.where(is_live, new_h, h)
            c = None if c is None else np.where(is_live, new_c, c)
    last = narrowed(h, input, weight_ih)
    final = (last, narrowed(c, input, weight_ih)) if kind == "lstm" else last
    return narrowed(outputs, input, weight_ih), final
