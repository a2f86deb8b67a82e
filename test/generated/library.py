"""Functions for generated programs to call."""

from typing import Any

import numpy as np

import refluent as rf
from generated.layers import looped


def weigh(x: Any) -> Any:
    return (x * (np.arange(x.size) % 5 + 1.0).reshape(x.shape)).sum()


def root(x: Any) -> Any:
    """This and the next three compute a NaN and discard it."""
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


@rf.custom_vjp
def product(x: Any, y: Any) -> Any:
    return x * y


product.defvjp(lambda x, y: (x * y, (x, y)), lambda saved, t: (t * saved[1], t * saved[0]))


def inner_gradient(v: Any, w: Any, n: Any) -> Any:
    def halved_waves(u: Any) -> Any:
        waves = np.sin(u) * w
        for _ in range(n):
            waves[1:] *= 0.5
        return waves.sum()

    return rf.grad(halved_waves)(v.astype(np.float64))


# What the reference calls instead of the functions that need Refluent.
STAND_INS = {
    "checkpoint": lambda f: f,
    "vmap": lambda f: lambda *args: looped(lambda *rows: (f(*rows),), [0] * len(args))(*args)[0],
    "product": lambda x, y: x * y,
    "inner_gradient": lambda v, w, n: (
        np.cos(v.astype(np.float64)) * w * np.where(np.arange(len(v)), 0.5 ** max(n, 0), 1)
    ),
}
