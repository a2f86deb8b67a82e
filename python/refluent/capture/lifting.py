"""Completes a graph's subroutines, once all their calls are known."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from refluent.ops.builder import Unsupported
from refluent.ops.graph import Block, Graph, Node, Subroutine, Var


def lift_subroutines(graph: Graph) -> None:
    """Lists them, passes each the values that it uses from outside, and marks calls' effects."""
    graph.subroutines = _reached_from(graph.body.walk())
    bodies = {s: s.body for s in graph.subroutines if s.body}
    constants = {node.results[0] for node in graph.constants.values()}
    own = {s: constants | set(_defined_in(body)) for s, body in bodies.items()}
    borrowed: dict[Subroutine, dict[Var, None]] = {s: {} for s in graph.subroutines}
    while True:
        before = sum(map(len, borrowed.values()))
        for subroutine, body in bodies.items():
            for node in body.walk():
                used = [*node.operands, *borrowed.get(node.attributes.get("callee"), ())]  # type: ignore[arg-type]
                borrowed[subroutine] |= {var: None for var in used if var not in own[subroutine]}
        if sum(map(len, borrowed.values())) == before:
            break
    for subroutine, body in bodies.items():
        _check_borrowed(subroutine, borrowed[subroutine])
        body.arguments.extend(borrowed[subroutine])
    for body in (graph.body, *bodies.values()):
        for node in body.walk():
            if callee := node.attributes.get("callee"):
                node.operands = [*node.operands, *borrowed[callee]]
                node.is_visible = any(inner.is_visible for inner in nodes_run_by(node))


def nodes_run_by(call: Node) -> Iterator[Node]:
    """The ops of every subroutine that a call may lead to."""
    for subroutine in _reached_from([call]):
        yield from subroutine.body.walk() if subroutine.body else ()


def _reached_from(nodes: Iterable[Node]) -> list[Subroutine]:
    reached: list[Subroutine] = []
    pending = [nodes]
    while pending:
        for node in pending.pop():
            if (callee := node.attributes.get("callee")) and callee not in reached:
                reached.append(callee)
                pending.append(callee.body.walk() if callee.body else ())
    return reached


def _defined_in(body: Block) -> Iterator[Var]:
    yield from body.arguments
    for node in body.walk():
        yield from node.results
        for region in node.regions:
            yield from region.arguments


def _check_borrowed(subroutine: Subroutine, borrowed: Iterable[Var]) -> None:
    """A call can be given refs, but not tensors."""
    if any(var.type.kind == "tensor" for var in borrowed):
        refusal = Unsupported(
            f"`{subroutine.name}` recurses on run-time values, and uses arrays that are held in a"
            " message",
            "Pass the arrays as arguments.",
        )
        refusal.location = subroutine.location
        raise refusal
