"""The example that `./dev demo` runs."""

import runpy
from pathlib import Path

DEMO = Path(__file__).resolve().parents[2] / "examples" / "demo.py"


def test_the_demo_agrees_with_numpy(capsys):
    assert runpy.run_path(str(DEMO))["main"]() == 0
    assert "The results agree" in capsys.readouterr().out
