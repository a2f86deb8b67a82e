"""Real tuples, lists and dicts as trees, as `capture.trees` has them for captured code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from refluent.capture.objects import rebuild_tuple
from refluent.capture.trees import Structure, take_apart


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
    return take_apart(value, children)


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return structure.filled(iter(leaves), build)
