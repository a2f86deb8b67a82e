"""The errors for names and arguments that a front end does not have."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NoReturn

PREFIX = "refluent.compat."


def public_name(module: str) -> str:
    return module.removeprefix(PREFIX)


def not_supported(name: str) -> str:
    return f"`{name}` is not supported by Refluent"


def missing_names(module: str) -> Callable[[str], NoReturn]:
    """For a module's `__getattr__ = missing_names(__name__)`."""
    # Only for a package does a failed `from module import name` ask the import hook.
    vars(sys.modules[module]).setdefault("__path__", [])

    def refuse(name: str) -> NoReturn:
        raise AttributeError(not_supported(f"{public_name(module)}.{name}"))

    return refuse


def require_default(owner: str, name: str, value: Any, *accepted: Any) -> None:
    """Refuses an argument that is not implemented, unless it has one of the accepted values."""
    for option in accepted:
        if value is None if option is None else value is not None and value == option:
            return
    raise NotImplementedError(f"`{owner}` with this `{name}` is not supported by Refluent")
