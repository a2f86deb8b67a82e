"""Initialisers. Each fills a tensor or an array in place, and returns it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from refluent import random
from refluent.random import Generator
from refluent.tensor.contexts import no_grad

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 0.75}
_GAINS |= dict.fromkeys(("linear", "conv1d", "conv2d", "sigmoid"), 1.0)


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"no gain is known for {nonlinearity!r}")
    return _GAINS[nonlinearity]


def _fans(tensor: Any) -> tuple[int, int]:
    """The inputs of each output and the outputs of each input, for a weight [out, in, ...]."""
    shape = tuple(np.shape(tensor))
    if len(shape) < 2:
        raise ValueError(f"this initialiser needs at least two dimensions, not the shape {shape}")
    return max(math.prod(shape[1:]), 1), max(shape[0] * math.prod(shape[2:]), 1)


def _like(tensor: Any) -> dict[str, Any]:
    return {"shape": tuple(np.shape(tensor)), "dtype": np.result_type(tensor)}


def constant_(tensor: Any, val: Any) -> Any:
    with no_grad():
        tensor[...] = val
    return tensor


def zeros_(tensor: Any) -> Any:
    return constant_(tensor, 0)


def ones_(tensor: Any) -> Any:
    return constant_(tensor, 1)


def uniform_(
    tensor: Any, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Any:
    return constant_(tensor, random.uniform(low=a, high=b, generator=generator, **_like(tensor)))


def normal_(
    tensor: Any, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Any:
    return constant_(
        tensor, random.normal(mean=mean, std=std, generator=generator, **_like(tensor))
    )


def trunc_normal_(
    tensor: Any,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Any:
    options = {"mean": mean, "std": std, "low": a, "high": b, **_like(tensor)}
    return constant_(tensor, random.truncated_normal(generator=generator, **options))


def xavier_uniform_(tensor: Any, gain: float = 1.0, generator: Generator | None = None) -> Any:
    bound = gain * math.sqrt(6 / sum(_fans(tensor)))
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Any, gain: float = 1.0, generator: Generator | None = None) -> Any:
    return normal_(tensor, 0.0, gain * math.sqrt(2 / sum(_fans(tensor))), generator)


def _kaiming_deviation(tensor: Any, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}")
    return calculate_gain(nonlinearity, a) / math.sqrt(_fans(tensor)[mode == "fan_out"])


def kaiming_uniform_(
    tensor: Any,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Any:
    bound = math.sqrt(3) * _kaiming_deviation(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Any,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Any:
    return normal_(tensor, 0.0, _kaiming_deviation(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Any, gain: float = 1.0, generator: Generator | None = None) -> Any:
    """Orthonormal rows, or columns if there are fewer, with the later axes taken as one."""
    shape, columns = tuple(np.shape(tensor)), _fans(tensor)[0]
    tall = max(shape[0], columns), min(shape[0], columns)
    q, r = np.linalg.qr(random.normal(tall, dtype=np.float64, generator=generator))
    q = q * np.copysign(gain, np.diagonal(r) * gain)
    return constant_(tensor, (q.T if shape[0] < columns else q).reshape(shape))
