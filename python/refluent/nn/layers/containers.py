"""Modules that hold other modules."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from refluent.nn.module import Module


class _Container(Module):
    def _entries(self) -> list[tuple[str, Any]]:
        return [(name, getattr(self, name)) for name, kind in self._members if kind == "module"]

    def __len__(self) -> int:
        return len(self._entries())


class ModuleList(_Container):
    """A list whose modules are members, under the names "0", "1" and so on."""

    def __init__(self, modules: Iterable[Any] | None = None) -> None:
        self.extend(() if modules is None else modules)

    def __iter__(self) -> Iterator[Any]:
        return iter([module for _, module in self._entries()])

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return self._entries()[index][1]
        modules = list(self)[index]
        return Sequential(*modules) if isinstance(self, Sequential) else ModuleList(modules)

    def __setitem__(self, index: int, module: Any) -> None:
        self.add_module(self._entries()[operator.index(index)][0], module)

    def append(self, module: Any) -> Self:
        self.add_module(str(len(self)), module)
        return self

    def extend(self, modules: Iterable[Any]) -> Self:
        for module in modules:
            self.append(module)
        return self


class Sequential(ModuleList):
    """Passes its input through each module in turn. One dict gives the modules names."""

    def __init__(self, *modules: Any) -> None:
        if len(modules) == 1 and isinstance(modules[0], dict):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def forward(self, input: Any) -> Any:
        for _, module in self._entries():
            input = module(input)
        return input


class ModuleDict(_Container):
    def __init__(self, modules: Mapping[str, Any] | None = None) -> None:
        for name, module in dict(modules or {}).items():
            self[name] = module

    def __getitem__(self, name: str) -> Any:
        return dict(self._entries())[name]

    def __setitem__(self, name: str, module: Any) -> None:
        if hasattr(type(self), name):
            raise ValueError(f"{name!r} is an attribute of ModuleDict, and cannot be a key")
        self.add_module(name, module)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: str) -> bool:
        return name in self.keys()

    def keys(self) -> list[str]:
        return [name for name, _ in self._entries()]

    def values(self) -> list[Any]:
        return [module for _, module in self._entries()]

    def items(self) -> list[tuple[str, Any]]:
        return self._entries()
