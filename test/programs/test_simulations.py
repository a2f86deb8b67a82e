"""Particles, fractals and cellular automata, written with broadcasting and masks."""

import numpy as np
import pytest

from support import check


def accelerations(position, mass, softening):
    x, y, z = position[:, 0:1], position[:, 1:2], position[:, 2:3]
    dx, dy, dz = x.T - x, y.T - y, z.T - z
    inverse_cube = dx**2 + dy**2 + dz**2 + softening**2
    inverse_cube[inverse_cube > 0] = inverse_cube[inverse_cube > 0] ** (-1.5)
    return np.hstack([(d * inverse_cube) @ mass for d in (dx, dy, dz)])


def n_body(position, velocity, mass, steps, dt, softening):
    velocity -= np.mean(mass * velocity, axis=0) / np.mean(mass)
    acceleration = accelerations(position, mass, softening)
    kinetic = np.empty(steps)
    for i in range(steps):
        velocity += acceleration * dt / 2
        position += velocity * dt
        acceleration = accelerations(position, mass, softening)
        velocity += acceleration * dt / 2
        kinetic[i] = 0.5 * np.sum(mass * velocity**2)
    return kinetic


@pytest.mark.parametrize("n", [5, 400])
def test_n_body(n):
    position, velocity = np.random.default_rng(0).normal(size=(2, n, 3))
    check(n_body, position, velocity, np.full((n, 1), 20 / n), 5, 0.01, 0.1)


def mandelbrot(width, height, limit, horizon=2.0):
    c = np.linspace(-2.25, 0.75, width) + np.linspace(-1.25, 1.25, height)[:, None] * 1j
    escape = np.zeros(c.shape, dtype=np.int64)
    z = np.zeros(c.shape, dtype=np.complex128)
    for n in range(limit):
        inside = np.less(abs(z), horizon)
        escape[inside] = n
        z[inside] = z[inside] ** 2 + c[inside]
    escape[escape == limit - 1] = 0
    return escape


@pytest.mark.parametrize(("width", "height"), [(23, 17), (500, 400)])
def test_mandelbrot(width, height):
    check(mandelbrot, width, height, 20)


def life(board, generations):
    for _ in range(generations):
        around = sum(
            np.roll(board, (i, j), axis=(0, 1))
            for i in (-1, 0, 1)
            for j in (-1, 0, 1)
            if (i, j) != (0, 0)
        )
        board = ((around == 3) | ((board == 1) & (around == 2))).astype(np.uint8)
    return board


@pytest.mark.parametrize("shape", [(8, 11), (512, 600)])
def test_life(shape):
    check(life, np.random.default_rng(0).integers(0, 2, shape, dtype=np.uint8), 8)


def k_means(points, centres):
    labels = np.full(len(points), -1)
    while True:
        nearest = ((points[:, None, :] - centres) ** 2).sum(axis=2).argmin(axis=1)
        if np.array_equal(nearest, labels):
            return labels
        labels = nearest
        for k in range(len(centres)):
            members = points[labels == k]
            if len(members):
                centres[k] = members.mean(axis=0)


@pytest.mark.parametrize("n", [40, 20_000])
def test_k_means(n):
    generator = np.random.default_rng(0)
    points = generator.normal(size=(n, 3)) + 4 * generator.integers(0, 2, (n, 3))
    check(k_means, points, points[:6].copy())
