"""Functions that mean the same eager and captured, but need capture's help to be so cheaply."""

from __future__ import annotations

from typing import Any

from refluent.capture import containers, operators
from refluent.capture.context import capture
from refluent.capture.objects import new_list
from refluent.capture.registration import builtin
from refluent.capture.tensors import owner_of
from refluent.ops.builder import Unsupported
from refluent.ops.values import is_tensor


def is_zero(setting: float) -> bool:
    """For a setting that turns work off. Compiled code has no branch on it until it changes."""
    return setting == 0


@builtin(is_zero)
def _is_zero(setting: Any) -> Any:
    value = capture().settled(setting)
    truth = operators.truth(value)
    return (
        not truth
        if isinstance(truth, bool)
        else capture().branch(truth, lambda: False, lambda: True)
    )


def distinct(pairs: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """The first name of each object, with the object."""
    found: dict[int, tuple[str, Any]] = {}
    for name, member in pairs:
        found.setdefault(id(member), (name, member))
    return list(found.values())


@builtin(distinct)
def _distinct(pairs: Any) -> Any:
    capture().outside.compares_identity = True
    found: dict[int, tuple[str, Any]] = {}
    for name, member in containers.static_items(pairs):
        identity = owner_of(member) if is_tensor(member) else member
        if identity is None:
            raise Unsupported("a module that holds a tensor made by compiled code is not listed")
        found.setdefault(id(identity), (name, member))
    return new_list(found.values())
