"""`save` and `load`: safetensors files, with one more entry that says how their arrays nest.

Loading imports nothing and calls no constructor. It only looks among the classes that exist.
"""

from __future__ import annotations

import json
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from refluent.compat.paddle._initializers import Initializer
from refluent.compat.paddle.framework import ParamAttr, Parameter
from refluent.compat.paddle.nn import functional
from refluent.compat.paddle.nn.layers.base import Layer
from refluent.compat.paddle.regularizer import L2Decay
from refluent.compat.paddle.tensor import FUNCTIONS
from refluent.compat.paddle.tensor._core import Tensor
from refluent.nn import checkpoints

_OUTLINE = "__outline__"
_SEQUENCES = {"list": list, "tuple": tuple}
_MAPPINGS = {"dict": dict, "OrderedDict": OrderedDict}
_CLASSES = (Layer, ParamAttr, Initializer, L2Decay)
_FUNCTIONS = FUNCTIONS | {f"F.{name}": f for name, f in functional.FUNCTIONS.items()}


def _name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _family(cls: type) -> Iterator[type]:
    yield cls
    for child in cls.__subclasses__():
        yield from _family(child)


class _Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        # Shared tensors and layers stay shared.
        self._numbers: dict[int, int] = {}

    def outline(self, value: Any, path: str) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, list | tuple):
            items = [self.outline(item, f"{path}/{i}") for i, item in enumerate(value)]
            return ["list" if isinstance(value, list) else "tuple", items]
        if isinstance(value, dict):
            kind = "OrderedDict" if isinstance(value, OrderedDict) else "dict"
            pairs = [(k, self.outline(v, f"{path}/{k}")) for k, v in value.items()]
            return [kind, [[self.outline(key, path), item] for key, item in pairs]]
        if isinstance(value, np.dtype):
            return ["dtype", value.name]
        # An optimizer's state is arrays on the host, and plain tensors on a GPU.
        if isinstance(value, np.ndarray | np.generic | Tensor._Plain):
            return [
                "scalar" if isinstance(value, np.generic) else "array",
                self._store(value, path),
            ]
        if name := next((name for name, f in _FUNCTIONS.items() if f is value), None):
            return ["function", name]
        if not isinstance(value, (Tensor, *_CLASSES)):
            raise TypeError(f"`{path[1:]}` is a {type(value).__name__}, which cannot be saved")
        if id(value) in self._numbers:
            return ["same", self._numbers[id(value)]]
        self._numbers[id(value)] = len(self._numbers)
        if isinstance(value, Tensor):
            data = [self._store(value, path), isinstance(value, Parameter), value.stop_gradient]
            return ["tensor", data, self.outline(vars(value), path)]
        # `to_static` puts the class's own method there, compiled.
        own = {k: v for k, v in vars(value).items() if not _is_own_forward(value, k, v)}
        return ["object", _name_of(type(value)), self.outline(own, path)]

    def _store(self, value: Any, path: str) -> str:
        name = path[1:]
        while name in self.arrays or name in ("", _OUTLINE, "__metadata__"):
            name += "_"
        self.arrays[name] = value
        return name


def _is_own_forward(owner: Any, name: str, value: Any) -> bool:
    usual = getattr(type(owner), "forward", None)
    original = getattr(value, "dygraph_function", None)
    return name == "forward" and original is getattr(usual, "dygraph_function", usual)


class _Reader:
    def __init__(self, arrays: dict[str, Any], *, gives_arrays: bool) -> None:
        self._arrays, self._gives_arrays = arrays, gives_arrays
        self._made: list[Any] = []

    def value(self, outline: Any) -> Any:
        if not isinstance(outline, list):
            return outline
        kind, detail, *attributes = outline
        if kind in _SEQUENCES:
            return _SEQUENCES[kind]([self.value(item) for item in detail])
        if kind in _MAPPINGS:
            return _MAPPINGS[kind]([(self.value(k), self.value(v)) for k, v in detail])
        if kind in ("array", "scalar"):
            return self._arrays[detail][... if kind == "array" else ()]
        if kind in ("dtype", "function"):
            return np.dtype(detail) if kind == "dtype" else _FUNCTIONS[detail]
        if kind == "same":
            return self._made[detail]
        made = self._tensor(*detail) if kind == "tensor" else object.__new__(_find_class(detail))
        self._made.append(made)
        own = self.value(attributes[0])
        if not isinstance(made, np.ndarray):
            vars(made).update(own)
        return made

    def _tensor(self, name: str, is_parameter: bool, stops: bool) -> Any:
        array = self._arrays[name]
        if self._gives_arrays:
            return array
        return Parameter(array, ParamAttr(trainable=not stops)) if is_parameter else Tensor(array)


def _find_class(name: str) -> Any:
    """The newest of that name, from the same module if there is one."""
    known = [cls for base in _CLASSES for cls in _family(base)]
    alike = [cls for cls in known if cls.__qualname__ == name.partition(":")[2]]
    if not alike:
        raise checkpoints.CheckpointError(
            f"the file holds no code, so the class `{name}` must be defined before it is loaded"
        )
    return ([cls for cls in alike if _name_of(cls) == name] or alike)[-1]


def save(obj: Any, path: Any) -> None:
    """Tensors, arrays, numbers, strings and layers, in any nest of dicts, lists and tuples."""
    writer = _Writer()
    outline = json.dumps(writer.outline(obj, "")).encode()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    checkpoints.save({**writer.arrays, _OUTLINE: np.frombuffer(outline, np.uint8)}, path)


def load(path: Any, *, return_numpy: bool = False) -> Any:
    """Any other safetensors file gives a dict of tensors."""
    arrays = checkpoints.load(path)
    if _OUTLINE not in arrays:
        return arrays if return_numpy else {name: Tensor(array) for name, array in arrays.items()}
    try:
        outline = json.loads(arrays[_OUTLINE].tobytes())
        return _Reader(arrays, gives_arrays=return_numpy).value(outline)
    except checkpoints.CheckpointError:
        raise
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise checkpoints.CheckpointError(f"{path} is damaged ({error!r})") from None
