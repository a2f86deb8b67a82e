"""GPT-2, with the parameter names of its published checkpoints."""

from __future__ import annotations

import re
from typing import Any, Self

import numpy as np

from refluent import nn
from refluent._api import jit
from refluent.models import hub
from refluent.nn import functional
from refluent.tensor.contexts import no_grad

# The settings that change what the model computes, with the only value of each that is supported.
_FIXED = {
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "add_cross_attention": False,
    "tie_word_embeddings": True,
    "n_inner": None,
}
_MASK_OR_TIED = re.compile(r"h\.\d+\.attn\.(masked_)?bias|lm_head\.weight")


class _Table(nn.Module):
    def __init__(self, rows: int, columns: int) -> None:
        self.weight = nn.Parameter(np.zeros((rows, columns), np.float32))


class _Projection(_Table):
    """A linear layer whose weight is [inputs, outputs]."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.bias = nn.Parameter(np.zeros(outputs, np.float32))

    def forward(self, x: Any) -> Any:
        return x @ self.weight + self.bias


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        self.c_attn, self.c_proj = _Projection(width, 3 * width), _Projection(width, width)

    def forward(self, x: Any, cache: Any, start: int) -> Any:
        count, width = x.shape
        stop, size = start + count, cache.shape[-1]
        parts = self.c_attn(x).reshape(count, 3, cache.shape[1], size).transpose(1, 2, 0, 3)
        cache[:, :, start:stop] = parts[1:]
        is_seen = np.arange(stop) <= np.arange(start, stop)[:, None]
        mixed = functional.scaled_dot_product_attention(
            parts[0], cache[0, :, :stop], cache[1, :, :stop], is_seen
        )
        return self.c_proj(mixed.transpose(1, 0, 2).copy().reshape(count, width))


class _Perceptron(nn.Module):
    def __init__(self, width: int) -> None:
        self.c_fc, self.c_proj = _Projection(width, 4 * width), _Projection(4 * width, width)

    def forward(self, x: Any) -> Any:
        return self.c_proj(functional.gelu(self.c_fc(x), "tanh"))


class _Block(nn.Module):
    def __init__(self, width: int, eps: float) -> None:
        self.ln_1, self.attn = nn.LayerNorm(width, eps), _Attention(width)
        self.ln_2, self.mlp = nn.LayerNorm(width, eps), _Perceptron(width)

    def forward(self, x: Any, cache: Any, start: int) -> Any:
        x = x + self.attn(self.ln_1(x), cache, start)
        return x + self.mlp(self.ln_2(x))


class GPT2(nn.Module):
    """A language model for one sequence of tokens, without dropout. A new one has zero weights."""

    def __init__(
        self,
        *,
        vocabulary: int = 50257,
        positions: int = 1024,
        width: int = 768,
        layers: int = 12,
        heads: int = 12,
        eps: float = 1e-5,
        end_of_text: int = 50256,
    ) -> None:
        self.end_of_text = end_of_text
        self._cache_shape = (2, heads, width // heads)
        self.wte, self.wpe = _Table(vocabulary, width), _Table(positions, width)
        self.h = nn.ModuleList([_Block(width, eps) for _ in range(layers)])
        self.ln_f = nn.LayerNorm(width, eps)

    @classmethod
    def from_pretrained(cls, source: hub.Source) -> Self:
        """`source` is a folder, or a name such as "distilbert/distilgpt2"."""
        settings = hub.settings(source)
        if settings.get("model_type") != "gpt2":
            raise ValueError(f"{source} is not a GPT-2 model")
        for name, value in _FIXED.items():
            if settings.get(name, value) != value:
                raise ValueError(f"{source} has {name}={settings[name]!r}, which is not supported")
        keys = {"vocabulary": "vocab_size", "positions": "n_positions", "width": "n_embd"}
        keys |= {"layers": "n_layer", "heads": "n_head", "eps": "layer_norm_epsilon"}
        keys |= {"end_of_text": "eos_token_id"}
        model = cls(**{ours: settings[key] for ours, key in keys.items() if key in settings})
        state = {name.removeprefix("transformer."): x for name, x in hub.weights(source).items()}
        model.load_state_dict({k: x for k, x in state.items() if not _MASK_OR_TIED.fullmatch(k)})
        return model.eval()

    def _new_caches(self, length: int) -> list[Any]:
        """Room for each layer's keys and values."""
        pair, heads, size = self._cache_shape
        if length > len(self.wpe.weight):
            raise ValueError(f"{length} tokens are more than the {len(self.wpe.weight)} that fit")
        return [np.zeros_like(self.ln_f.bias, shape=(pair, heads, length, size)) for _ in self.h]

    def _states(self, tokens: Any, caches: list[Any], start: int) -> Any:
        places = np.arange(start, start + len(tokens))
        x = functional.embedding(tokens, self.wte.weight) + self.wpe.weight[places]
        for layer, cache in enumerate(caches):
            x = self.h[layer](x, cache, start)
        return self.ln_f(x)

    def forward(self, tokens: Any) -> Any:
        """For each of n tokens, the logits of the next: [n, vocabulary]."""
        return self._states(tokens, self._new_caches(len(tokens)), 0) @ self.wte.weight.T

    def generate(self, prompt: Any, max_new_tokens: int = 20) -> Any:
        """The prompt and its most likely continuation, up to end-of-text, as an int64 array."""
        tokens = np.asarray(prompt)
        if tokens.ndim != 1 or not tokens.size or tokens.dtype.kind not in "iu":
            raise ValueError("a prompt is a sequence of one or more token numbers")
        if max_new_tokens < 0:
            raise ValueError("max_new_tokens cannot be negative")
        # One length of buffer serves every prompt, so nothing is compiled again.
        buffer = np.zeros(len(self.wpe.weight), np.int64)
        if len(tokens) + max_new_tokens > len(buffer):
            raise ValueError(
                f"the prompt and the new tokens are more than the {len(buffer)} that fit"
            )
        buffer[: len(tokens)] = tokens
        with no_grad():
            return buffer[: _decode(self, buffer, len(tokens), max_new_tokens)].copy()


@jit
def _decode(model: GPT2, tokens: Any, length: int, most: int) -> int:
    """Extends the first `length` tokens in place, and gives their new number."""
    limit, start = length + most, 0
    caches = model._new_caches(limit)
    while length < limit:
        last = model._states(tokens[start:length], caches, start)[-1]
        tokens[length] = np.argmax(model.wte.weight @ last)
        start, length = length, length + 1
        if tokens[start] == model.end_of_text:
            break
    return length
