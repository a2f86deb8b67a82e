"""Which storage each ref may be a view of, and which values may be undefined."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from refluent.ops.graph import Node, Var
from refluent.transforms.program import VIEWS, WRITES, flows


def reach[T](edges: Iterable[tuple[T, T]], seeds: Iterable[T]) -> set[T]:
    successors = defaultdict(list)
    for source, target in edges:
        successors[source].append(target)
    pending = list(seeds)
    reached = set(pending)
    while pending:
        new = [target for target in successors[pending.pop()] if target not in reached]
        reached.update(new)
        pending += new
    return reached


class Groups[T: Hashable]:
    """Disjoint sets."""

    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def of(self, item: T) -> T:
        parents = self._parents
        while (parent := parents.get(item, item)) is not item:
            parents[item] = item = parents.get(parent, parent)
        return item

    def join(self, a: T, b: T) -> None:
        self._parents[self.of(a)] = self.of(b)


def stored_fields(node: Node) -> Sequence[Var]:
    """The fields that an op puts into a list, or takes from one."""
    if node.name == "rf.list_set":
        return node.operands[2:]
    return node.results if node.name == "rf.list_get" else ()


class Aliases:
    """As some ops see it. Storage from elsewhere is named by its base, as if that were a root."""

    def __init__(self, nodes: Sequence[Node], definitions: dict[Var, Node]) -> None:
        self.definitions = definitions
        self.lists: Groups[Var] = Groups()
        passed = [flow for node in nodes for flow in flows(node)]
        stored = [(node, field) for node in nodes for field in stored_fields(node)]
        for a, b in [*passed, *((node.operands[0], field) for node, field in stored)]:
            if b.type.kind == "list":
                self.lists.join(a, b)
        self._sources: dict[Var, list[Var]] = defaultdict(list)
        for source, target in passed:
            if target.type.kind == "ref":
                self._sources[target].append(self.base(source))
        for node, field in stored:
            holder = self.lists.of(node.operands[0])
            if field.type.kind == "ref" and node.name == "rf.list_set":
                self._sources[holder].append(self.base(field))
            elif field.type.kind == "ref":
                self._sources[field].append(holder)
        self._roots: dict[Var, frozenset[Var]] = {}
        self.writes: dict[Var, list[Node]] = defaultdict(list)
        for node in nodes:
            for root in self.roots(node.operands[1]) if node.name in WRITES else ():
                self.writes[root].append(node)

    def chain(self, ref: Var) -> list[Var]:
        """The ref, what it is a view of, and so on."""
        chain = [ref]
        while (node := self.definitions.get(chain[-1])) and node.name in VIEWS:
            chain.append(node.operands[0])
        return chain

    def base(self, ref: Var) -> Var:
        return self.chain(ref)[-1]

    def roots(self, ref: Var) -> frozenset[Var]:
        """A list stands for whatever was put into it elsewhere."""
        base = self.base(ref)
        if base not in self._roots:
            seen, pending = {base}, [base]
            while pending:
                new = set(self._sources.get(pending.pop(), ())) - seen
                seen |= new
                pending += new
            self._roots[base] = frozenset(
                var
                for var in seen
                if (var not in self._sources or var.type.kind == "list") and not self._is_undef(var)
            )
        return self._roots[base]

    def _is_undef(self, var: Var) -> bool:
        return var in self.definitions and self.definitions[var].name == "rf.undef"

    def is_written(self, ref: Var) -> bool:
        return any(root in self.writes for root in self.roots(ref))


def maybe_undefined(nodes: Sequence[Node]) -> set[Var]:
    """The arrays that are `rf.undef` on some path, where nothing may read them."""
    seeds = [n.results[0] for n in nodes if n.name == "rf.undef" and n.results[0].type.shape]
    views = [(node.operands[0], node.results[0]) for node in nodes if node.name in VIEWS]
    return (
        reach([*views, *(flow for node in nodes for flow in flows(node))], seeds)
        if seeds
        else set()
    )


def repeats(node: Node) -> bool:
    """Whether the op is a broadcast that may show an element more than once."""
    if node.name != "rf.broadcast":
        return False
    sources = dict(zip(node.attributes["dimensions"], node.operands[0].type.shape, strict=True))
    return bool(node.attributes.get("stretch")) or any(
        size != 1 and sources.get(axis, 1) == 1
        for axis, size in enumerate(node.results[0].type.shape)
    )
