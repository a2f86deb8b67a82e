"""Where things are. Everything that `./dev` creates is under `STATE`."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STATE = ROOT / ".dev"
ENV = STATE / "env"
BIN = ENV / "bin"
PYTHON = BIN / "python"
BUILD = STATE / "build"
