"""Attention, and the transformer's encoder. The batch comes first."""

from __future__ import annotations

from typing import Any

from refluent.compat.paddle.nn import _activations
from refluent.compat.paddle.nn.layers.base import Layer, LayerList
from refluent.compat.paddle.nn.layers.stateless import Dropout
from refluent.compat.paddle.nn.layers.weighted import LayerNorm, Linear
from refluent.compat.unsupported import require_default
from refluent.nn import functional as ours

# What Paddle adds to a score that is masked. A query that may see nothing sees all alike.
_MASKED = -1e9


class MultiHeadAttention(Layer):
    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        if embed_dim % num_heads:
            raise ValueError("embed_dim must be divisible by num_heads")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(kdim or embed_dim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(vdim or embed_dim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def forward(
        self,
        query: Any,
        key: Any = None,
        value: Any = None,
        attn_mask: Any = None,
        cache: Any = None,
    ) -> Any:
        """A mask of bools or integers is true where a key may be seen. One of floats is added."""
        require_default("MultiHeadAttention", "cache", cache, None)
        if attn_mask is not None and attn_mask.dtype.kind != "f":
            attn_mask = (1 - attn_mask.astype("float32")) * _MASKED
        heads, weights = ours.multi_head_attention(
            self.q_proj(query),
            self.k_proj(query if key is None else key),
            self.v_proj(query if value is None else value),
            self.num_heads,
            (attn_mask,),
            self.dropout if self.training else 0.0,
        )
        return (self.out_proj(heads), weights) if self.need_weights else self.out_proj(heads)


def _pair(attr: Any) -> Any:
    """For the attention, and for the rest."""
    return attr if isinstance(attr, (list, tuple)) else (attr, attr)


class TransformerEncoderLayer(Layer):
    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        super().__init__()
        require_default("TransformerEncoderLayer", "activation", activation, "relu", "gelu")
        dropouts = dropout, activation, attn_dropout, act_dropout
        rest = normalize_before, weight_attr, bias_attr, layer_norm_eps
        self._config = (d_model, nhead, dim_feedforward, *dropouts, *rest)
        self.normalize_before, self._activation = normalize_before, activation
        weights, biases = _pair(weight_attr), _pair(bias_attr)
        attention_dropout = dropout if attn_dropout is None else attn_dropout
        self.self_attn = MultiHeadAttention(
            d_model, nhead, attention_dropout, weight_attr=weights[0], bias_attr=biases[0]
        )
        self.linear1 = Linear(d_model, dim_feedforward, weights[1], biases[1])
        self.dropout = Dropout(dropout if act_dropout is None else act_dropout)
        self.linear2 = Linear(dim_feedforward, d_model, weights[1], biases[1])
        self.norm1 = LayerNorm(d_model, layer_norm_eps)
        self.norm2 = LayerNorm(d_model, layer_norm_eps)
        self.dropout1, self.dropout2 = Dropout(dropout), Dropout(dropout)

    def _feed_forward(self, x: Any) -> Any:
        activate = _activations.relu if self._activation == "relu" else _activations.gelu
        return self.dropout2(self.linear2(self.dropout(activate(self.linear1(x)))))

    def forward(self, src: Any, src_mask: Any = None, cache: Any = None) -> Any:
        seen = self.norm1(src) if self.normalize_before else src
        x = src + self.dropout1(self.self_attn(seen, seen, seen, src_mask, cache))
        if self.normalize_before:
            return x + self._feed_forward(self.norm2(x))
        x = self.norm1(x)
        return self.norm2(x + self._feed_forward(x))


class TransformerEncoder(Layer):
    """The first layer is the one given. The others are like it, with weights of their own."""

    def __init__(self, encoder_layer: Any, num_layers: int, norm: Any = None) -> None:
        super().__init__()
        others = [type(encoder_layer)(*encoder_layer._config) for _ in range(num_layers - 1)]
        self.layers = LayerList([encoder_layer, *others])
        self.num_layers, self.norm = num_layers, norm

    def forward(self, src: Any, src_mask: Any = None, cache: Any = None) -> Any:
        for layer in self.layers:
            src = layer(src, src_mask, cache)
        return src if self.norm is None else self.norm(src)
