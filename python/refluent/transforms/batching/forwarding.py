"""Lets a batch's result be the array that was computed, not a copy of it."""

from __future__ import annotations

from refluent.ops.graph import Block, Node, Var
from refluent.transforms.emitter import Emitter, slice_lists
from refluent.transforms.program import definitions, replace_uses, walk


def forward_results(block: Block, batch: list[Node], e: Emitter) -> None:
    """Turns each `rf.alloc` whose first use is one of the batch's whole writes into an `rf.ref`."""
    made_by = definitions(block.nodes)
    for write in (node for node in batch if node.name == "rf.write"):
        value, target = write.operands
        views = []
        while (made := made_by.get(target)) and _shows_all(made, made_by):
            views.append(made)
            target = made.operands[0]
        if not made or made.name != "rf.alloc" or made not in block.nodes:
            continue
        position = block.nodes.index(write)
        hidden = {target, *(view.results[0] for view in views)}
        earlier = [n for n in walk(block.nodes[:position]) if not hidden.isdisjoint(n.operands)]
        later = {var for node in walk(block.nodes[position + 1 :]) for var in node.operands}
        if set(earlier) != set(views) or not later.isdisjoint(hidden - {target}):
            continue
        e.location, new = write.location, list[Node]()
        with e.into(new):
            shape = _sizes(made)
            if value.type.kind == "scalar":
                value = e.broadcast(value, shape)
            for view in views if write.operands[0].type.kind != "scalar" else ():
                order = view.attributes.get("permutation", ())
                value = e.transpose(value, [order.index(axis) for axis in range(len(order))])
            result = e.ref(e.retyped(value, shape))
        block.nodes[position : position + 1] = new
        block.nodes[:] = [node for node in block.nodes if node is not made and node not in views]
        replace_uses(block.nodes, {target: result})


def _sizes(allocation: Node) -> list[int | Var]:
    dynamic = iter(allocation.operands)
    return [next(dynamic) if size is None else size for size in allocation.results[0].type.shape]


def _shows_all(node: Node, made_by: dict[Var, Node]) -> bool:
    if node.name != "rf.slice":
        return node.name == "rf.transpose"
    source = made_by.get(node.operands[0])
    starts, sizes, steps = slice_lists(node)
    is_whole = bool(source and source.name == "rf.alloc" and sizes == _sizes(source))
    return is_whole and set(starts) == {0} and set(steps) == {1} and not node.attributes.get("drop")
