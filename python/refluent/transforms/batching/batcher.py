"""Emits the ops that run a range of lanes together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from refluent.ops.graph import Block, Node, Subroutine, Type, Var
from refluent.transforms.batching import array_rules, control_rules, memory_rules  # noqa: F401
from refluent.transforms.batching.masking import emit_masked
from refluent.transforms.batching.plan import Plan, Stretch
from refluent.transforms.batching.table import RULES
from refluent.transforms.emitter import Emitter, Shape, Size
from refluent.transforms.program import copy_of, free_in


class Batcher:
    """Its methods take the variables of one lane's code, and give those of the batch."""

    def __init__(
        self,
        emitter: Emitter,
        plan: Plan,
        first: Size,
        count: Size,
        functions: dict[Subroutine, Subroutine] | None = None,
    ) -> None:
        self.e, self.plan, self.first, self.count = emitter, plan, first, count
        self.functions = {} if functions is None else functions
        self.values: dict[Var, Var] = {}
        # For what was gathered from a larger batch: that batch, and our lanes' places in it.
        self._gathered: dict[Var, tuple[Batcher, Var]] = {}

    def run(self) -> None:
        lanes = self.e.iota(self.count)
        self.values[self.plan.lane] = self.e.binary("add", lanes, self.first)
        self.block(self.plan.body)

    def subset(self, lanes: Var, wanted: Iterable[Var]) -> Batcher:
        """A batch of the lanes at these places, which is given their part of what is wanted."""
        inner = Batcher(self.e, self.plan, 0, self.e.shape(lanes)[0])
        inner.values = {var: x for var, x in self.values.items() if not self.varies(var)}
        for var in filter(self.varies, wanted):
            inner.values[var] = self.e.gather(self.get(var), [lanes])
            inner._gathered[var] = self, lanes
        return inner

    def viewed(self, var: Var, view: Callable[[Var, Size], Var]) -> Var:
        """`view` of a batched array and the number of lanes. Only what it shows is gathered."""
        if var not in self._gathered:
            return view(self.get(var), self.count)
        whole, lanes = self._gathered[var]
        return self.e.gather(whole.viewed(var, view), [lanes])

    def has(self, var: Var) -> bool:
        """False for what only the inside of a stretch, or a larger batch, can use."""
        return var in self.values or not (self.varies(var) or var in self.plan.definitions)

    def varies(self, var: Size) -> bool:
        return var in self.plan.varying

    def get(self, var: Var) -> Var:
        return self.values.get(var, var)

    def size(self, size: Size) -> Size:
        return self.get(size) if isinstance(size, Var) else size

    @property
    def count_operand(self) -> list[Var]:
        """What goes before the dynamic sizes of an op's result."""
        return [self.count] if isinstance(self.count, Var) else []

    def type(self, var: Var) -> Type:
        if not self.varies(var):
            return var.type
        lanes = None if isinstance(self.count, Var) else self.count
        if var in self.plan.tapes:
            return var.type._replace(shape=(None, lanes, *var.type.shape[1:]))
        kind = "tensor" if var.type.kind == "scalar" else var.type.kind
        return Type(kind, var.type.element, (lanes, *var.type.shape))

    def shape(self, var: Var) -> Shape:
        """In one lane."""
        return self.e.shape(self.get(var))[self.varies(var) :]

    def lifted(self, var: Var) -> Var:
        """With an axis for the lanes, even if they all share it."""
        if self.varies(var):
            return self.get(var)
        shape = self.shape(var)
        return self.e.broadcast(self.get(var), (self.count, *shape), range(1, len(shape) + 1))

    def spread(self, var: Var, shape: Shape) -> Var:
        """As an operand beside a batched array that has this shape in a lane."""
        if var.type.kind != "scalar":
            return self.lifted(var)
        if not self.varies(var) or not shape:
            return self.get(var)
        return self.e.broadcast(self.get(var), (self.count, *shape), [0])

    def passed(self, sources: Sequence[Var], targets: Sequence[Var]) -> list[Var]:
        """Values in the form of the variables that they become."""
        pairs = zip(sources, targets, strict=True)
        return [self.lifted(var) if self.varies(target) else self.get(var) for var, target in pairs]

    def like(self, node: Node, operands: Sequence[Var], **changes: Any) -> Sequence[Var]:
        """The same op on other operands, with batched results."""
        types = list(map(self.type, node.results))
        return self.e.add(node.name, operands, types, **node.attributes | changes).results

    def read(self, ref: Var) -> Var:
        """Any copy that this takes is one that the lanes asked for, a part each."""
        result = self.e.read(ref)
        self.e.nodes[-1].attributes["rf.requested"] = True
        return result

    def block(self, block: Block) -> None:
        """Emits all but the terminator."""
        for step in self.plan.steps[block]:
            if isinstance(step, Stretch):
                self._lane_by_lane(step)
            elif self.plan.varies(step):
                emit = emit_masked if step in self.plan.masked else RULES[step.name].emit
                assert emit
                self.e.location = step.location
                made = emit(self, step) or ()
                results = [made] if isinstance(made, Var) else made
                self.values.update(zip(step.results, results, strict=True))
            else:
                self.e.nodes.append(copy_of(step, self.values))

    def region(self, block: Block, targets: Sequence[Var] | None = None) -> Block:
        """`targets` are what the terminator's operands become. Without them, all are batched."""
        end = block.nodes[-1]

        def body(*arguments: Var) -> Sequence[Var]:
            self.values.update(zip(block.arguments, arguments, strict=True))
            self.block(block)
            if targets is None:
                return list(map(self.lifted, end.operands))
            return self.passed(end.operands, targets)

        return self.e.region(list(map(self.type, block.arguments)), body, end.name)

    def in_lane(self, var: Var, lane: Var) -> Var:
        e = self.e
        if var is self.plan.lane:
            return e.var(e.arithmetic("add", lane, self.first))
        if not self.varies(var):
            return self.get(var)
        take = e.element if var.type.kind == "scalar" else e.at
        return take(self.get(var), [lane])

    def _lane_by_lane(self, stretch: Stretch) -> None:
        e = self.e
        e.location = stretch.nodes[0].location
        e.nodes += [copy_of(node, self.values) for node in stretch.common]
        stacks = [e.alloc(var.type.element, (self.count, *e.shape(var))) for var in stretch.results]

        def trip(lane: Var) -> Sequence[Var]:
            own = {var: self.in_lane(var, lane) for var in free_in(stretch.nodes)}
            e.nodes += [copy_of(node, own) for node in stretch.nodes]
            for var, stack in zip(stretch.results, stacks, strict=True):
                if var.type.kind == "scalar":
                    e.store(own[var], stack, [lane])
                else:
                    e.write(own[var], e.at(stack, [lane]))
            return ()

        e.loop(self.count, (), trip)
        e.nodes[-1].attributes["rf.lanes"] = True
        self.values.update(zip(stretch.results, map(self.read, stacks), strict=True))
