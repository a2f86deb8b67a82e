"""Real tuples, lists and dicts as trees, as `capture.trees` has them for captured code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from refluent.capture.objects import rebuild_tuple
from refluent.capture.trees import Structure


def children(value: Any) -> tuple[type, dict[Any, Any]] | None:
    """A container's class and its items by key or position; None for a leaf."""
    if value is None:
        return type(None), {}
    if isinstance(value, tuple) or type(value) is list:
        return type(value), dict(enumerate(value))
    return (dict, value) if type(value) is dict else None


def build(cls: type, items: dict[Any, Any]) -> Any:
    if issubclass(cls, tuple):
        return rebuild_tuple(cls, items.values())
    return items if cls is dict else list(items.values()) if cls is list else None


def flatten(value: Any) -> tuple[list[Any], Structure]:
    leaves = []

    def visit(value: Any) -> Structure:
        if (found := children(value)) is None:
            leaves.append(value)
            return Structure()
        cls, items = found
        return Structure(cls, tuple(items), tuple(map(visit, items.values())))

    return leaves, visit(value)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    if structure.cls is None:
        return next(remaining)
    parts = [unflatten(part, remaining) for part in structure.parts]
    return build(structure.cls, dict(zip(structure.keys, parts, strict=True)))
