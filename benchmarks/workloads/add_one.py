"""The cost of a call that does almost nothing."""

from __future__ import annotations

import numpy as np

from spec import OVERHEAD, Array, Fn, Jit, Workload


def add_one(x: Array) -> Array:
    return x + 1


def inputs(rng: np.random.Generator) -> tuple[Array, ...]:
    return (rng.standard_normal(4, np.float32),)


WORKLOAD = Workload(OVERHEAD, add_one, inputs, tolerance=1e-6)


@WORKLOAD.peer("jax", "torch", "torch.compile")
def direct(jit: Jit) -> Fn:
    return jit(add_one)


@WORKLOAD.peer("numba")
def typed_constant(jit: Jit) -> Fn:
    return jit(lambda x: x + np.float32(1))
