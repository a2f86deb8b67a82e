"""The derivatives of the factorizations of `np.linalg`, with LAPACK's choices of phase."""

from __future__ import annotations

import math

from refluent.ops.graph import Node, Var
from refluent.ops.kinds import NO_DERIVATIVE
from refluent.transforms.autodiff.linear import LinearEmitter
from refluent.transforms.autodiff.matrices import Matrix, complex_product, smaller
from refluent.transforms.autodiff.rules import Tangents, rule
from refluent.transforms.emitter import Size
from refluent.transforms.terms import Term

# An element of a unit vector that is smaller than this says nothing reliable about its phase.
_LEAST_PIVOT = 1e-7


def _tangent(e: LinearEmitter, tangents: Tangents) -> Matrix:
    assert tangents[0]
    return Matrix(e, tangents[0])


def _hermitian(da: Matrix, is_lower: Var | None = None) -> Matrix:
    """The matrix that LAPACK sees, from one triangle and the real part of the diagonal."""
    e, is_read = da.e, da.places("gt")
    if is_lower:
        is_read = is_read.where(Term(e, is_lower).differs(0), da.places("lt"))
    number = Term(e, e.constant(0.5, da.real_element))
    half = da.scaled(number.where(da.places("eq"), number.number(is_read)))
    return half + half.adjoint


@rule(("rf.routine", "cholesky"))
def _cholesky(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    lower = Matrix(e, node.results[0])
    inverse = lower.inverse()
    inner = inverse @ _hermitian(_tangent(e, tangents)) @ inverse.adjoint
    number = Term(e, e.constant(0.5, lower.real_element))
    weights = number.where(inner.places("eq"), number.number(inner.places("gt")))
    return [(lower @ inner.scaled(weights)).sized_like(lower.var), None]


def _inverse_gaps(like: Matrix, values: Var) -> Term:
    """Infinite between equal values, whose vectors have no derivative."""
    return 1 / (like.by_column(values) - like.by_row(values)).where(like.places("ne"), math.inf)


def _turn_to_keep_real(vectors: Matrix, change: Matrix, row: Size) -> Var:
    """For each column, the change of phase that keeps its element in this row real."""
    e, axis = vectors.e, len(vectors.shape) - 2
    count = smaller(e, vectors.shape[-2], 1)
    pivots = Term(e, e.reduce("add", vectors.rows(row, count).real, [axis]))
    rates = -1 / pivots.where(pivots.apply("abs") > _LEAST_PIVOT, math.inf)
    return e.scaled(e.reduce("add", change.rows(row, count).imaginary, [axis]), rates.var)


def _turned(vectors: Matrix, angles: Var) -> Matrix:
    e = vectors.e
    turns = e.binary("complex", 0, vectors.by_column(angles).var)
    return vectors.new(complex_product(e, turns, vectors.var))


@rule(("rf.routine", "eigh"), ("rf.routine", "eigvalsh"))
def _eigenproblem(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    (a, is_lower), values = node.operands[:2], node.results[0]
    da = _hermitian(_tangent(e, tangents), is_lower)
    shape, has_vectors = e.shape(a), node.attributes["routine"] == "eigh"
    outputs = [(da.real_element, shape[:-1]), (da.element, shape), ("i32", shape[:-2])]
    v = da.new((node.results if has_vectors else e.routine("eigh", [a, is_lower], outputs))[1])
    inner = v.adjoint @ da @ v
    dvalues = e.retyped(inner.real_diagonal(), e.shape(values))
    if not has_vectors:
        return [dvalues, None]
    dv = v @ inner.scaled(_inverse_gaps(inner, values))
    if v.is_complex:
        last = e.binary("max", e.arithmetic("sub", shape[-1], 1), 0)
        row = e.select(e.compare("ne", is_lower, 0), 0, last)
        dv += _turned(v, _turn_to_keep_real(v, dv, row))
    return [dvalues, dv.sized_like(v.var), None]


def _completed(node: Node, whole: Matrix, determined: Matrix, change: Matrix) -> Matrix:
    """The tangent of an orthonormal basis, given that of its leading columns.

    Any rotation of the other columns would do as well, so their tangent is NaN.
    """
    e, k = whole.e, determined.shape[-1]
    if whole.shape[-1] == k:
        return change
    others = whole.columns(k, e.arithmetic("sub", whole.shape[-1], k))

    def undefined(part: Var) -> Var:
        result = e.scaled(part, math.nan)
        if NO_DERIVATIVE in node.attributes:
            e.nodes[-1].attributes[NO_DERIVATIVE] = node.attributes[NO_DERIVATIVE]
        return result

    drift = determined @ (change.adjoint @ others)
    return change.beside(whole.new(e.by_parts(undefined, drift.var)))


@rule(("rf.routine", "svdvals"))
def _singular_values(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    u, _, vh = Matrix(e, node.operands[0]).svd()
    inner = u.adjoint @ _tangent(e, tangents) @ vh.adjoint
    return [e.retyped(inner.real_diagonal(), e.shape(node.results[0])), None]


@rule(("rf.routine", "svd"))
def _svd(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    da, (left, s, right, _) = _tangent(e, tangents), node.results
    (m, n), k = e.shape(node.operands[0])[-2:], e.shape(s)[-1]
    whole_u, whole_v = da.new(left), da.new(right).adjoint
    u, v = whole_u.columns(0, k), whole_v.columns(0, k)
    image = da @ v
    inner = u.adjoint @ image
    sums = inner.by_row(s) + inner.by_column(s)
    sums = sums if da.is_complex else sums.where(inner.places("ne"), math.inf)
    shared = (inner + inner.adjoint).scaled(_inverse_gaps(inner, s) / 2)
    opposed = (inner - inner.adjoint).scaled(0.5 / sums)

    def with_outward(change: Matrix, outward: Matrix, size: Size) -> Matrix:
        """Adds what leaves the span of the vectors, if there is room to."""
        has_room = Term(e, e.compare("gt", size, k))
        return change + outward.scaled(1 / outward.by_column(s).where(has_room, math.inf))

    du, dv = u @ (shared + opposed), v @ (shared - opposed)
    if m != k:
        du = with_outward(du, image - u @ inner, m)
    if n != k:
        dv = with_outward(dv, da.adjoint @ u - v @ inner.adjoint, n)
    if da.is_complex:
        turns = _turn_to_keep_real(u, du, 0), _turn_to_keep_real(v, dv, 0)
        angles = e.select(e.compare("lt", m, n), *turns)
        du, dv = du + _turned(u, angles), dv + _turned(v, angles)
    return [
        _completed(node, whole_u, u, du).sized_like(left),
        e.retyped(inner.real_diagonal(), e.shape(s)),
        _completed(node, whole_v, v, dv).adjoint.sized_like(right),
        None,
    ]


@rule(("rf.routine", "qr"))
def _qr(e: LinearEmitter, node: Node, tangents: Tangents) -> Tangents:
    """The diagonal of R stays real."""
    da = _tangent(e, tangents)
    whole_q, whole_r = map(da.new, node.results)
    k = smaller(e, *e.shape(node.operands[0])[-2:])
    q, r = whole_q.columns(0, k), whole_r.rows(0, k)
    divided = da.columns(0, k) @ r.columns(0, k).inverse()
    inner = q.adjoint @ divided
    below = inner.only("gt")
    spin = below - below.adjoint
    if da.is_complex:
        spin += da.new(e.binary("complex", 0, inner.only("eq").imaginary))
    dq = divided + q @ (spin - inner)
    dr = (q.adjoint @ da - spin @ r).only("le")
    if (rows := whole_r.shape[-2]) != k:
        zeros = e.zeros_like(whole_r.rows(k, e.arithmetic("sub", rows, k)).var)
        dr = dr.transposed.beside(da.new(zeros).transposed).transposed
    return [_completed(node, whole_q, q, dq).sized_like(whole_q.var), dr.sized_like(whole_r.var)]
