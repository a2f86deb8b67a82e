"""Makes the writes of compiled code to the real objects that they were meant for."""

from __future__ import annotations

from typing import Any

from refluent.capture.objects import UNBOUND, UNREAD


def replay_list(target: list[Any], items: Any) -> None:
    if items and items[0] is UNREAD:
        target.extend(items[1:])
    else:
        target[:] = items


def replay_dict(target: dict[Any, Any], entries: dict[Any, Any]) -> None:
    if list(target) != list(entries)[: len(target)]:
        target.clear()
    target.update(entries)


def replay_entry(key: str, target: dict[str, Any], value: Any) -> None:
    if value is UNBOUND:
        target.pop(key, None)
    else:
        target[key] = value


def replay_attribute(name: str, target: Any, value: Any) -> None:
    # An empty slot or cell cannot be deleted, so it is given a value first.
    object.__setattr__(target, name, value)
    if value is UNBOUND:
        object.__delattr__(target, name)
