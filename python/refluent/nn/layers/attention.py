"""Attention and transformer layers. Their bool masks are true where a key may not be seen."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from refluent.nn import functional, init
from refluent.nn.functional.basic import require_probability
from refluent.nn.layers.basic import Dropout, Linear
from refluent.nn.layers.containers import ModuleList
from refluent.nn.layers.normalization import LayerNorm
from refluent.nn.module import Module
from refluent.tensor.tensor import Parameter


def _projection(rows: int, columns: int, dtype: Any) -> Any:
    return init.xavier_uniform_(Parameter(np.zeros((rows, columns), dtype)))


def _allowing(mask: Any) -> Any:
    return np.logical_not(mask) if np.result_type(mask) == np.bool_ else mask


class MultiheadAttention(Module):
    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        dtype: Any = np.float32,
    ) -> None:
        if min(embed_dim, num_heads) < 1 or embed_dim % num_heads:
            raise ValueError(f"num_heads={num_heads} must divide embed_dim={embed_dim}")
        require_probability(dropout)
        self.embed_dim, self.num_heads = embed_dim, num_heads
        self.dropout, self.batch_first = dropout, batch_first
        if kdim in (None, embed_dim) and vdim in (None, embed_dim):
            self.in_proj_weight = _projection(3 * embed_dim, embed_dim, dtype)
        else:
            self.in_proj_weight = None
            self.q_proj_weight = _projection(embed_dim, embed_dim, dtype)
            self.k_proj_weight = _projection(embed_dim, kdim or embed_dim, dtype)
            self.v_proj_weight = _projection(embed_dim, vdim or embed_dim, dtype)
        self.in_proj_bias = Parameter(np.zeros(3 * embed_dim, dtype)) if bias else None
        self.out_proj = Linear(embed_dim, embed_dim, bias, dtype=dtype)
        if bias:
            init.zeros_(self.out_proj.bias)

    def forward(
        self,
        query: Any,
        key: Any,
        value: Any,
        key_padding_mask: Any = None,
        need_weights: bool = True,
        attn_mask: Any = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Any, Any]:
        rank = np.ndim(query)
        if rank not in (2, 3) or np.ndim(key) != rank or np.ndim(value) != rank:
            raise ValueError("the query, key and value all have three dimensions, or all two")
        swaps = rank == 3 and not self.batch_first
        q, k, v = [np.swapaxes(x, 0, 1) if swaps else x for x in self._projected(query, key, value)]
        masks = self._masks(key_padding_mask, attn_mask, np.shape(q), np.shape(k))
        p = self.dropout if self.training else 0.0
        heads, weights = functional.multi_head_attention(
            q, k, v, self.num_heads, masks, p, is_causal
        )
        output = self.out_proj(np.swapaxes(heads, 0, 1) if swaps else heads)
        if not need_weights:
            return output, None
        return output, np.mean(weights, -3) if average_attn_weights else weights

    def _projected(self, *inputs: Any) -> list[Any]:
        if self.in_proj_weight is None:
            weights = [self.q_proj_weight, self.k_proj_weight, self.v_proj_weight]
        else:
            weights = np.split(self.in_proj_weight, 3)
        biases = [None] * 3 if self.in_proj_bias is None else np.split(self.in_proj_bias, 3)
        return list(map(functional.linear, inputs, weights, biases))

    def _masks(self, padding: Any, mask: Any, queries: Any, keys: Any) -> tuple[Any, ...]:
        batch, pairs = tuple(queries[:-2]), (queries[-2], keys[-2])
        if tuple(keys[:-2]) != batch:
            raise ValueError("the query and the key have different batch sizes")
        if padding is not None:
            if np.shape(padding) != (*batch, keys[-2]):
                raise ValueError(f"key_padding_mask should have the shape {(*batch, keys[-2])}")
            padding = _allowing(padding)[..., None, None, :]
        if mask is not None:
            stacked = (self.num_heads * (batch[0] if batch else 1), *pairs)
            if np.shape(mask) != pairs and np.shape(mask) != stacked:
                raise ValueError(f"attn_mask should have the shape {pairs} or {stacked}")
            mask = _allowing(mask)
            if np.ndim(mask) == 3:
                mask = np.reshape(mask, (*batch, self.num_heads, *pairs))
        return padding, mask


class TransformerEncoderLayer(Module):
    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | Callable[[Any], Any] = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        *,
        dtype: Any = np.float32,
    ) -> None:
        if not callable(activation) and activation not in ("relu", "gelu"):
            raise ValueError(f"activation must be 'relu', 'gelu' or a function, not {activation!r}")
        self.self_attn = MultiheadAttention(
            d_model, nhead, dropout, bias, batch_first=batch_first, dtype=dtype
        )
        self.linear1 = Linear(d_model, dim_feedforward, bias, dtype=dtype)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias, dtype=dtype)
        self.norm1 = LayerNorm(d_model, layer_norm_eps, bias=bias, dtype=dtype)
        self.norm2 = LayerNorm(d_model, layer_norm_eps, bias=bias, dtype=dtype)
        self.dropout1, self.dropout2 = Dropout(dropout), Dropout(dropout)
        self.norm_first, self.activation = norm_first, activation

    def forward(
        self,
        src: Any,
        src_mask: Any = None,
        src_key_padding_mask: Any = None,
        is_causal: bool = False,
    ) -> Any:
        masks = src_mask, src_key_padding_mask, is_causal
        if self.norm_first:
            x = src + self._attend(self.norm1(src), *masks)
            return x + self._feed_forward(self.norm2(x))
        x = self.norm1(src + self._attend(src, *masks))
        return self.norm2(x + self._feed_forward(x))

    def _attend(self, x: Any, mask: Any, padding: Any, is_causal: bool) -> Any:
        return self.dropout1(self.self_attn(x, x, x, padding, False, mask, is_causal=is_causal)[0])

    def _feed_forward(self, x: Any) -> Any:
        activate = self.activation
        if isinstance(activate, str):
            activate = functional.relu if activate == "relu" else functional.gelu
        return self.dropout2(self.linear2(self.dropout(activate(self.linear1(x)))))


class TransformerEncoder(Module):
    """Copies of one layer, which start with the same weights, and then a `norm`."""

    def __init__(self, encoder_layer: Module, num_layers: int, norm: Module | None = None) -> None:
        self.layers = ModuleList(copy.deepcopy(encoder_layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def forward(
        self, src: Any, mask: Any = None, src_key_padding_mask: Any = None, is_causal: bool = False
    ) -> Any:
        for layer in self.layers:
            src = layer(src, mask, src_key_padding_mask, is_causal)
        return src if self.norm is None else self.norm(src)
