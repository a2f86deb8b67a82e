"""Adds a matrix product to a cotangent. In a loop, many thin products become one thick one."""

from __future__ import annotations

import functools

from refluent.ops.graph import Node, Var
from refluent.transforms.autodiff.adjoints import Adjoints
from refluent.transforms.autodiff.linear import LinearEmitter
from refluent.transforms.emitter import Size

# The attribute of an `rf.matmul` whose terms are 0 where either factor is, as with `scale`.
SCALED = "rf.scaled"

# A product with this few terms spends its time on reading and writing the sum.
_THIN = 32
_GATHERED_TERMS = 256
SMALLEST_WORTH_GATHERING = 1024


def add_product(
    e: LinearEmitter, adjoints: Adjoints, var: Var, left: Var, right: Var, like: Node
) -> None:
    product = functools.partial(_scaled_product, e) if SCALED in like.attributes else e.matmul
    *batch, rows, terms = left.type.shape
    columns = right.type.shape[-1]
    if not (
        adjoints.is_from_outside_a_loop(var)
        and (not batch and rows and terms and columns)
        and terms <= _THIN
        and rows * columns >= max(SMALLEST_WORTH_GATHERING, 4 * terms * (rows + columns))
    ):
        adjoints.add(var, product(left, right))
        return

    capacity, total = _GATHERED_TERMS // terms * terms, adjoints.buffer(var)
    with adjoints.at_home(var):
        stages = [e.alloc(var.type.element, (capacity, size)) for size in (rows, columns)]
        counter = e.ref(e.constant(0))

    def flush(count: Size) -> tuple[()]:
        lefts, rights = (e.read(e.narrow(stage, 0, 0, count)) for stage in stages)
        e.add_into(product(e.swap_last(lefts), rights), total)
        return ()

    used = e.element(counter)
    for stage, factor in zip(stages, (e.swap_last(left), right), strict=True):
        e.write(factor, e.narrow(stage, 0, used, terms))
    used = e.binary("add", used, terms)
    is_full = e.compare("eq", used, capacity)
    e.branch(is_full, lambda: flush(capacity))
    e.store(e.select(is_full, 0, used), counter)
    adjoints.defer(var, lambda: flush(e.element(counter)))


def _scaled_product(e: LinearEmitter, a: Var, b: Var) -> Var:
    def careful() -> list[Var]:
        result = e.matmul(a, b)
        e.nodes[-1].attributes[SCALED] = True
        return [result]

    # The library looks for NaN in its own results, but a matrix times a vector is a kernel.
    is_vector = 1 in (a.type.shape[-2], b.type.shape[-1]) and a.type.element[0] == "f"
    if not is_vector or (a.type.shape[-1] or 0) < _THIN:
        return careful()[0]
    quick = e.matmul(a, b)
    return e.branch(e.reduce("bit_or", e.compare("ne", quick, quick)), careful, lambda: [quick])[0]
