"""Start other programs, inside the environment or outside it."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from devenv.paths import BIN, ENV, ROOT, STATE

Command = Sequence[str | Path]

# Each would make a Python load another installation's modules.
_FOREIGN_PYTHON = ("PYTHONHOME", "PYTHONPATH", "PYTHONPLATLIBDIR", "PYTHONSAFEPATH", "VIRTUAL_ENV")


class DevError(Exception):
    """A failure that is reported in one line, with the exit status to end on."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def host_variables() -> dict[str, str]:
    """The caller's environment variables, less those that redirect Python."""
    return {name: value for name, value in os.environ.items() if name not in _FOREIGN_PYTHON}


def activated_variables() -> dict[str, str]:
    """The environment variables of a command that runs in `.dev/env`."""
    search_path = [str(BIN), str(ENV / "libexec" / "llvm"), *os.get_exec_path()]
    return {
        "CCACHE_DIR": str(STATE / "ccache"),
        # Without these, ccache skips every file that uses a precompiled header.
        "CCACHE_SLOPPINESS": "pch_defines,time_macros",
        **host_variables(),
        "PATH": os.pathsep.join(search_path),
        "CONDA_PREFIX": str(ENV),
        "PYTHONNOUSERSITE": "1",
    }


def cores() -> int:
    return len(os.sched_getaffinity(0))


def run_step(what: str, command: Command, variables: dict[str, str]) -> None:
    """Run a set-up step. Standard input and output are left to the user's own command."""
    say(what)
    status = subprocess.call(
        command,
        env=variables,
        cwd=ROOT,
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        close_fds=False,  # Hands down the lock.
    )
    if status:
        raise DevError(f"{what} failed", status if status > 0 else 128 - status)


def run_all(commands: dict[str, Command]) -> int:
    """Run every named command in the environment, so that one failure does not hide another."""
    failed = []
    for name, command in commands.items():
        say(name)
        if subprocess.call(command, env=activated_variables(), cwd=ROOT):
            failed.append(name)
    if failed:
        say(f"failed: {', '.join(failed)}")
    return 1 if failed else 0


def become(command: Command) -> NoReturn:
    """Turn into `command`, in the environment: its signals and exit status are then the user's."""
    # Python ignores these, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], tuple(command), activated_variables())
    except FileNotFoundError:
        raise DevError(f"{command[0]}: command not found", 127) from None
    except OSError as error:
        raise DevError(f"{command[0]}: {error.strerror}", 126) from None
