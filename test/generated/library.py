"""Functions for generated programs to call. All but the first compute a NaN and discard it."""

from typing import Any

import numpy as np


def weigh(x: Any) -> Any:
    return (x * (np.arange(x.size) % 5 + 1.0).reshape(x.shape)).sum()


def root(x: Any) -> Any:
    return np.where(x > 0.5, np.sqrt(x), x)


def logarithm(x: Any) -> Any:
    found = np.log(x) * x
    found[x < 0.5] = 0
    return found


def scalar_root(x: Any) -> Any:
    found = np.sqrt(np.float64(x))
    return found if x > 0.5 else x


def log_product(m: Any, v: Any) -> Any:
    return np.where(m.min(axis=0) > -1, v @ np.log(m + 1.5), 0)
