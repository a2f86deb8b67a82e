"""Checks Refluent on this machine's GPU: the doctor, the device tests and the benchmark."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
STEPS = ("doctor", "tests", "conformance", "bench")


def _commands(device: str) -> dict[str, list[str]]:
    doctor = "import sys; from refluent_tools.driver import main; sys.exit(main(['doctor']))"
    return {
        "doctor": ["-c", doctor],
        "tests": ["-m", "pytest", "-q", "test/device", "--devices", device],
        "conformance": ["-m", "pytest", "-q", "test/conformance/test_values.py"],
        "bench": ["benchmarks/run.py", "--device", device],
    }


def _environment(step: str, device: str) -> dict[str, str]:
    variables = {k: v for k, v in os.environ.items() if k != "REFLUENT_DEVICE"}
    packages = HERE / "lib" / "python3.12" / "site-packages"
    for name, first in {"PYTHONPATH": packages, "LD_LIBRARY_PATH": HERE / "lib"}.items():
        variables[name] = os.pathsep.join(filter(None, [str(first), os.environ.get(name)]))
    if step in ("doctor", "conformance"):
        variables["REFLUENT_DEVICE"] = device
    return variables


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.epilog = "With --only, other arguments go to that step's pytest or benchmark."
    parser.add_argument("--device", choices=("cuda", "cuda-sim"), default="cuda")
    parser.add_argument("--only", choices=STEPS)
    options, extra = parser.parse_known_args()
    if extra and not options.only:
        parser.error(f"{extra[0]} needs --only")
    if sys.version_info[:2] != (3, 12):
        parser.error("this needs Python 3.12")
    failed = []
    for step in [options.only] if options.only else STEPS:
        print(f"== {step} on {options.device}", flush=True)
        command = [sys.executable, *_commands(options.device)[step], *extra]
        if subprocess.call(command, cwd=HERE, env=_environment(step, options.device)):
            failed.append(step)
        if failed == ["doctor"]:
            break
    print(f"FAILED: {', '.join(failed)}" if failed else f"all passed on {options.device}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
