"""Which values of a captured graph a gradient could flow from, back to some given ones."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence

from refluent.ops.graph import Node, Subroutine, Var
from refluent.transforms.program import VIEWS, WRITES


class Dependence:
    """Follows the ops in order. Each source is a bit, and a bit once set is never cleared.

    Bits belong to values, and for refs and lists to their *roots*: the storage that they may be a
    view of. A detached ref is a root of its own, as it has a gradient of its own.
    """

    def __init__(self, nodes: Iterable[Node], sources: dict[Var, int]) -> None:
        self._bits = dict(sources)
        # As for the derivative itself, integers can vary only if a source is one.
        self._has_integers = any(var.type.element[:1] == "i" for var in sources)
        self._roots: dict[Var, frozenset[Var]] = {}
        # What each list may hold.
        self._fields: dict[Var, dict[Var, None]] = {}
        self._running: set[Subroutine] = set()
        self._changes = 0
        self.detached: set[Var] = set()
        # For each write, the bits of the value written.
        self.writes: dict[Node, int] = {}
        self._follow(nodes, {}, ())

    def roots(self, var: Var) -> frozenset[Var]:
        return self._roots[var] if var in self._roots else frozenset([var])

    def __getitem__(self, var: Var) -> int:
        if var.type.element == "i1" or (var.type.element[:1] == "i" and not self._has_integers):
            return 0
        if var not in self._roots:
            return self._bits.get(var, 0)
        return functools.reduce(operator.or_, (self._bits.get(r, 0) for r in self._roots[var]), 0)

    def _taint(self, var: Var, bits: int) -> None:
        for root in self.roots(var) if bits else ():
            if bits & ~self._bits.get(root, 0):
                self._bits[root] = bits | self._bits.get(root, 0)
                self._changes += 1

    def _pass(self, sources: Iterable[Var], targets: Iterable[Var]) -> None:
        for source, target in zip(sources, targets, strict=False):
            if source is target:
                continue
            if target.type.kind not in ("ref", "list"):
                self._taint(target, self[source])
            elif target not in self._roots or not self.roots(source) <= self._roots[target]:
                self._roots[target] = self._roots.get(target, frozenset()) | self.roots(source)
                self._changes += 1

    def _follow(
        self,
        nodes: Iterable[Node],
        jumps: dict[object, list[Sequence[Var]]],
        yielded: Sequence[Var],
    ) -> None:
        """`jumps` has the values that each label's operands become."""
        for node in nodes:
            name, operands, results = node.name, node.operands, node.results
            if name == "rf.detach":
                self.detached.add(results[0])
            elif name == "rf.undef" and results[0].type.kind == "ref":
                self._roots[results[0]] = frozenset()
            elif name in VIEWS:
                self._pass(operands, results)
            elif name in WRITES:
                self.writes[node] = self[operands[0]]
                self._taint(operands[1], self[operands[0]])
            elif name == "rf.yield":
                self._pass(operands, yielded)
            elif name in ("rf.break", "rf.continue", "func.return"):
                for targets in jumps.get(node.attributes.get("label"), ()):
                    self._pass(operands, targets)
            elif name in ("rf.list_set", "rf.list_get"):
                self._follow_list(node)
            elif name == "func.call":
                self._follow_call(node)
            elif node.regions and name != "rf.custom_vjp":
                self._follow_regions(node, jumps)
            elif name not in ("rf.alloc", "rf.dim"):
                bits = functools.reduce(operator.or_, map(self.__getitem__, operands), 0)
                if name == "rf.linearize":
                    self._bits[results[0]] = bits
                elif name == "rf.grad":
                    bits |= self._bits.get(operands[0], 0)
                for result in results:
                    self._taint(result, bits)

    def _follow_regions(self, node: Node, jumps: dict[object, list[Sequence[Var]]]) -> None:
        label, is_loop = node.attributes.get("label"), node.name in ("rf.loop", "rf.for")
        targets = [node.results]
        if is_loop:
            skipped = node.name == "rf.for"
            targets.append(node.regions[0].arguments[skipped:])
            for carried in targets:
                self._pass(node.operands[skipped:], carried)
        inner = jumps if label is None else jumps | {label: targets}
        while True:
            before = self._changes
            for region in node.regions:
                self._follow(region, inner, node.results)
            if not is_loop or self._changes == before:
                return

    def _follow_call(self, node: Node) -> None:
        callee: Subroutine = node.attributes["callee"]
        if not callee.body:
            return
        self._pass(node.operands, callee.body.arguments)
        returns = [n for n in callee.body.walk() if n.name == "func.return"]
        if callee not in self._running:
            self._running.add(callee)
            before = -1
            while before != self._changes:
                before = self._changes
                self._follow(callee.body, {}, ())
            self._running.remove(callee)
        for exit_ in returns:
            self._pass(exit_.operands, node.results)

    def _follow_list(self, node: Node) -> None:
        for root in self.roots(node.operands[0]):
            held = self._fields.setdefault(root, {})
            if node.name == "rf.list_set":
                self._changes += not held.keys() >= set(node.operands[2:])
                held.update(dict.fromkeys(node.operands[2:]))
            for stored in held:
                self._taint(root, self[stored])
                alike = [result for result in node.results if result.type == stored.type]
                self._pass([stored] * len(alike), alike)
            for result in node.results if not held else ():
                self._taint(result, self[root])

    def held_by(self, records: Var) -> list[Var]:
        return [var for root in self.roots(records) for var in self._fields.get(root, ())]
