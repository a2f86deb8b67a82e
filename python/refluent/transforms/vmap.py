"""`--rf-vmap`"""

from __future__ import annotations

from refluent.transforms.program import Program


def expand(program: Program) -> bool:
    """Expands each batch that holds no pending transform. Says whether it changed anything."""
    return any([node.attributes.pop("rf.vmap", False) for node in program.walk()])
