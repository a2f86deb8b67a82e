"""Sums of products of arrays with labelled axes, which all of NumPy's products come down to."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from refluent.ops import arrays, elementwise, integers, views
from refluent.ops.graph import DType
from refluent.ops.library import lanes
from refluent.ops.sizes import element_count, same_size
from refluent.ops.values import Array, Size, shape_of

# Up to this many elements, a matrix-vector product gains more from fusing with its neighbours than
# it would from BLAS.
_FUSED_MATRIX_ELEMENTS = 2**18
# Up to this many products, several operands are multiplied in one pass and not pair by pair.
_ONE_PASS_PRODUCTS = 512
_FLOAT32 = np.dtype(np.float32)

type Sizes = Mapping[Any, Size]


class Term(NamedTuple):
    """An array or a scalar, with a distinct label for each axis."""

    value: Any
    labels: Sequence[Hashable]


def contract(terms: Sequence[Term], output: Sequence[Hashable], sizes: Sizes, dtype: DType) -> Any:
    """Multiplies the terms and sums over the labels that `output` lacks.

    Each axis is known to broadcast to its label's size. The result is a new C-ordered array, or a
    scalar if `output` is empty.
    """
    working = _FLOAT32 if dtype == np.float16 else dtype
    pending = [_prepared(term, sizes, dtype, working) for term in terms]
    while len(pending) > 2 and _volume(_labels(pending), sizes) > _ONE_PASS_PRODUCTS:
        i, j = min(
            itertools.combinations(range(len(pending)), 2),
            key=lambda pair: _cost(pending[pair[0]], pending[pair[1]], sizes),
        )
        b, a = pending.pop(j), pending.pop(i)
        needed = {*output, *_labels(pending)}
        pending.insert(i, _step([a, b], [x for x in _labels([a, b]) if x in needed], sizes))
    result = _spread(_step(pending, output, sizes), output, sizes)
    if dtype.kind in "fc" and all(label in output for label in _labels(terms)):
        # NumPy's sums start from zero, so even a sum of one product is never -0.0.
        result = np.add(result, working.type(0))
    return lanes.row_major(elementwise.cast(result, dtype))


def _prepared(term: Term, sizes: Sizes, dtype: DType, working: DType) -> Term:
    """The term in the working dtype, without the axes along which it is only repeated."""
    x, labels = term
    repeated = [
        axis
        for axis, label in enumerate(labels)
        if same_size(x.shape[axis], 1) and not same_size(sizes[label], 1)
    ]
    if repeated:
        x = views.window(x, [0] * x.ndim, x.shape, [1] * x.ndim, repeated)
    x = elementwise.cast(elementwise.cast(lanes.unwrapped(x), dtype), working)
    return Term(x, [label for axis, label in enumerate(labels) if axis not in repeated])


def _labels(terms: Iterable[Term]) -> list[Hashable]:
    return list(dict.fromkeys(label for term in terms for label in term.labels))


def _volume(labels: Iterable[Hashable], sizes: Sizes) -> int:
    return math.prod(integers.bounds_of(sizes[label])[1] for label in labels)


def _cost(a: Term, b: Term, sizes: Sizes) -> tuple[bool, int]:
    """Outer products come last, because they only make the other steps larger."""
    is_outer = bool(a.labels and b.labels) and set(a.labels).isdisjoint(b.labels)
    return is_outer, _volume(_labels([a, b]), sizes)


def _spread(term: Term, labels: Sequence[Hashable], sizes: Sizes) -> Any:
    """The term's value with exactly these axes, which include its own."""
    if not labels:
        return lanes.unwrapped(term.value)
    shape = tuple(sizes[label] for label in labels)
    places = [labels.index(label) for label in term.labels]
    if not places:
        return views.broadcast(term.value, shape)
    ordered = views.transpose(term.value, sorted(range(len(places)), key=places.__getitem__))
    return views.broadcast(ordered, shape, sorted(places))


def _step(terms: Sequence[Term], kept: Sequence[Hashable], sizes: Sizes) -> Term:
    if len(terms) == 2:
        a, b = terms
        inner = [x for x in a.labels if x in b.labels and x not in kept]
        rows = [x for x in kept if x in a.labels and x not in b.labels]
        columns = [x for x in kept if x in b.labels and x not in a.labels]
        m, k, n = (_volume(group, sizes) for group in (rows, inner, columns))
        if k > 1 and (min(m, n) > 1 or (m * n > 1 and m * k * n > _FUSED_MATRIX_ELEMENTS)):
            batch = [x for x in kept if x in a.labels and x in b.labels]
            left, right = (
                _stack(a, batch, rows, inner, sizes),
                _stack(b, batch, inner, columns, sizes),
            )
            labels = [*batch, *rows, *columns]
            shape = tuple(sizes[label] for label in labels)
            return Term(lanes.regroup(_matmul(left, right), shape), labels)
    return _multiply_and_sum(terms, kept, sizes)


def _multiply_and_sum(terms: Sequence[Term], kept: Sequence[Hashable], sizes: Sizes) -> Term:
    # The loops follow the largest operand, so that it is not transposed.
    labels = _labels(sorted(terms, key=lambda term: -len(term.labels)))
    factors = [_spread(term, labels, sizes) if term.labels else term.value for term in terms]
    product = functools.reduce(np.multiply, factors)
    summed = [axis for axis, label in enumerate(labels) if label not in kept]
    result = lanes.total(product, summed) if summed else product
    return Term(result, [label for label in labels if label in kept])


def _stack(
    term: Term,
    batch: Sequence[Hashable],
    rows: Sequence[Hashable],
    columns: Sequence[Hashable],
    sizes: Sizes,
) -> Array:
    """The term as matrices, summed over the labels that are in none of the groups."""
    labels = [*batch, *rows, *columns]
    if len(labels) < len(term.labels):
        term = _multiply_and_sum([term], labels, sizes)
    x = _spread(term, labels, sizes)
    merged = (element_count([sizes[label] for label in group]) for group in (rows, columns))
    return lanes.regroup(x, (*shape_of(x)[: len(batch)], *merged))


def _matmul(a: Array, b: Array) -> Any:
    if a.dtype.kind != "b":
        return arrays.matmul(a, b)
    # A sum of ones never rounds to zero.
    counts = arrays.matmul(elementwise.cast(a, _FLOAT32), elementwise.cast(b, _FLOAT32))
    return elementwise.cast(counts, a.dtype)
