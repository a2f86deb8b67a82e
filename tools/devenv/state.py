"""Keep `.dev/` consistent when runs overlap or are killed."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from devenv.process import say


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock against other runs. The kernel drops it when its holders die."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another ./dev to finish its work")
            fcntl.flock(file, fcntl.LOCK_EX)
        # An installer or a Ninja that outlives a killed ./dev must keep the next run out.
        os.set_inheritable(file.fileno(), True)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


def write_if_changed(path: Path, text: str, mode: int = 0o644) -> None:
    """Replace the file in one step, which also spares a package cache it is hard-linked to."""
    if path.exists() and path.read_text() == text:
        return
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text)
    draft.chmod(mode)
    draft.replace(path)


class Stamp:
    """What a folder was made from. Cleared before a change, so half-done work has none."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "dev-stamp.json"

    def read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except (FileNotFoundError, ValueError):
            return {}

    def write(self, inputs: dict[str, Any]) -> None:
        self._path.write_text(json.dumps(inputs, indent=2) + "\n")

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
