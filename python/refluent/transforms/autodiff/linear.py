"""An emitter that keeps track of which ops are linear in the tangents."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from refluent.ops.graph import Location, Node, Type, Var
from refluent.transforms.emitter import Emitter, Operand
from refluent.transforms.program import Program

# A zeroed buffer that only the backward pass will need. Its attribute `make` allocates it.
SHADOW = "shadow"
# A linear map whose transpose is the region of the `rf.custom_vjp` in its attribute `rule`.
CUSTOM = "custom"
# The attribute of an `rf.write` or `rf.store` that adds to what is there.
ADDS = "adds"


class LinearEmitter(Emitter):
    def __init__(self, program: Program, location: Location) -> None:
        super().__init__(program, location)
        self.linear: set[Var] = set()
        self.linear_nodes: set[Node] = set()

    def add(
        self, name: str, operands: Sequence[Var], results: Sequence[Type] = (), **attributes: Any
    ) -> Node:
        node = super().add(name, operands, results, **attributes)
        if not self.linear.isdisjoint(operands) and not name.startswith("scf."):
            self.mark_linear(node)
        return node

    def _elementwise(self, name: str, operands: Sequence[Var], element: str, **more: Any) -> Var:
        result = super()._elementwise(name, operands, element, **more)
        if result in self.linear and None in result.type.shape and result not in self.shapes:
            self.shapes[result] = self.shape(next(var for var in operands if var.type.shape))
        return result

    def mark_linear(self, node: Node) -> None:
        self.linear_nodes.add(node)
        self.linear.update(node.results)

    def scaled(self, tangent: Var, factor: Operand) -> Var:
        """A product that is 0 where either is, so that NaN cannot leak from a discarded value."""
        known = self.program.values.get(factor) if isinstance(factor, Var) else factor
        if known in (1, -1):
            return tangent if known == 1 else self.unary("neg", tangent)
        return self.binary("mul" if tangent.type.element[0] == "i" else "scale", tangent, factor)

    def total(self, *terms: Var | None) -> Var | None:
        """None stands for zero."""
        result = None
        for term in filter(None, terms):
            result = self.binary("add", result, term) if result else term
        return result

    def add_into(self, value: Var, ref: Var) -> None:
        """`value` is a tensor of the ref's shape, or a scalar."""
        if ref.type.shape:
            self.write(self.binary("add", self.read(ref), value), ref)
        else:
            self.add_at(self.reduce("add", value), ref, ())

    def add_at(self, value: Var, ref: Var, indices: Sequence[Var]) -> None:
        self.store(self.binary("add", self.element(ref, indices), value), ref, indices)

    def read(self, ref: Var) -> Var:
        result = super().read(ref)
        # Any copy that this takes is part of the derivative that the program asked for.
        self.nodes[-1].attributes["rf.requested"] = True
        return result
