"""Private virtual environments of PyPI packages, on the Python that launched `./dev`."""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from devenv.paths import STATE
from devenv.process import Command, DevError, host_variables, run_step
from devenv.state import Stamp, locked


def ensure(name: str, requirements: Sequence[str]) -> Path:
    """Make sure that `.dev/<name>` has `requirements`, and return its interpreter."""
    folder = STATE / name
    python = folder / "bin" / "python"
    stamp = Stamp(folder)
    wanted = {"prefix": str(folder), "requirements": list(requirements)}
    with locked(STATE / f"{name}.lock"):
        # The interpreter is a link, which dangles once that Python is uninstalled.
        if stamp.read() != wanted or not python.exists():
            stamp.clear()
            shutil.rmtree(folder, ignore_errors=True)
            install = [*_create(folder), *requirements]
            run_step(f"installing {', '.join(requirements)}", install, host_variables())
            stamp.write(wanted)
    return python


def _create(folder: Path) -> Command:
    """Create the empty environment, and return the command that installs into it."""
    what = f"creating .dev/{folder.name}"
    create: Command = [sys.executable, "-I", "-m", "venv", folder]
    if importlib.util.find_spec("ensurepip"):
        run_step(what, create, host_variables())
        return [folder / "bin" / "python", "-I", "-m", "pip", "install", "--no-user"]

    # Debian and Ubuntu package ensurepip separately, but the system's pip may be there.
    pip = [sys.executable, "-m", "pip"]
    probe = subprocess.run(pip, env=host_variables(), capture_output=True, check=False)
    if probe.returncode:
        raise DevError(f"{sys.executable} has no pip: install python3-venv or python3-pip")
    run_step(what, [*create, "--without-pip"], host_variables())
    return [*pip, "install", "--no-user", "--target", next(folder.glob("lib/*/site-packages"))]
