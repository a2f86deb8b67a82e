"""Values with operators, so that a derivative can be written as a formula."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from refluent.ops.graph import Var
from refluent.transforms.emitter import Emitter, Operand


def _operand(value: Term | float) -> Operand:
    return value.var if isinstance(value, Term) else value


def _binary(kind: str, *, reflected: bool = False) -> Callable[[Term, Term | float], Term]:
    def apply(self: Term, other: Term | float) -> Term:
        a, b = self.var, _operand(other)
        return self.new(self.emitter.binary(kind, *((b, a) if reflected else (a, b))))

    return apply


def _comparison(kind: str) -> Callable[[Term, Term | float], Term]:
    return lambda self, other: self.new(self.emitter.compare(kind, self.var, _operand(other)))


@dataclass(frozen=True, eq=False)
class Term:
    emitter: Emitter
    var: Var

    def new(self, var: Var) -> Term:
        return Term(self.emitter, var)

    @property
    def constant(self) -> float | None:
        """Its value, if it is a scalar constant."""
        value = self.emitter.program.values.get(self.var)
        return None if value is None else float(value)

    def apply(self, kind: str, other: Term | float | None = None) -> Term:
        """A kind of `rf.unary`, or with another operand a kind of `rf.binary`."""
        if other is None:
            return self.new(self.emitter.unary(kind, self.var))
        return _binary(kind)(self, other)

    def where(self, condition: Term, otherwise: Term | float) -> Term:
        return self.new(self.emitter.select(condition.var, self.var, _operand(otherwise)))

    def number(self, value: Term | float) -> Term:
        """A constant, or a condition as 0 or 1, in this term's element type."""
        element = self.var.type.element
        return self.new(self.emitter.cast(self.emitter.var(_operand(value), element), element))

    def __neg__(self) -> Term:
        return self.apply("neg")

    def __matmul__(self, other: Term) -> Term:
        return self.new(self.emitter.matmul(self.var, other.var))

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", reflected=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", reflected=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", reflected=True)
    __and__, __or__ = _binary("bit_and"), _binary("bit_or")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("lt", "le", "gt", "ge"))
    equals, differs = _comparison("eq"), _comparison("ne")
