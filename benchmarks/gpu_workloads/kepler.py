"""Gradients through a while loop, mapped over many orbits: Kepler's equation by iteration."""

from __future__ import annotations

import numpy as np

from spec import MASKED_SCAN, Array, Fn, Jit, Tensor, Workload, sized

ORBITS = sized(gpu=1 << 19, simulator=256)
TOLERANCE = 1e-12
TRIP_BOUND = 64


def anomaly(mean: float, eccentricity: float) -> float:
    angle, change = mean, 1.0
    while change > TOLERANCE:
        following = mean + eccentricity * np.sin(angle)
        angle, change = following, abs(following - angle)
    return angle


def inputs(rng: np.random.Generator) -> tuple[Array, ...]:
    return rng.uniform(0.1, 3.0, ORBITS), rng.uniform(0.05, 0.6, ORBITS)


WORKLOAD = Workload("gradient", anomaly, inputs, tolerance=1e-4, argnums=(0, 1), vmapped=True)


@WORKLOAD.peer("jax", workaround="no reverse mode through while, so forward mode")
def forward_mode(jit: Jit) -> Fn:
    import jax
    import jax.numpy as jnp

    def run(mean: Tensor, eccentricity: Tensor) -> Tensor:
        def trip(state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            following = mean + eccentricity * jnp.sin(state[0])
            return following, abs(following - state[0])

        return jax.lax.while_loop(lambda state: state[1] > TOLERANCE, trip, (mean, 1.0))[0]

    return jit(jax.vmap(jax.jacfwd(run, argnums=(0, 1))))


@WORKLOAD.peer("jax", workaround=MASKED_SCAN)
def masked_scan(jit: Jit) -> Fn:
    import jax
    import jax.numpy as jnp

    def run(mean: Tensor, eccentricity: Tensor) -> Tensor:
        def trip(_: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            angle, running = state
            following = jnp.where(running, mean + eccentricity * jnp.sin(angle), angle)
            return following, abs(following - angle) > TOLERANCE

        return jax.lax.fori_loop(0, TRIP_BOUND, trip, (mean, True))[0]

    return jit(jax.vmap(jax.grad(run, argnums=(0, 1))))


@WORKLOAD.peer("torch", "torch.compile", workaround="no vmap of while, so a masked loop")
def masked(jit: Jit) -> Fn:
    import torch

    unroll = 8

    @jit
    def trips(angle: Tensor, running: Tensor, mean: Tensor, eccentricity: Tensor) -> Tensor:
        for _ in range(unroll):
            following = torch.where(running, mean + eccentricity * angle.sin(), angle)
            angle, running = following, (following - angle).abs() > TOLERANCE
        return angle, running

    def run(mean: Tensor, eccentricity: Tensor) -> Tensor:
        angle, running = mean.clone(), torch.ones_like(mean, dtype=torch.bool)
        while running.any():
            angle, running = trips(angle, running, mean, eccentricity)
        return torch.autograd.grad(angle.sum(), (mean, eccentricity))

    return run
