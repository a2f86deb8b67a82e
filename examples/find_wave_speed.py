"""Finds how fast waves travel in each part of a string, from what a few sensors hear.

`listen` steps the wave equation in place and swaps its buffers. Each step of the fit takes the
gradient by all 160 speeds at once.

Usage: `./dev exec python examples/find_wave_speed.py [PLOT.png]`
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import refluent as rf

type Array = NDArray[np.float64]

POINTS, STEPS, SENSOR_SPACING = 160, 700, 26
PLACES = np.linspace(0, 1, POINTS)
# In grid points for each step.
TRUTH = 0.6 + 0.15 * np.exp(-(((PLACES - 0.4) / 0.06) ** 2)) - 0.1 * (abs(PLACES - 0.72) < 0.07)


def listen(speed: Array) -> Array:
    """What the sensors record after the string is plucked near one end."""
    now = np.exp(-(((PLACES - 0.12) / 0.04) ** 2))
    before = now.copy()
    heard = np.empty((STEPS, len(now[10::SENSOR_SPACING])))
    for step in range(STEPS):
        bend = now[2:] - 2 * now[1:-1] + now[:-2]
        before[1:-1] = 2 * now[1:-1] - before[1:-1] + speed[1:-1] ** 2 * bend
        now, before = before, now
        heard[step] = now[10::SENSOR_SPACING]
    return heard


def misfit(speed: Array, recorded: Array) -> np.float64:
    roughness = np.sum(np.diff(speed) ** 2)
    return np.mean((listen(speed) - recorded) ** 2) + 1e-3 * roughness


@rf.jit(strict=True)
def fit(recorded: Array, rounds: int) -> tuple[Array, Array]:
    """Adam, from a uniform string. Gives the speeds, and the misfit in each round."""
    speed, misfits = np.full(POINTS, 0.6), np.empty(rounds)
    mean, square = np.zeros(POINTS), np.zeros(POINTS)
    for n in range(rounds):
        misfits[n], gradient = rf.value_and_grad(misfit)(speed, recorded)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        speed -= 0.002 * mean / (np.sqrt(square) + 1e-12)
    return speed, misfits


def plot(speed: Array, misfits: Array, path: Path) -> None:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    speeds, progress = figure.subplots(1, 2, width_ratios=(2, 1))
    speeds.plot(PLACES, TRUTH, color="black", label="true")
    speeds.plot(PLACES, speed, label="recovered")
    sensors = PLACES[10::SENSOR_SPACING]
    speeds.plot(sensors, np.full(len(sensors), 0.47), "^", color="gray", label="sensors")
    speeds.set(xlabel="position", ylabel="wave speed", title="A string of unknown density")
    speeds.legend()
    progress.semilogy(misfits)
    progress.set(xlabel="round", ylabel="misfit", title="Adam")
    figure.savefig(path, dpi=120)


def main(path: Path) -> float:
    speed, misfits = fit(listen(TRUTH), 600)
    error = float(np.sqrt(np.mean((speed - TRUTH) ** 2)))
    print(f"The misfit fell from {misfits[0]:.1e} to {misfits[-1]:.1e}.")
    print(f"The speeds are off by {error:.4f} RMS; a uniform guess is off by {np.std(TRUTH):.4f}.")
    plot(speed, misfits, path)
    print(f"The plot is in {path}.")
    return error


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "find_wave_speed.png"))
