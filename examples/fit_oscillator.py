"""Fits a Van der Pol oscillator to noisy samples, through an adaptive solver.

`simulate` chooses its own steps and rejects some, so no one knows how many it will take. The fit is
Levenberg-Marquardt on its Jacobian.

Usage: `./dev exec python examples/fit_oscillator.py [PLOT.png]`
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import refluent as rf

type Vector = NDArray[np.float64]

TIMES = np.linspace(0.2, 8, 40)
# Damping, stiffness and the initial position.
TRUTH, GUESS = np.array([1.5, 1.0, 2.0]), np.array([0.8, 1.05, 1.3])


def rate(y: Vector, damping: float, stiffness: float) -> Vector:
    return np.array([y[1], damping * (1 - y[0] ** 2) * y[1] - stiffness * y[0]])


def simulate(parameters: Vector, times: Vector, tolerance: float = 1e-7) -> Vector:
    """The position at each time, by the Bogacki-Shampine method."""
    damping, stiffness, start = parameters
    y, t, step = np.array([start, 0.0]), 0.0, 0.01
    positions = np.empty(len(times))
    for i, stop in enumerate(times):
        while t < stop:
            h = min(step, stop - t)
            k1 = rate(y, damping, stiffness)
            k2 = rate(y + h / 2 * k1, damping, stiffness)
            k3 = rate(y + 3 * h / 4 * k2, damping, stiffness)
            trial = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
            k4 = rate(trial, damping, stiffness)
            # The steps are a means to the solution, and no part of its derivative.
            error = rf.stop_gradient(h * np.abs(-5 * k1 + 6 * k2 + 8 * k3 - 9 * k4).max() / 72)
            if error <= tolerance:
                y, t = trial, t + h
            step = h * min(4.0, 0.9 * (tolerance / (error + 1e-30)) ** (1 / 3))
        positions[i] = y[0]
    return positions


@rf.jit(strict=True)
def fit(parameters: Vector, samples: Vector) -> tuple[Vector, list[float]]:
    """Gives the best parameters, and the root-mean-square misfit after each improvement."""
    caution, residual = 100.0, simulate(parameters, TIMES) - samples
    misfits = [np.sqrt(np.mean(residual**2))]
    while caution < 1e6:
        # Steps are taken in the logarithms, since a negative damping makes the solution blow up.
        slopes = rf.jacobian(simulate)(parameters, TIMES) * parameters
        normal = slopes.T @ slopes + caution * np.eye(len(parameters))
        trial = parameters * np.exp(-np.linalg.solve(normal, slopes.T @ residual))
        tried = simulate(trial, TIMES) - samples
        if tried @ tried < (1 - 1e-9) * (residual @ residual):
            parameters, residual, caution = trial, tried, caution / 3
            misfits.append(np.sqrt(np.mean(residual**2)))
        else:
            caution *= 10
    return parameters, misfits


def plot(samples: Vector, found: Vector, misfits: list[float], path: Path) -> None:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    curves, progress = figure.subplots(1, 2, width_ratios=(2, 1))
    fine = np.linspace(0.01, TIMES[-1], 400)
    curves.plot(fine, simulate(GUESS, fine), "--", color="gray", label="first guess")
    curves.plot(fine, simulate(found, fine), label="fitted")
    curves.plot(TIMES, samples, ".", color="black", label="samples")
    curves.set(xlabel="time", ylabel="position", title="Van der Pol oscillator")
    curves.legend()
    progress.semilogy(misfits, "o-")
    progress.set(xlabel="improvement", ylabel="RMS misfit", title="Levenberg-Marquardt")
    figure.savefig(path, dpi=120)


def main(path: Path) -> Vector:
    samples = simulate(TRUTH, TIMES) + np.random.default_rng(0).normal(0, 0.05, len(TIMES))
    found: Vector
    found, misfits = fit(GUESS, samples)
    for name, true, fitted in zip(("damping", "stiffness", "start"), TRUTH, found, strict=True):
        print(f"{name:10} {fitted:.3f}  (truly {true})")
    plot(samples, found, misfits, path)
    print(f"The plot is in {path}.")
    return found


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "fit_oscillator.png"))
