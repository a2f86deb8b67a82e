"""The programs in `examples/` find what they look for."""

import runpy
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PNG = b"\x89PNG"


def test_the_oscillator_is_recovered(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "fit_oscillator.py"))
    found = example["main"](tmp_path / "plot.png")
    np.testing.assert_allclose(found, example["TRUTH"], rtol=0.05)
    assert (tmp_path / "plot.png").read_bytes().startswith(PNG)


def test_the_wave_speed_is_recovered(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "find_wave_speed.py"))
    assert example["main"](tmp_path / "plot.png") < np.std(example["TRUTH"]) / 4
    assert (tmp_path / "plot.png").read_bytes().startswith(PNG)


def test_the_network_reads_held_out_digits():
    assert runpy.run_path(str(EXAMPLES / "train_digits.py"))["main"]() >= 0.97
