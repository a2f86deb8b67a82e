"""A plain copy. The fastest one gives the bandwidth that other jobs are compared with."""

from __future__ import annotations

import numpy as np

from spec import Array, Fn, Jit, Workload, sized

SIZE = sized(gpu=1 << 26, simulator=1 << 14)


def copy(x: Array) -> Array:
    return x.copy()


def inputs(rng: np.random.Generator) -> tuple[Array, ...]:
    return (rng.standard_normal(SIZE, np.float32),)


WORKLOAD = Workload("dense", copy, inputs, bytes_moved=8 * SIZE)


@WORKLOAD.peer("jax")
def jax_copy(jit: Jit) -> Fn:
    import jax.numpy as jnp

    return jit(jnp.copy)


@WORKLOAD.peer("torch", "torch.compile")
def clone(jit: Jit) -> Fn:
    return jit(lambda x: x.clone())
