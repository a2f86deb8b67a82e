"""A place where a driver offers the statements that follow to compiled code."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from refluent import _native
from refluent.capture.fragments import Fragment, Interface
from refluent.capture.session import Captured
from refluent.fallback import syntax
from refluent.ops.builder import Unsupported
from refluent.ops.values import INT_RANGE
from refluent.runtime.function import CompiledFunction
from refluent.runtime.loading import room_to_capture

if TYPE_CHECKING:
    from refluent.fallback.splitting import Split

# A region is given up after this many specializations, unless each has been useful so often.
_SPECIALIZATIONS_ON_TRIAL, _USES_THAT_PAY = 10, 100
_MAXIMUM_SPECIALIZATIONS = 48
# With fewer operations on arrays there is nothing to fuse, and NumPy is as fast.
_MINIMUM_ARRAY_WORK = 2
_NOT_WORK = {"rf.read", "rf.broadcast", "rf.cast", "rf.undef", "rf.if", "rf.scope"}
_REPEATING = {"rf.loop", "rf.for", "func.call"}


class _Refused(Exception):
    """One of the statements cannot be compiled, so the region must end before it."""


class _Trivial(Exception):
    """The statements are not worth compiling."""


class Region(CompiledFunction):
    """Compiles `block[start:stop]`, up to the first statement that is known to be refused."""

    __wrapped__: Fragment

    def __init__(
        self, split: Split, block: Sequence[ast.stmt], start: int, stop: int, interface: Interface
    ) -> None:
        self._split, self._block, self._interface = split, block, interface
        self._start, self._stop = start, stop
        super().__init__(self._fragment(stop), strict=False, device=split.fallback.device)
        self.is_open = True
        # What the latest compilation took in.
        self.compiled: Sequence[ast.stmt] = ()

    @property
    def guards(self) -> list[str]:
        return [guard for guard in self._known[-1][1] if guard] if self._known else []

    def _fragment(self, end: int) -> Fragment:
        return self._split.variables.fragment(self._block[self._start : end], self._interface, end)

    def _end(self) -> int:
        refused = self._split.refusals
        positions = range(self._start, self._stop)
        return next((i for i in positions if self._block[i] in refused), self._stop)

    def _specialize(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with room_to_capture():
            if self._keeps_failing():
                self._abandon(args)
            while syntax.may_have_work(self._block[self._start : (end := self._end())]):
                self.__wrapped__ = self._fragment(end)
                if self._has_large_integer(args):
                    return self.__wrapped__
                try:
                    return super()._specialize(args, kwargs)
                except _Refused:
                    continue
                except _Trivial:
                    break
            self.is_open = bool(self._known)
            return self.__wrapped__

    def _has_large_integer(self, args: tuple[Any, ...]) -> bool:
        """Compiled code would overflow on it, perhaps too late to hand over to Python."""
        return any(
            type(value) is int and not INT_RANGE[0] <= value <= INT_RANGE[1]
            for name, value in zip(self._interface.inputs, args, strict=False)
            if name in self.__wrapped__.reads
        )

    def _keeps_failing(self) -> bool:
        count = len(self._known)
        pays = self._hits >= count * _USES_THAT_PAY
        return count >= (_MAXIMUM_SPECIALIZATIONS if pays else _SPECIALIZATIONS_ON_TRIAL)

    def _abandon(self, args: tuple[Any, ...]) -> None:
        """Refuses the first statement that uses the variable whose guard fails."""
        latest, explanations = self._known[-1]
        step = latest.failing_step(args, {})
        if step is None:
            return
        guard, statements = explanations[step], self.__wrapped__.definition.body
        name = re.match(r"`(\w+)", guard)
        uses: list[ast.expr | ast.stmt] = [
            node
            for node in syntax.walk_frame(statements)
            if name and isinstance(node, ast.Name) and node.id == name[1]
        ]
        refusal = Unsupported(
            f"it was compiled {len(self._known)} times, and this guard keeps failing: {guard}",
            "Use the changing value in a statement of its own.",
        )
        first = min(uses, key=lambda use: (use.lineno, use.col_offset), default=statements[0])
        refusal.location = self._split.location_of(first)
        while self._known:
            self._forget(self._known.pop()[0])
        self.compiled, self._hits = (), 0
        self._refuse(refusal)

    def _refuse(self, refusal: Unsupported) -> None:
        self._split.fallback.learn(refusal)

    def _fall_back(self, refusal: Unsupported) -> Callable[..., Any]:
        if self.compiled:
            # Other types compile, so only calls like this one are declined.
            self._split.fallback.warn(refusal)
            return self.__wrapped__
        self._refuse(refusal)
        if self._end() < self.__wrapped__.end:
            raise _Refused
        return self.__wrapped__

    def _build(self, captured: Captured, *args: Any, **kwargs: Any) -> _native.Specialization:
        if captured.refusal:
            return super()._build(captured, *args, **kwargs)
        if not self.compiled and not _is_worth_compiling(captured):
            raise _Trivial
        specialization = super()._build(captured, *args, **kwargs)
        self.compiled = self.__wrapped__.definition.body
        return specialization


def _is_worth_compiling(captured: Captured) -> bool:
    nodes = list(captured.graph.body.walk())
    # On tensors, reading or writing one element costs Python as much as any other operation.
    elementwise = ("rf.load", "rf.store", "rf.write") if captured.tensors else ()
    work = sum(
        node.name in elementwise
        or (node.name not in _NOT_WORK and any(var.type.kind == "tensor" for var in node.results))
        for node in nodes
    )
    return work >= _MINIMUM_ARRAY_WORK or any(node.name in _REPEATING for node in nodes)
