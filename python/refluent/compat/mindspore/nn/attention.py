"""Attention, and the encoder of a transformer."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from refluent.compat.mindspore.common.initializer import XavierUniform
from refluent.compat.mindspore.nn.activations import Dropout
from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.mindspore.nn.containers import CellList
from refluent.compat.mindspore.nn.layers import Dense, LayerNorm, new_parameter
from refluent.compat.mindspore.ops import functional
from refluent.compat.mindspore.ops.neural import checked
from refluent.compat.unsupported import require_default
from refluent.nn import functional as ours


def _seen(mask: Any) -> Any:
    """MindSpore's masks of bools are true where a key is hidden."""
    return ~mask if mask.dtype == np.bool_ else mask


class MultiheadAttention(Cell):
    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        has_bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: Any = np.float32,
    ) -> None:
        super().__init__()
        require_default("MultiheadAttention", "add_bias_kv", add_bias_kv, False)
        require_default("MultiheadAttention", "add_zero_attn", add_zero_attn, False)
        if embed_dim % num_heads:
            raise ValueError("`num_heads` must divide `embed_dim`")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout, self.batch_first = dropout, batch_first
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        init, self.in_proj_weight = XavierUniform(), None
        if self.kdim == self.vdim == embed_dim:
            self.in_proj_weight = new_parameter(init, (3 * embed_dim, embed_dim), dtype)
        else:
            self.q_proj_weight = new_parameter(init, (embed_dim, embed_dim), dtype)
            self.k_proj_weight = new_parameter(init, (embed_dim, self.kdim), dtype)
            self.v_proj_weight = new_parameter(init, (embed_dim, self.vdim), dtype)
        self.in_proj_bias = new_parameter(0, (3 * embed_dim,), dtype) if has_bias else None
        self.out_proj = Dense(embed_dim, embed_dim, has_bias=has_bias, dtype=dtype)

    def _projected(self, inputs: Any) -> list[Any]:
        """With the batch first."""
        if self.in_proj_weight is None:
            weights = [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
        else:
            weights = np.split(self.in_proj_weight, 3)
        biases: Any = [None] * 3 if self.in_proj_bias is None else np.split(self.in_proj_bias, 3)
        return [
            self._swapped(ours.linear(checked(x), weight, bias))
            for x, weight, bias in zip(inputs, weights, biases, strict=True)
        ]

    def _swapped(self, x: Any) -> Any:
        return x if self.batch_first or x.ndim == 2 else x.swapaxes(0, 1)

    def construct(
        self,
        query: Any,
        key: Any,
        value: Any,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
    ) -> Any:
        query, key, value = self._projected((query, key, value))
        masks = []
        if key_padding_mask is not None:
            masks.append(_seen(key_padding_mask)[..., None, None, :])
        if attn_mask is not None:
            if attn_mask.ndim == 3 and query.ndim == 3:
                attn_mask = attn_mask.reshape(-1, self.num_heads, *attn_mask.shape[1:])
            masks.append(_seen(attn_mask))
        dropped = self.dropout if self.training else 0.0
        heads, weights = ours.multi_head_attention(
            query, key, value, self.num_heads, tuple(masks), dropped
        )
        output = self._swapped(self.out_proj(heads))
        if not need_weights:
            return (output,)
        return output, weights.mean(-3) if average_attn_weights else weights


class TransformerEncoderLayer(Cell):
    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Any = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        dtype: Any = np.float32,
    ) -> None:
        super().__init__()
        self._settings = d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps
        self.batch_first, self.norm_first, self.dtype = batch_first, norm_first, dtype
        self.self_attn = MultiheadAttention(
            d_model, nhead, dropout, batch_first=batch_first, dtype=dtype
        )
        self.dense1 = Dense(d_model, dim_feedforward, dtype=dtype)
        self.dropout = Dropout(p=dropout)
        self.dense2 = Dense(dim_feedforward, d_model, dtype=dtype)
        self.norm1 = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
        self.norm2 = LayerNorm((d_model,), epsilon=layer_norm_eps, dtype=dtype)
        self.dropout1, self.dropout2 = Dropout(p=dropout), Dropout(p=dropout)
        if isinstance(activation, str):
            if activation not in ("relu", "gelu"):
                raise ValueError(f"`activation` must be 'relu' or 'gelu', not {activation!r}")
            activation = functional.relu if activation == "relu" else functional.gelu
        self.activation = activation

    def _attend(self, x: Any, mask: Any, padding: Any) -> Any:
        return self.dropout1(self.self_attn(x, x, x, padding, False, mask)[0])

    def _feed_forward(self, x: Any) -> Any:
        return self.dropout2(self.dense2(self.dropout(self.activation(self.dense1(x)))))

    def construct(self, src: Any, src_mask: Any = None, src_key_padding_mask: Any = None) -> Any:
        if self.norm_first:
            x = src + self._attend(self.norm1(src), src_mask, src_key_padding_mask)
            return x + self._feed_forward(self.norm2(x))
        x = self.norm1(src + self._attend(src, src_mask, src_key_padding_mask))
        return self.norm2(x + self._feed_forward(x))


class TransformerEncoder(Cell):
    def __init__(self, encoder_layer: Any, num_layers: int, norm: Any = None) -> None:
        """As in MindSpore, the layers have the settings of `encoder_layer`, but not its weights."""
        super().__init__()
        given = encoder_layer
        settings = *given._settings, given.batch_first, given.norm_first, given.dtype
        layer = TransformerEncoderLayer(*settings)
        self.layers = CellList([copy.deepcopy(layer) for _ in range(num_layers)])
        self.num_layers, self.norm = num_layers, norm

    def construct(self, src: Any, src_mask: Any = None, src_key_padding_mask: Any = None) -> Any:
        for layer in self.layers:
            src = layer(src, src_mask, src_key_padding_mask)
        return src if self.norm is None else self.norm(src)
