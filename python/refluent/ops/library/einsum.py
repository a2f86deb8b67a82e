"""`np.einsum`: its notation, its views and the layout of its result."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.ops import layout, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.library import lanes
from refluent.ops.library.contraction import Term, contract
from refluent.ops.library.conversion import asarray
from refluent.ops.library.products import delivered, loop_dtype
from refluent.ops.registry import implements
from refluent.ops.sizes import broadcast_shapes
from refluent.ops.values import Array, Size

# A letter, or the position from the right, as a negative number, of an axis under an ellipsis.
type Label = str | int

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


@implements(np.einsum)
def einsum(
    *arguments: Any,
    out: Any = None,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Any:
    subscripts, operands = _subscripts_and_operands(arguments)
    inputs, output = _parse(subscripts, [x.ndim for x in operands])
    terms = [_without_repeats(x, labels) for x, labels in zip(operands, inputs, strict=True)]
    if len(terms) == 1 and out is None and len(terms[0].labels) == len(output):
        x, labels = terms[0]
        return lanes.unwrapped(views.transpose(x, [labels.index(label) for label in output]))
    sizes: dict[Any, Size] = {}
    for x, labels in terms:
        for label, size in zip(labels, x.shape, strict=True):
            (sizes[label],) = broadcast_shapes((sizes.get(label, 1),), (size,))
    considered = [*operands, out] if isinstance(out, Array) and dtype is None else operands
    result = contract(terms, output, sizes, loop_dtype(considered, dtype, casting))
    optimize = builder().concrete(optimize, "`optimize`")
    if optimize is not False and len({x.dtype for x in considered}) > 1:
        raise Unsupported("an optimised `einsum` of mixed dtypes rounds in a way of its own")
    if out is not None:
        return delivered(result, out, casting, loose_axes=len(output))
    if optimize is not False:
        return _as_optimised(result, subscripts, operands, order=order, optimize=optimize)
    return memory.copy(result, _order(terms, output, order)) if output else result


def _subscripts_and_operands(arguments: Sequence[Any]) -> tuple[str, list[Array]]:
    if isinstance(arguments[0], str):
        return arguments[0], [asarray(x) for x in arguments[1:]]

    def spell(axes: Sequence[Any]) -> str:
        numbers = [builder().concrete(axis, "a subscript") for axis in axes]
        if not all(n is Ellipsis or 0 <= n < len(_LETTERS) for n in numbers):
            raise Throw(ValueError("subscript is not within the valid range [0, 52)"))
        return "".join("..." if n is Ellipsis else _LETTERS[n] for n in numbers)

    paired = len(arguments) // 2 * 2
    subscripts = "->".join([",".join(map(spell, arguments[1::2])), *map(spell, arguments[paired:])])
    return subscripts, [asarray(x) for x in arguments[:paired:2]]


def _parse(subscripts: str, ranks: Sequence[int]) -> tuple[list[list[Label]], list[Label]]:
    try:
        # NumPy judges the notation, on operands of one element each.
        np.einsum(subscripts, *(np.zeros((1,) * rank) for rank in ranks))
    except ValueError as error:
        raise Throw(error) from None
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    inputs = [
        _expanded(word, rank - len(word.replace("...", "")))
        for word, rank in zip(given.split(","), ranks, strict=True)
    ]
    hidden = max(sum(isinstance(label, int) for label in labels) for labels in inputs)
    if not arrow:
        wanted = "..." + "".join(letter for letter in _LETTERS if given.count(letter) == 1)
    return inputs, _expanded(wanted, hidden)


def _expanded(word: str, hidden: int) -> list[Label]:
    before, ellipsis, after = word.partition("...")
    return [*before, *range(-hidden if ellipsis else 0, 0), *after]


def _without_repeats(x: Array, labels: Sequence[Label]) -> Term:
    """Takes the diagonal of the axes that share a label."""
    for second, label in enumerate(labels):
        first = labels.index(label)
        if first < second:
            sizes = x.shape[first], x.shape[second]
            message = f"dimensions for collapsing index '{label}' don't match ({{}} != {{}})"
            size = lanes.agreed(*sizes, ValueError, message, *sizes)
            x = lanes.to_last(x, first, second)
            square = views.assume_shape(x, (*x.shape[:-2], size, size))
            others = [other for axis, other in enumerate(labels) if axis not in (first, second)]
            return _without_repeats(views.diagonal(square), [*others, label])
    return Term(x, labels)


def _order(terms: Sequence[Term], output: Sequence[Label], order: str) -> Sequence[int]:
    if order != "K":
        return {"C": range(len(output)), "F": range(len(output))[::-1]}[order]
    summed = {label for term in terms for label in term.labels if label not in output}
    loops = [*output, *sorted(summed, key=str)]
    orders = [[loops.index(labels[axis]) for axis in x.layout.order] for x, labels in terms]
    return [axis for axis in layout.common_order(len(loops), orders) if axis < len(output)]


def _as_optimised(result: Any, subscripts: str, operands: Sequence[Array], **options: Any) -> Any:
    """The result in the layout that NumPy's own plan leaves it in, which only a trial shows."""
    if not all(isinstance(size, int) for x in operands for size in x.shape):
        raise Unsupported("an optimised `einsum` needs fixed sizes", "Leave out `optimize`.")
    blanks = []
    for x in operands:
        order = layout.common_order(x.ndim, [x.layout.order])
        blank = np.zeros([int(x.shape[axis]) for axis in order], x.dtype)
        blanks.append(blank.transpose(np.argsort(order)) if order else blank)
    trial = np.einsum(subscripts, *blanks, **options)
    if not isinstance(trial, np.ndarray):
        return result
    return memory.copy(result, sorted(range(trial.ndim), key=lambda axis: -trial.strides[axis]))
