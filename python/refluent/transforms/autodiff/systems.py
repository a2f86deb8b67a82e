"""The derivatives of linear systems, least squares and determinants."""

from __future__ import annotations

import math
from collections.abc import Sequence

from refluent.ops.graph import Node, Var
from refluent.transforms.autodiff.adjoints import Adjoints
from refluent.transforms.autodiff.linear import LinearEmitter
from refluent.transforms.autodiff.matrices import Matrix, complex_product
from refluent.transforms.autodiff.rules import Tangents, rule
from refluent.transforms.autodiff.transposes import transposes
from refluent.transforms.terms import Term

# A singular value this much smaller than the largest is rounding error.
_NEGLIGIBLE = 1e-13


def _change_of_residual(x: Matrix, tangents: Tangents) -> Matrix:
    """The tangent of `b - a @ x`, with `x` held."""
    e, (da, db) = x.e, tangents[:2]
    total = e.total(db, da and e.unary("neg", e.matmul(da, x.var)))
    assert total
    return x.new(total)


@rule(("rf.routine", "solve"))
def _solve(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    a, x = Matrix(e, node.operands[0]), Matrix(e, node.results[0])
    return [a.solve(_change_of_residual(x, tangents)).sized_like(x.var), None]


@transposes(("rf.routine", "solve"), ("rf.routine", "lstsq"))
def _transposed_system(e: LinearEmitter, adjoints: Adjoints, node: Node, cotangent: Var) -> None:
    a, right = Matrix(e, node.operands[0]).adjoint, Matrix(e, cotangent)
    is_square = node.attributes["routine"] == "solve"
    found = a.solve(right) if is_square else a.least_squares(right, node.operands[2])
    # A system whose solution was discarded passes nothing on, even if it has no solution.
    parts = [right.real, right.imaginary] if right.is_complex else [right.var]
    size = e.total(*(e.unary("abs", part) for part in parts))
    assert size
    is_unused = found.by_column(e.reduce("add", size, [len(size.type.shape) - 2])).equals(0)
    is_lost = is_unused & Term(e, found.real).differs(Term(e, found.real))
    kept = found.new(e.select(is_lost.var, 0, found.var))
    adjoints.add(node.operands[1], kept.sized_like(node.operands[1]))


@rule(("rf.routine", "lstsq"))
def _least_squares(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    """The rank is held constant."""
    a, b, x = (Matrix(e, var) for var in (*node.operands[:2], node.results[0]))
    cutoff, values, rank = node.operands[2], *node.results[1:3]
    if not tangents[0]:
        dx = a.least_squares(_change_of_residual(x, tangents), cutoff)
        return [dx.sized_like(x.var), None, None, None]
    da = a.new(tangents[0])
    u, _, vh = a.svd()
    dvalues = e.retyped((u.adjoint @ da @ vh.adjoint).real_diagonal(), e.shape(values))
    da += _pull_of_dropped_values(a, da, values, rank)
    free = da.adjoint @ a.adjoint.least_squares(x, cutoff)
    right = _change_of_residual(x, [da.var, tangents[1]]) - a @ free
    right += a.adjoint.least_squares(da.adjoint @ (b - a @ x), cutoff)
    return [(free + a.least_squares(right, cutoff)).sized_like(x.var), dvalues, None, None]


def _pull_of_dropped_values(a: Matrix, da: Matrix, values: Var, rank: Var) -> Matrix:
    """What to add to `da`, for the formula that takes the values below the cutoff to be zero."""
    e, (*batch, m, n), k = a.e, a.shape, a.e.shape(values)[-1]
    square, ranks = (*batch, k, k), e.cast(rank, "i64")
    layouts = [(a.element, (*batch, m, k)), (a.element, (*batch, k, n))]
    layouts += [(a.real_element, square)] * 2

    def factors() -> Sequence[Var]:
        u, s, vh = a.svd()
        like = a.new(e.full(0, a.real_element, square))
        row, column = like.by_row(e.retyped(s, square[:-1])), like.by_column(values)
        row_is_kept, column_is_kept = (
            like.by_matrix(ranks) > Term(e, e.positions(square, len(batch) + axis))
            for axis in (0, 1)
        )
        is_mixed = row_is_kept.differs(column_is_kept)
        low, high = column.where(row_is_kept, row), row.where(row_is_kept, column)
        weights = [(low / gap / 2).where(is_mixed, 0) for gap in (high - low, -high - low)]
        found = zip((u.var, vh.var, *(w.var for w in weights)), layouts, strict=True)
        return [e.retyped(factor, shape) for factor, (_, shape) in found]

    u, vh, hermitian, skew = e.branch(
        e.reduce("bit_or", e.compare("lt", ranks, k)),
        factors,
        lambda: [e.full(0, *layout) for layout in layouts],
    )
    inner = a.new(u).adjoint @ da @ a.new(vh).adjoint
    inner = (inner + inner.adjoint).scaled(hermitian) + (inner - inner.adjoint).scaled(skew)
    return a.new(u) @ inner @ a.new(vh)


def _inner_product(tangent: Var, weights: Matrix, like: Var) -> Var:
    """For each matrix, the sum of its elements' products."""
    e, rank = weights.e, len(weights.shape)
    return e.spread(
        e.reduce("add", complex_product(e, tangent, weights.var), [rank - 2, rank - 1]), like
    )


@rule(("rf.routine", "slogdet"))
def _log_determinant(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    a, sign = Matrix(e, node.operands[0]), node.results[0]
    assert tangents[0]
    trace = a.new(_inner_product(tangents[0], a.inverse().transposed, sign))
    if not a.is_complex:
        return [None, trace.var]
    return [complex_product(e, e.binary("complex", 0, trace.imaginary), sign), trace.real]


@rule(("rf.routine", "det"))
def _determinant(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    a, (result,) = Matrix(e, node.operands[0]), node.results
    assert tangents[0]
    held, rank = a.new(e.op("rf.detach", [a.var], a.var.type)), len(a.shape)
    inverse = held.inverse().transposed
    terms = a.new(complex_product(e, a.var, inverse.var))
    # Unlike the usual condition number, this does not change with the scales of rows and columns.
    condition = e.reduce("add", e.unary("abs", terms.real), [rank - 2, rank - 1])
    is_finite = e.compare("lt", e.unary("abs", inverse.real), math.inf)
    is_regular = Term(e, e.reduce("bit_and", e.compare("lt", condition, 1 / _NEGLIGIBLE)))
    (cofactors,) = e.branch(
        (is_regular & Term(e, e.reduce("bit_and", is_finite))).var,
        lambda: [_cofactors(a, result).var],
        lambda: [_cofactors_of_singular(a, held)],
    )
    return [_inner_product(tangents[0], a.new(cofactors), result)]


def _cofactors(a: Matrix, determinant: Var) -> Matrix:
    return a.new(complex_product(a.e, a.inverse().transposed.var, a.by_matrix(determinant).var))


def _cofactors_of_singular(a: Matrix, held: Matrix) -> Var:
    """Interpolates between the cofactors of regular matrices `a + t * filler`.

    They are polynomials in `t`, whose degree is the filler's rank. So the result is exact for every
    matrix near `a`, and its own derivatives are too.
    """
    e, shape = a.e, a.shape
    last = len(shape) - 2
    u, values, vh = held.svd()

    def of_each_matrix(kind: str, x: Term) -> Term:
        return x.new(e.broadcast(e.reduce(kind, x.var, [last]), e.shape(values), range(last)))

    s = Term(e, values)
    is_lost = s <= of_each_matrix("max", s) * _NEGLIGIBLE
    least = of_each_matrix("min", s.number(math.inf).where(is_lost, s))
    heights = least.where(least < math.inf, 1).where(is_lost, 0)
    filler = a.new((u.scaled(u.by_column(heights.var)) @ vh).sized_like(a.var))
    degree = e.reduce("max", e.reduce("add", e.cast(is_lost.var, "i64"), [last]))
    # Chebyshev's points. An even number of them leaves out 0.
    count = e.binary("add", e.binary("bit_or", degree, 1), 1)

    def add_point(number: Var, total: Var) -> list[Var]:
        trip, points = (s.number(s.new(var)) for var in (number, count))
        angle = (trip + 0.5) * math.pi / points
        turns = e.binary("add", number, e.binary("div", count, 2))
        sign = 2 * s.number(s.new(e.binary("bit_and", turns, 1))) - 1
        regular = a + filler.scaled(angle.apply("cos"))
        (determinant,) = e.routine("det", [regular.var], [(a.element, shape[:-2])])
        weighted = _cofactors(regular, determinant).scaled(sign * angle.apply("tan") / points)
        return [(a.new(total) + weighted).var]

    return e.loop(count, [e.zeros_like(a.var)], add_point)[0]
