"""What the operator classes derive from."""

from __future__ import annotations

from typing import Any

from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)


class Primitive:
    @property
    def name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        return f"Prim[{self.name}]"


def calling(name: str, function: Any) -> Any:
    """The class of an operator that has no settings."""
    members = {"__call__": staticmethod(function), "__module__": f"{__package__}.operations"}
    return type(name, (Primitive,), members)
