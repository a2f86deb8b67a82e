"""Saving a layer. The file has its structure and its weights, but not its code."""

from __future__ import annotations

import os
from typing import Any

from refluent.compat.paddle import _checkpoints
from refluent.compat.paddle.jit.api import to_static
from refluent.compat.paddle.nn.layers.base import Layer
from refluent.compat.paddle.static import InputSpec
from refluent.nn import CheckpointError

_SUFFIX = ".pdiparams"


def save(layer: Any, path: Any, input_spec: Any = None) -> None:
    if not isinstance(layer, Layer):
        raise NotImplementedError("`jit.save` of anything but a Layer is not supported by Refluent")
    specs = [InputSpec.from_tensor(x) if hasattr(x, "numpy") else x for x in input_spec or ()]
    described = [(x.shape, x.dtype) if isinstance(x, InputSpec) else None for x in specs]
    _checkpoints.save({"layer": layer, "inputs": described}, os.fspath(path) + _SUFFIX)


def load(path: Any) -> Any:
    """A new layer, compiled and in eval mode. Its classes must be defined in this process."""
    saved = _checkpoints.load(os.fspath(path) + _SUFFIX)
    if not isinstance(saved, dict) or not isinstance(saved.get("layer"), Layer):
        raise CheckpointError(f"{path}{_SUFFIX} was not written by `jit.save`")
    return to_static(saved["layer"].eval(), [x and InputSpec(*x) for x in saved["inputs"]])
