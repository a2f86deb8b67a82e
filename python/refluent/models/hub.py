"""Finds a pretrained model's settings and weights."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from refluent.nn import checkpoints

type Source = str | os.PathLike[str]


def _file(source: Source, name: str) -> Path:
    if Path(source).is_dir():
        return Path(source, name)
    if not isinstance(source, str) or source.startswith((".", "/", "~")):
        raise FileNotFoundError(f"there is no folder {os.fspath(source)!r}")
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise ImportError(
            f"{source!r} is not a folder, and downloading it needs the huggingface_hub package"
        ) from None
    return Path(hf_hub_download(source, name))


def settings(source: Source) -> dict[str, Any]:
    path = _file(source, "config.json")
    try:
        found = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(found, dict):
        raise ValueError(f"{path} does not hold a model's settings")
    return found


def weights(source: Source) -> dict[str, Any]:
    return checkpoints.load(_file(source, "model.safetensors"))
