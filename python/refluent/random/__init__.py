"""Random arrays that are the same eager and compiled, and fresh on each call."""

from refluent.random.distributions import (
    bernoulli,
    bits,
    categorical,
    integers,
    normal,
    permutation,
    truncated_normal,
    uniform,
)
from refluent.random.generator import Generator, default_generator, seed

__all__ = [
    "Generator",
    "bernoulli",
    "bits",
    "categorical",
    "default_generator",
    "integers",
    "normal",
    "permutation",
    "seed",
    "truncated_normal",
    "uniform",
]
