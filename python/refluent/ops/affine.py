"""Recognises equal sums of run-time ints, so that `x[i : i + 3]` is seen to have three elements.

The sums are taken modulo 2**64, as the ops compute them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from refluent.ops.builder import builder
from refluent.ops.graph import Var
from refluent.ops.values import Scalar


class Sum(NamedTuple):
    terms: frozenset[tuple[Var, int]]
    constant: int


def _sum_of(value: Any) -> Sum:
    if not isinstance(value, Scalar):
        return Sum(frozenset(), int(value))
    known: Sum | None = builder().block.recall((Sum, value.var))
    return known or Sum(frozenset({(value.var, 1)}), 0)


def _combine(*scaled: tuple[int, Sum]) -> Sum:
    factors: dict[Var, int] = {}
    for scale, part in scaled:
        for var, factor in part.terms:
            factors[var] = factors.get(var, 0) + scale * factor
    constant = sum(scale * part.constant for scale, part in scaled)
    terms = frozenset(term for term in factors.items() if term[1])
    return Sum(terms, (constant + 2**63) % 2**64 - 2**63)


def simplify(kind: str, a: Any, b: Any, emit: Callable[[], Var]) -> int | Var:
    """The result of a binary op: a constant, an equal value made earlier, or else `emit()`."""
    left, right = _sum_of(a), _sum_of(b)
    if kind in ("add", "sub"):
        total = _combine((1, left), (1 if kind == "add" else -1, right))
    elif kind == "mul" and not (left.terms and right.terms):
        total = _combine((right.constant, left) if left.terms else (left.constant, right))
    else:
        return emit()
    if not total.terms:
        return total.constant
    (first, factor), *others = total.terms
    if factor == 1 and not others and not total.constant:
        return first
    var: Var | None = builder().block.recall(total)
    if var is None:
        var = emit()
        builder().block.facts.update({total: var, (Sum, var): total})
    return var
