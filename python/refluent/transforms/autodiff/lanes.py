"""Keeps the lanes of a batch independent in the backward pass too."""

from __future__ import annotations

import math

from refluent.ops.graph import Node, Var
from refluent.transforms.autodiff.activity import Activity
from refluent.transforms.autodiff.checkpoints import as_recomputed
from refluent.transforms.emitter import Emitter, slice_lists
from refluent.transforms.program import (
    LOOPS,
    VIEWS,
    WRITES,
    defined_in,
    free_in,
    replace_uses,
    walk,
)

# Every lane gets a gradient of its own for a shared value with up to this many elements.
_LARGEST_PRIVATE = 64


def with_separate_lanes(e: Emitter, active: Activity, loop: Node) -> list[Node] | None:
    """Removes what the lanes would otherwise share: one tape, and sums for shared values."""
    if "rf.lanes" not in loop.attributes:
        return None
    e.location, (body,) = loop.location, loop.regions
    lane = body.arguments[0]
    before: list[Node] = []
    *nodes, end = body.nodes
    own = {lane, *defined_in(nodes)}
    first_write = next((i for i, n in enumerate(nodes) if _may_write(n)), len(nodes))
    rows = [
        node
        for position, node in enumerate(nodes)
        if _takes_a_row(node, lane, own) and (node.name != "rf.load" or position < first_write)
    ]
    nodes = [node for node in nodes if node not in rows]
    copies: dict[Var, Var] = {}
    for var in free_in(nodes):
        is_small = None not in var.type.shape and math.prod(var.type.shape) <= _LARGEST_PRIVATE  # type: ignore[arg-type]
        if var not in own and var in active and var.type.kind in ("scalar", "tensor") and is_small:
            with e.into(before):
                shape = [e.size(loop.operands[1]), *e.shape(var)]
                each = e.broadcast(var, shape, range(1, len(shape)))
            with e.into(rows):
                copies[var] = (
                    e.element(each, [lane]) if var.type.kind == "scalar" else e.at(each, [lane])
                )
    replace_uses(nodes, copies)

    results: list[Node] = []
    while nodes and nodes[-1].name in WRITES | VIEWS:
        results.insert(0, nodes.pop())
    if _is_worth_recomputing(nodes, own, active):
        nodes = [as_recomputed(nodes, set(free_in(results)))]
    body.nodes = [*rows, *nodes, *results, end]
    return [*before, loop]


def _may_write(node: Node) -> bool:
    return bool(node.regions) or node.name in (*WRITES, "func.call")


def _takes_a_row(node: Node, lane: Var, own: set[Var]) -> bool:
    if node.name not in ("rf.slice", "rf.extract", "rf.load") or own & {*node.operands} != {lane}:
        return False
    if node.name != "rf.slice":
        return len(node.operands) == 2
    return all(start in (0, lane) for start in slice_lists(node)[0])


def _is_worth_recomputing(nodes: list[Node], own: set[Var], active: Activity) -> bool:
    """Whether a lane has a loop, and could be run again from its own rows alone."""
    around, names = active.storage.around, {node.name for node in walk(nodes)}
    written = {place for root in around.aliases.writes for place in around.storage(root)}
    return (
        bool(names & LOOPS)
        and names.isdisjoint({"func.call", "rf.list_new", "rf.list_set", "rf.list_get"})
        and not any(
            var in around.undefined
            or (var.type.kind == "ref" and var not in own and around.storage(var) & written)
            for var in free_in(nodes)
        )
    )
