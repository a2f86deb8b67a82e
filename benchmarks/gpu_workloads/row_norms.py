"""A reduction along each row, fused with the work before and after it."""

from __future__ import annotations

import numpy as np

from spec import Array, Fn, Jit, Workload, sized

ROWS, WIDTH = sized(gpu=(1 << 16, 1024), simulator=(64, 512))


def norms(x: Array) -> Array:
    return np.sqrt((x * x).sum(axis=1))


def inputs(rng: np.random.Generator) -> tuple[Array, ...]:
    return (rng.standard_normal((ROWS, WIDTH), np.float32),)


WORKLOAD = Workload("dense", norms, inputs, tolerance=1e-5, bytes_moved=4 * ROWS * (WIDTH + 1))


@WORKLOAD.peer("jax")
def direct(jit: Jit) -> Fn:
    import jax.numpy as jnp

    return jit(lambda x: jnp.linalg.norm(x, axis=1))


@WORKLOAD.peer("torch", "torch.compile")
def library_op(jit: Jit) -> Fn:
    import torch

    return jit(lambda x: torch.linalg.vector_norm(x, dim=1))
