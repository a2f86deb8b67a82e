"""Tensors that captured code made: whether they are tracked, and gradients by any tensor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from refluent.capture import backward, derivatives, tensors, trees
from refluent.capture.context import capture
from refluent.capture.dependence import Dependence
from refluent.capture.objects import new_list
from refluent.capture.registration import builtin
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.graph import Block, Node
from refluent.ops.values import Array, is_tensor
from refluent.tensor.base import Tracking
from refluent.tensor.gradients import INPUT_NOT_TRACKED, NOT_TRACKED, gradients
from refluent.transforms.program import VIEWS


def _is_in_loop() -> bool:
    block: Block | None = capture().block
    while block and not block.is_repeated:
        block = block.parent
    return block is not None


def is_tracked(tensor: Array) -> bool:
    """Refuses unless the answer is the same on every path, and on every trip."""
    flow, path = capture(), list(backward.path_here())
    given = flow.outside.tensors.values() if flow.outside.is_recording() else ()
    sources = {t.array.var: 1 for t in given if t.tracking is not Tracking.NONE}
    if not flow.derivative_depth:
        if Dependence([node for node in path if not node.regions], sources)[tensor.var]:
            return True
        if not _is_in_loop() and not Dependence(path, sources)[tensor.var]:
            return False
    raise Unsupported("whether this tensor requires a gradient is not known when compiling")


def stop_tracking(tensor: Array) -> bool:
    """Detaches a tensor under all its names, if no branch or loop lies since it was made."""
    nodes: list[Node] = []
    block: Block | None = capture().block
    while block:
        nodes += block.nodes
        block = None if block.is_conditional or block.is_repeated else block.parent
    makers = [node.name for node in nodes if tensor.var in node.results]
    is_listed = any(node.name == "rf.list_set" or node.regions for node in _users(nodes, tensor))
    is_own = tensor.is_view or not tensor.inputs
    if is_listed or not is_own or not {"rf.ref", "rf.alloc", "rf.detach", *VIEWS} & set(makers):
        return False
    object.__setattr__(tensor, "var", derivatives.detach(tensor).var)
    return True


def _users(nodes: Sequence[Node], tensor: Array) -> list[Node]:
    """Those that use a tensor, or may hand it on as a result of their own."""

    def hands_on(node: Node) -> bool:
        inner = (op for region in node.regions for op in region.walk())
        exits = ("rf.yield", "rf.break", "rf.continue", "rf.list_set")
        return any(op.name in exits and tensor.var in op.operands for op in inner)

    return [node for node in nodes if tensor.var in node.operands or hands_on(node)]


def _given_tracking(tensor: Array) -> Tracking | None:
    owner = tensors.owner_of(tensor)
    return capture().outside.tensors[owner].tracking if owner else None


def _require_watchable(inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
    path = list(backward.path_here())
    plain = Dependence(path, {})
    written = {root for node in plain.writes for root in plain.roots(node.operands[1])}
    if any(x.is_view or plain.roots(x.var) & written for x in inputs):
        raise Unsupported(
            "a gradient by a view, or by a tensor that was written to, is not compiled"
        )
    # An argument may have been computed from another before the call, out of sight of this code.
    watched = {x.var for x in inputs if _given_tracking(x)}
    hidden = {
        t.array.var: 1
        for t in capture().outside.tensors.values()
        if t.tracking in (Tracking.RESULT, Tracking.VIEW_OF_LEAF) and watched - {t.array.var}
    }
    if any(Dependence(path, hidden)[y.var] for y in outputs):
        raise Unsupported("this gradient would have to go into what was computed before the call")


@builtin(gradients)
def _gradients(
    outputs: Any,
    inputs: Any,
    cotangents: Any = None,
    *,
    retain_graph: Any = False,
    create_graph: Any = False,
    allow_untracked: Any = False,
) -> Any:
    flow = capture()
    ys, xs = trees.flatten(outputs)[0], trees.flatten(inputs)[0]
    seeds = (
        [None] * len(ys)
        if cotangents is None
        else (trees.children(cotangents) or ({}, {}))[1].values()
    )
    if flow.derivative_depth or not all(map(is_tensor, ys + xs)) or not tensors.is_recording():
        raise Unsupported("this way of asking for the gradients of tensors is not compiled")
    tracked = [x for x in xs if is_tracked(x)]
    is_lenient = flow.concrete(allow_untracked, "`allow_untracked`")
    if not is_lenient and (len(tracked) < len(xs) or not all(map(is_tracked, ys))):
        raise Throw(RuntimeError(INPUT_NOT_TRACKED if len(tracked) < len(xs) else NOT_TRACKED))
    _require_watchable(tracked, ys)
    used = list({x.var: x for x in tracked if _reaches(x, ys)}.values())
    found: dict[Any, Any] = {}
    pairs = [(y, seed) for y, seed in zip(ys, seeds, strict=True) if y.dtype.kind in "fc"]
    plain = [replace(y, tensor=None) for y, _ in pairs]
    given = [backward.cotangent_for(y, seed) for y, (_, seed) in zip(plain, pairs, strict=True)]
    keeps = flow.concrete(create_graph, "`create_graph`")
    # A derivative stops at each of its variables, so one that may follow another has its own.
    groups = [
        [x for x in used if _given_tracking(x)],
        *([x] for x in used if not _given_tracking(x)),
    ]
    for group in filter(None, groups):
        results = backward.pull_to(group, plain, given, flow.tensors.gradient_calls)
        for x, result in zip(group, results, strict=True):
            array = result if keeps else replace(derivatives.detach(result), is_view=False)
            found[x.var] = tensors.as_tensor(array, tensors.role_of(x).cls._result_class)
    return new_list(found.get(x.var) for x in xs)


def _reaches(x: Array, outputs: Sequence[Array]) -> bool:
    path = list(backward.path_here())
    dependence = Dependence(path, dict.fromkeys(Dependence(path, {}).roots(x.var), 1))
    return any(dependence[y.var] for y in outputs)
