"""Where the cotangent of each linear value gathers while the backward pass is being written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from refluent.ops.graph import Node, Var
from refluent.transforms.autodiff.aliases import reach, repeats, stored_fields
from refluent.transforms.autodiff.linear import SHADOW, LinearEmitter
from refluent.transforms.program import VIEWS, flows

_WINDOWS = ("rf.slice", "rf.transpose", "rf.diagonal", "rf.reinterpret")


@dataclass(eq=False)
class Level:
    """The backward ops of one block."""

    nodes: list[Node]
    loop_depth: int


class Adjoints:
    """A cotangent is a sum of whole values, until something adds to it in part or from an inner
    block. From then on it is a buffer, so that the gradient of one element costs O(1).
    """

    def __init__(self, e: LinearEmitter, nodes: list[Node]) -> None:
        self.e, self.level = e, Level([], 0)
        self.definitions = {result: node for node in nodes for result in node.results}
        self._homes: dict[Var, Level] = {}
        self._values: dict[Var, Var] = {}
        self._buffers: dict[Var, Var] = {}
        # The buffers that are views of their sources' buffers.
        self._windows: set[Var] = set()
        self._deferred: dict[Var, list[Callable[[], object]]] = defaultdict(list)
        self._repeating = _may_repeat(nodes)

    @contextmanager
    def block(self, defined: Iterable[Var], *, is_loop: bool = False) -> Iterator[None]:
        """While the ops that are emitted are the reverse of the block that defines these."""
        outer, self.level = self.level, Level(self.e.nodes, self.level.loop_depth + is_loop)
        self._homes.update(dict.fromkeys(defined, self.level))
        try:
            yield
        finally:
            self.level = outer

    @contextmanager
    def at_home(self, var: Var) -> Iterator[None]:
        """Emits ahead of whichever op of the variable's block is being reversed."""
        with self.e.into(self._homes[var].nodes):
            yield

    def is_from_outside_a_loop(self, var: Var) -> bool:
        return self._homes[var].loop_depth < self.level.loop_depth

    def defer(self, var: Var, finish: Callable[[], object]) -> None:
        """Has `finish` add to the buffer just before the cotangent is needed."""
        self._deferred[var].append(finish)

    def add(self, var: Var, cotangent: Var | None) -> None:
        """Does nothing unless the variable is linear."""
        e = self.e
        if not cotangent or var not in e.linear:
            return
        if var.type.kind == "scalar":
            cotangent = e.reduce("add", cotangent)
        if var in self._buffers or self._homes[var] is not self.level:
            e.add_into(cotangent, self.buffer(var))
        else:
            self._values[var] = e.total(self._values.get(var), cotangent) or cotangent

    def take(self, var: Var) -> Var | None:
        """The cotangent, once every use has added to it. None if its source has it already."""
        for finish in self._deferred.pop(var, ()):
            finish()
        if var in self._buffers and var not in self._windows:
            buffer = self._buffers[var]
            return self.e.element(buffer) if var.type.kind == "scalar" else self.e.read(buffer)
        value = self._values.pop(var, None)
        return value and self.e.spread(value, var)

    def take_or_zero(self, var: Var) -> Var:
        return self.take(var) or self.e.zeros_like(var)

    def buffer(self, var: Var) -> Var:
        """For a shadow, the shadow itself."""
        if var not in self.e.linear:
            return var
        if var not in self._buffers:
            e, node = self.e, self.definitions.get(var)
            is_view = node and node.name in (VIEWS if var.type.kind == "ref" else _WINDOWS)
            source = self.buffer(node.operands[0]) if node and is_view else None
            with self.at_home(var):
                if node and source:
                    type_ = var.type._replace(kind="ref")
                    self._buffers[var] = e.like(node, [source, *node.operands[1:]], type_).results[
                        0
                    ]
                    self._windows.add(var)
                elif node and node.name == SHADOW:
                    self._buffers[var] = node.attributes["make"](e)
                else:
                    first = self._values.pop(var, None) or e.constant(0, var.type.element)
                    self._buffers[var] = e.ref(e.spread(first, var))
        return self._buffers[var]

    def add_to_shadow(self, shadow: Var, cotangent: Var) -> None:
        e = self.e
        if shadow in self._repeating:
            # Only a scatter adds in order, which elements that share their memory need.
            shape = e.shape(cotangent)
            places = [e.positions(shape, axis) for axis in range(len(shape))]
            if places:
                e.scatter(cotangent, self.buffer(shadow), places, "add")
                return
        e.add_into(cotangent, self.buffer(shadow))


def _may_repeat(nodes: list[Node]) -> set[Var]:
    seeds = [n.results[0] for n in nodes if repeats(n) and n.results[0].type.kind == "ref"]
    if not seeds:
        return set()
    edges = [flow for node in nodes for flow in flows(node)]
    edges += [(node.operands[0], node.results[0]) for node in nodes if node.name in VIEWS]
    listed = seeds[0].type._replace(kind="list")
    anywhere = Var(listed)
    for node in nodes:
        for field in stored_fields(node):
            edges.append((field, anywhere) if node.name == "rf.list_set" else (anywhere, field))
    return reach(edges, seeds)
