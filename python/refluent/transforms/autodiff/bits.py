"""Refuses a derivative that would have to pass through the bits of a number."""

from __future__ import annotations

from collections.abc import Iterator

from refluent.ops.graph import Node, Var
from refluent.transforms.autodiff.activity import Activity
from refluent.transforms.autodiff.aliases import reach, stored_fields
from refluent.transforms.emitter import part_of
from refluent.transforms.program import VIEWS, WRITES, flows, refusal_at


def _shows_bits(node: Node) -> bool:
    if node.name != "rf.reinterpret":
        return False
    old, new = node.operands[0].type.element, node.results[0].type.element
    return old != new and not (old[0] == "c" and part_of(old) == new)


def _edges(active: Activity, node: Node) -> Iterator[tuple[Var, Var]]:
    """Those of activity, and those of arithmetic on integers. A comparison or an index has none."""
    yield from active.edges(node)
    if node.name in ("rf.unary", "rf.binary") and node.results[0].type.element[0] == "i":
        yield from ((operand, node.results[0]) for operand in node.operands)


def refuse_flow_through_bits(active: Activity) -> None:
    """The derivative would otherwise be a silent zero, or that of an overwritten value."""
    storage, around = active.storage, active.storage.around
    views = [node for node in around.nodes if _shows_bits(node)]
    if not views:
        return
    trace, place = storage.trace, storage.place
    edges = [
        (place(a), place(b))
        for node in storage.nodes
        for a, b in _edges(active, node)
        if "i1" not in (a.type.element, b.type.element)
    ]
    varied = reach(edges, (place(n.results[0]) for n in storage.nodes if trace.watches(n)))
    useful = reach(((b, a) for a, b in edges), trace.outputs)

    passed = [flow for node in around.nodes for flow in flows(node)]
    for node in around.nodes:
        if node.name in VIEWS and node.name != "rf.detach":
            passed.append((node.operands[0], node.results[0]))
        for field in stored_fields(node):
            holder = around.aliases.lists.of(node.operands[0])
            passed.append((field, holder) if node.name == "rf.list_set" else (holder, field))
    foreign = reach(passed, (n.results[0] for n in views if n.results[0].type.kind == "ref"))

    def crossing(node: Node) -> tuple[Var, Var] | None:
        if node.name in WRITES:
            return (node.operands[1],) * 2 if node.operands[1] in foreign else None
        is_read = node.name in ("rf.read", "rf.load") and node.operands[0] in foreign
        is_value = _shows_bits(node) and node.results[0].type.kind != "ref"
        return (node.operands[0], node.results[0]) if is_read or is_value else None

    for node in storage.nodes:
        ends = crossing(node)
        if ends and place(ends[0]) in varied and place(ends[1]) in useful:
            raise refusal_at(
                node,
                "the derivative flows through the bits of a number",
                "Give the function one with `custom_vjp`, or take the view of `stop_gradient(x)`.",
            )
