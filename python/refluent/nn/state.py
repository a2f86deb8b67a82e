"""Replacing the values of a model's or an optimizer's arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from refluent.devices.arrays import moved, on_host
from refluent.tensor.base import TensorBase, is_tracked, make_leaf
from refluent.tensor.contexts import no_grad
from refluent.tensor.memory import Memory, NDArray
from refluent.tensor.operations import value_of
from refluent.tensor.tape import History
from refluent.tensor.tensor import Tensor

_MOST_SHOWN = 8


def array_of(value: Any) -> NDArray:
    """For reading only, since the tape is not told that the memory is shared."""
    return np.asarray(on_host(value_of(value)))


def _data_of(target: Any) -> Any:
    return target._data if isinstance(target, TensorBase) else np.asarray(target)


def _listed(label: str, items: list[str]) -> list[str]:
    more = f", and {len(items) - _MOST_SHOWN} more" * (len(items) > _MOST_SHOWN)
    return [f"{label}: {', '.join(map(str, items[:_MOST_SHOWN]))}{more}"] if items else []


def _misfit(source: NDArray, target: NDArray) -> str | None:
    if source.shape != target.shape:
        return f"has the shape {source.shape} instead of {target.shape}"
    if not np.can_cast(source.dtype, target.dtype, "same_kind"):
        return f"holds {source.dtype} instead of {target.dtype}"
    return None if target.flags.writeable else "is read-only"


def assign(
    targets: Mapping[str, Any], given: Mapping[str, Any], owner: str, *, strict: bool = True
) -> tuple[list[str], list[str]]:
    """Copies values in place once all are known to fit. Gives the missing and extra names."""
    if not isinstance(given, Mapping):
        raise TypeError(f"a state is a dict of arrays, not {type(given).__name__}")
    missing = [name for name in targets if name not in given]
    unexpected = [name for name in given if name not in targets]
    sources = {name: array_of(given[name]) for name in targets if name in given}
    found = {name: _misfit(source, _data_of(targets[name])) for name, source in sources.items()}
    problems = _listed("wrong", [f"{name} {why}" for name, why in found.items() if why])
    if strict:
        problems += _listed("missing", missing) + _listed("unexpected", unexpected)
    if problems:
        raise ValueError(f"this state does not fit the {owner}; " + "; ".join(problems))
    # The values may be views of the targets, under other names.
    copies = {
        name: source.astype(_data_of(targets[name]).dtype) for name, source in sources.items()
    }
    with no_grad():
        for name, copy in copies.items():
            if isinstance(targets[name], Tensor):
                Tensor.__setitem__(targets[name], ..., copy)
            else:
                targets[name][...] = copy
    return missing, unexpected


def convert(tensor: TensorBase, dtype: np.dtype[Any]) -> None:
    """Gives a floating-point leaf new memory of another dtype, and no gradient yet."""
    if tensor._data.dtype.kind == "f" and tensor._data.dtype != dtype:
        _replace(tensor, tensor._data.astype(dtype))


def move(tensor: TensorBase, device: str) -> None:
    """Likewise for another device."""
    if tensor._data.device != device:
        _replace(tensor, moved(tensor._data, device))


def _replace(tensor: TensorBase, data: NDArray) -> None:
    was_tracked = is_tracked(tensor)
    tensor._data, tensor._history, tensor._grad = data, History(data, Memory()), None
    if was_tracked:
        make_leaf(tensor)
