"""The tangents of mutable storage: buffers that are viewed, read and written as their refs are."""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import TYPE_CHECKING

from refluent.ops.graph import Node, Type, Var
from refluent.transforms.autodiff import rules
from refluent.transforms.autodiff.aliases import stored_fields
from refluent.transforms.autodiff.linear import ADDS, SHADOW
from refluent.transforms.emitter import Emitter, Shape, value_type
from refluent.transforms.program import VIEWS, WRITES, kind_of, refusal_at

if TYPE_CHECKING:
    from refluent.transforms.autodiff.forward import Linearization


class Shadows:
    """In reverse mode, a shadow's contents are linear. Its address is too, unless it travels."""

    def __init__(self, owner: Linearization, *, is_reused: bool) -> None:
        self.owner, self.e, self.storage = owner, owner.e, owner.storage
        self.active, self.definitions = owner.active, owner.storage.around.definitions
        self._is_reused = is_reused
        self._shadows: dict[Var, Var] = {}
        # The reads that give what their ref still holds.
        self._current: set[Node] = set()
        self._reshaped = {
            self.storage.place(node.results[0])
            for node in self.storage.nodes
            if node.name == "rf.reshape"
        }

    def all(self) -> set[Var]:
        return set(self._shadows.values())

    def of(self, ref: Var) -> Var:
        return self._shadows[ref]

    def carried(self, ref: Var) -> Var:
        return self._shadows.setdefault(ref, Var(ref.type))

    def read(self, ref: Var) -> Var:
        tangent = self._linear("rf.read", [self._shadows[ref]], ref)
        self.e.shapes[tangent] = self.e.shape(ref)
        return tangent

    def _linear(self, name: str, operands: list[Var], like: Var) -> Var:
        node = self.e.add(name, operands, [value_type(like.type)])
        if name == "rf.read":
            node.attributes["rf.requested"] = True
        self.e.mark_linear(node)
        return node.results[0]

    def _has(self, var: Var) -> bool:
        return var in self.active and self.storage.has_shadow(var)

    def start(self) -> None:
        """Makes shadows for the refs from before the trace."""
        storage, chains = self.storage, defaultdict(list)
        for ref in storage.outer:
            is_used = self._has(ref)
            if ref.type.kind == "list" and self._has(ref):
                raise refusal_at(
                    storage.trace.marker,
                    "the derivative flows through a list of run-time length that was made earlier",
                    "Make the list inside the differentiated function.",
                )
            if is_used and storage.is_mutable(ref):
                chains[storage.aliases.base(ref)].append(storage.aliases.chain(ref))
            elif is_used:
                self._shadows[ref] = self._zeroed(ref)
        for base, own in chains.items():
            if storage.may_be_confused(base):
                raise refusal_at(
                    storage.aliases.writes[base][0],
                    "this writes to an array that may overlap another that the derivative involves",
                    "Pass a copy of one of them.",
                )
            # The least that covers them all, since the base may be a whole batch.
            common = next(var for var in own[0] if all(var in chain for chain in own))
            self._shadows[common] = self._zeroed(common, own[0][0])
            for chain in own:
                for ref in reversed(chain[: chain.index(common)]):
                    self._view(self.definitions[ref])

    def _needs_same_strides(self, ref: Var, member: Var) -> bool:
        """Whether a reshape that is a view of the ref might not be one of dense storage."""
        if self.storage.place(member) not in self._reshaped or ref in self.storage.around.undefined:
            return False
        while (node := self.definitions.get(ref)) and node.name in ("rf.watch", "rf.detach"):
            ref = node.operands[0]
        if node:
            return node.name not in ("rf.ref", "rf.alloc", "rf.slot")
        return 0 not in self.storage.around.strides.get(ref, ())

    def _zeroed(self, ref: Var, member: Var | None = None) -> Var:
        e, member = self.e, member or ref
        made = self.definitions.get(ref)
        is_tape = bool(made and made.name == "rf.tape")
        model = ref if not is_tape and self._needs_same_strides(ref, member) else None
        make = functools.partial(_allocate, ref.type, None if is_tape else e.shape(ref), model)
        if self.owner.is_reverse and not self.storage.travels(member):
            node = e.add(SHADOW, (), [ref.type], make=make)
            e.mark_linear(node)
            shadow = node.results[0]
            e.shapes[shadow] = () if is_tape else e.shape(ref)
            return shadow
        shadow = make(e)
        if self._is_reused and not is_tape:
            # Backwards, this leaves the buffer ready for the next pass.
            self._write("rf.write", e.constant(0, ref.type.element), shadow)
        return shadow

    def _view(self, node: Node) -> None:
        source, (result,) = self._shadows[node.operands[0]], node.results
        if node.name in ("rf.watch", "rf.detach"):
            self._shadows[result] = source
        elif result not in self._shadows:
            shadow = self._shadows[result] = self.e.like(
                node, [source, *node.operands[1:]]
            ).results[0]
            if None in result.type.shape:
                self.e.shapes[shadow] = self.e.shape(result)

    def _write(self, name: str, value: Var, shadow: Var, *indices: Var, adds: bool = False) -> None:
        e = self.e
        if adds and not self.owner.is_reverse:
            e.add_into(value, shadow) if name == "rf.write" else e.add_at(value, shadow, indices)
        else:
            node = e.add(name, [value, shadow, *indices])
            node.attributes.update({ADDS: True} if adds else {})
            e.mark_linear(node)

    def begin_block(self) -> None:
        self._current = set()

    def note(self, node: Node) -> None:
        """Keeps up with the ops of a block, once each has been followed."""
        if node.name in ("rf.read", "rf.load"):
            self._current.add(node)
        elif node.name in WRITES:
            written = self.storage.place(node.operands[1])
            self._current = {
                n for n in self._current if self.storage.place(n.operands[0]) is not written
            }
        elif node.regions or node.name == "func.call":
            self._current = set()

    def _current_read(self, value: Var) -> Node | None:
        node = self.definitions.get(value)
        return node if node in self._current and node and self._has(node.operands[0]) else None

    def follow(self, node: Node) -> bool:
        """Emits what an op does to shadows. False if it has nothing to do with them."""
        name, operands, owner = node.name, node.operands, self.owner
        result = node.results[0] if node.results else None
        if name in WRITES:
            if self._has(operands[1]):
                self._follow_write(node)
        elif name.startswith("rf.list_"):
            if self._has((operands or node.results)[0]):
                self._follow_list(node)
            else:
                self._shadows.update(
                    {ref: self._zeroed(ref) for ref in filter(self._has, node.results)}
                )
        elif result and self._has(result):
            self._follow_ref(node, result)
        elif not result or not operands or result not in self.active:
            return False
        elif name == "rf.read" and self._has(operands[0]):
            owner.define(result, self.read(operands[0]))
        elif name == "rf.load" and self._has(operands[0]):
            owner.define(result, self._linear(name, [self.of(operands[0]), *operands[1:]], result))
        elif owner.is_reverse and name == "rf.gather" and (read := self._current_read(operands[0])):
            # Backwards this adds straight into the shadow, whatever its size.
            owner.define(
                result, self._linear(name, [self.of(read.operands[0]), *operands[1:]], result)
            )
        else:
            return False
        return True

    def _follow_ref(self, node: Node, ref: Var) -> None:
        owner = self.owner
        if node.name == "rf.undef":
            self._shadows[ref] = self.e.op("rf.undef", (), ref.type)
            return
        if node.name in VIEWS and not self.storage.starts_afresh(node):
            if node.operands[0] not in self._shadows:
                raise refusal_at(node, "the derivative flows through the bits of a number")
            self._view(node)
        elif node.name == "rf.ref" and not owner.is_reverse:
            self._shadows[ref] = self.e.ref(owner.tangent_or_zero(node.operands[0]))
            return
        else:
            self._shadows[ref] = self._zeroed(ref)
        first = owner.seed(node) if owner.trace.watches(node) else None
        if node.name == "rf.ref":
            first = owner.tangents.get(node.operands[0])
        if first:
            self._write("rf.write", first, self._shadows[ref], adds=True)

    def _follow_write(self, node: Node) -> None:
        value, target, *indices = node.operands
        shadow, tangents = self._shadows[target], self.owner.tangents
        if node.name == "rf.scatter":
            if kind_of(node) not in (None, "add"):
                rules.apply_rule(self.e, node, ())
            if value in tangents or not kind_of(node):
                self.e.mark_linear(
                    self.e.like(node, [self.owner.tangent_or_zero(value), shadow, *indices])
                )
            return
        update = self.definitions.get(value)
        kind = kind_of(update) if update and update.name == "rf.binary" else None
        for side in {"add": (0, 1), "sub": (0,)}.get(kind or "", ()):
            assert update
            read = self._current_read(update.operands[side])
            if (
                read
                and list(read.operands) == [target, *indices]
                and read.name[3:] == _READ_BY[node.name]
            ):
                # For `x += y`, the tangent that was there stays where it is.
                if step := tangents.get(update.operands[1 - side]):
                    step = self.e.unary("neg", step) if kind == "sub" else step
                    self._write(node.name, step, shadow, *indices, adds=True)
                return
        zero = self.e.constant(0, target.type.element)
        self._write(node.name, tangents.get(value, zero), shadow, *indices)

    def _follow_list(self, node: Node) -> None:
        """A list's shadow holds a ref for each field that can vary, and so holds only addresses."""
        e, owner = self.e, self.owner
        if node.name == "rf.list_new":
            self._shadows[node.results[0]] = e.like(node, ()).results[0]
            return
        operands = [self.of(node.operands[0]), *node.operands[1:2]]
        fields = list(filter(self.active.can_vary, stored_fields(node)))
        if node.name != "rf.list_get":
            e.like(node, [*operands, *map(self._boxed, fields)])
        elif any(field in self.active for field in fields):
            types = [
                f.type._replace(kind="ref") if f.type.kind == "scalar" else f.type for f in fields
            ]
            for field, box in zip(fields, e.like(node, operands, *types).results, strict=True):
                if field.type.kind == "scalar":
                    owner.define(field, self._linear("rf.load", [box], field))
                else:
                    self._shadows[field] = box

    def _boxed(self, field: Var) -> Var:
        if field.type.kind != "scalar":
            return self.of(field)
        zero = self.e.constant(0, field.type.element)
        box = self.e.ref(zero)
        self._write("rf.store", self.owner.tangents.get(field, zero), box)
        return box


_READ_BY = {"rf.write": "read", "rf.store": "load"}


def _allocate(type_: Type, shape: Shape | None, model: Var | None, e: Emitter) -> Var:
    """Zeroed storage: a tape if there is no shape."""
    if shape is None:
        return e.op("rf.tape", (), type_, zeroed=True)
    if not model:
        return e.ref(e.full(0, type_.element, shape))
    shadow = e.op("rf.alloc_like", [model], type_)
    e.write(0, shadow)
    return shadow
