"""Linear layers, embeddings, dropout and reshaping."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from refluent import random
from refluent.nn import functional
from refluent.nn.functional.basic import require_probability
from refluent.nn.module import Module
from refluent.tensor.tensor import Parameter


def scattered(shape: tuple[int, ...], fan: int, dtype: Any) -> Parameter:
    """A parameter that is uniform within 1 / sqrt(fan), as PyTorch starts most layers."""
    bound = 1 / math.sqrt(fan) if fan > 0 else 0.0
    return Parameter(random.uniform(shape, -bound, bound, dtype))


class Identity(Module):
    def forward(self, input: Any) -> Any:
        return input


class Linear(Module):
    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, *, dtype: Any = np.float32
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self.weight = scattered((out_features, in_features), in_features, dtype)
        self.bias = scattered((out_features,), in_features, dtype) if bias else None

    def forward(self, input: Any) -> Any:
        return functional.linear(input, self.weight, self.bias)


class Embedding(Module):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        dtype: Any = np.float32,
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        rows = random.normal((num_embeddings, embedding_dim), dtype=dtype)
        if padding_idx is not None:
            rows[padding_idx] = 0
        self.weight = Parameter(rows)

    def forward(self, input: Any) -> Any:
        return functional.embedding(input, self.weight, self.padding_idx)


class Dropout(Module):
    def __init__(self, p: float = 0.5) -> None:
        require_probability(p)
        self.p = p

    def forward(self, input: Any) -> Any:
        return functional.dropout(input, self.p, self.training)


class Flatten(Module):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Any) -> Any:
        return functional.flatten(input, self.start_dim, self.end_dim)
