"""Stacks of real or complex matrices with operators, for the derivatives of `np.linalg`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from refluent.ops.graph import Var
from refluent.transforms.autodiff.linear import LinearEmitter
from refluent.transforms.emitter import Operand, Shape, Size, part_of
from refluent.transforms.terms import Term


@dataclass(frozen=True, eq=False)
class Matrix:
    """Every method is linear over the reals, so a matrix may be a tangent."""

    e: LinearEmitter
    var: Var

    def new(self, var: Var) -> Matrix:
        return Matrix(self.e, var)

    @property
    def shape(self) -> Shape:
        return self.e.shape(self.var)

    @property
    def element(self) -> str:
        return self.var.type.element

    @property
    def is_complex(self) -> bool:
        return self.element[0] == "c"

    @property
    def real_element(self) -> str:
        return part_of(self.element) if self.is_complex else self.element

    @property
    def transposed(self) -> Matrix:
        return self.new(self.e.swap_last(self.var))

    @property
    def adjoint(self) -> Matrix:
        return self.new(self.e.conjugate(self.transposed.var))

    @property
    def real(self) -> Var:
        return self.e.unary("real", self.var) if self.is_complex else self.var

    @property
    def imaginary(self) -> Var:
        return self.e.unary("imag", self.var)

    def __add__(self, other: Matrix) -> Matrix:
        return self.new(self.e.binary("add", self.var, other.var))

    def __sub__(self, other: Matrix) -> Matrix:
        return self.new(self.e.binary("sub", self.var, other.var))

    def __matmul__(self, other: Matrix) -> Matrix:
        return self.new(self.e.matmul(self.var, other.var))

    def scaled(self, factors: Term | Operand) -> Matrix:
        """Each element times a real factor."""
        factor = factors.var if isinstance(factors, Term) else factors
        return self.new(self.e.by_parts(lambda part: self.e.scaled(part, factor), self.var))

    def rows(self, start: Size, count: Size) -> Matrix:
        return self._narrowed(-2, start, count)

    def columns(self, start: Size, count: Size) -> Matrix:
        return self._narrowed(-1, start, count)

    def _narrowed(self, axis: int, start: Size, count: Size) -> Matrix:
        shape = self.shape
        if start == 0 and count == shape[axis]:
            return self
        return self.new(self.e.narrow(self.var, len(shape) + axis, start, count))

    def beside(self, other: Matrix) -> Matrix:
        return self.new(self.e.concat([self.var, other.var], len(self.shape) - 1))

    def sized_like(self, model: Var) -> Var:
        return self.e.retyped(self.var, self.e.shape(model))

    def places(self, comparison: str) -> Term:
        """Whether each element's row compares so with its column."""
        shape = self.shape
        row, column = (self.e.positions(shape, len(shape) + axis) for axis in (-2, -1))
        return Term(self.e, self.e.compare(comparison, row, column))

    def only(self, comparison: str) -> Matrix:
        """Zero outside `places`."""
        return self.new(self.e.select(self.places(comparison).var, self.var, 0))

    def by_row(self, vector: Var) -> Term:
        """The shape of this matrix, holding the vector's entry for each element's row."""
        shape = self.shape
        return Term(self.e, self.e.broadcast(vector, shape, range(len(shape) - 1)))

    def by_column(self, vector: Var) -> Term:
        shape = self.shape
        axes = [*range(len(shape) - 2), len(shape) - 1]
        return Term(self.e, self.e.broadcast(vector, shape, axes))

    def by_matrix(self, numbers: Var) -> Term:
        shape = self.shape
        return Term(self.e, self.e.broadcast(numbers, shape, range(len(shape) - 2)))

    def real_diagonal(self) -> Var:
        return self.e.diagonal(self.real)

    def identity(self) -> Matrix:
        ones = self.e.cast(self.places("eq").var, self.real_element)
        return self.new(self.e.binary("complex", ones, 0) if self.is_complex else ones)

    def solve(self, right: Matrix) -> Matrix:
        """NaN for a singular matrix."""
        outputs = [(self.element, right.shape), ("i32", self.shape[:-2])]
        return self.new(self.e.routine("solve", [self.var, right.var], outputs)[0])

    def inverse(self) -> Matrix:
        return self.solve(self.identity())

    def least_squares(self, right: Matrix, cutoff: Var) -> Matrix:
        *batch, m, n = self.shape
        outputs: list[tuple[str, Sequence[Size]]] = [
            (self.element, (*batch, n, right.shape[-1])),
            (self.real_element, (*batch, smaller(self.e, m, n))),
            *[("i32", batch)] * 2,
        ]
        return self.new(self.e.routine("lstsq", [self.var, right.var, cutoff], outputs)[0])

    def svd(self) -> tuple[Matrix, Var, Matrix]:
        """The thin factors, as `np.linalg.svd` gives them."""
        *batch, m, n = self.shape
        k = smaller(self.e, m, n)
        outputs: list[tuple[str, Sequence[Size]]] = [
            (self.element, (*batch, m, k)),
            (self.real_element, (*batch, k)),
            (self.element, (*batch, k, n)),
            ("i32", batch),
        ]
        u, s, vh, _ = self.e.routine("svd", [self.var], outputs)
        return self.new(u), s, self.new(vh)


def smaller(e: LinearEmitter, a: Size, b: Size) -> Size:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else e.binary("min", a, b)


def complex_product(e: LinearEmitter, a: Var, b: Var) -> Var:
    """Of each pair of real or complex elements. Only `a` may be a tangent."""
    if a.type.element[0] != "c":
        return e.scaled(a, b)
    (p, q), (r, s) = ([e.unary(half, x) for half in ("real", "imag")] for x in (a, b))
    real = e.binary("sub", e.scaled(p, r), e.scaled(q, s))
    return e.binary("complex", real, e.binary("add", e.scaled(p, s), e.scaled(q, r)))
