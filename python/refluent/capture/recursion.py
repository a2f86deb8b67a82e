"""Chooses, for a function that calls itself, between inlining and a subroutine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from refluent.capture import functions, loops
from refluent.capture.context import capture
from refluent.capture.outlining import Outlining
from refluent.ops.builder import Unsupported
from refluent.ops.graph import Block

if TYPE_CHECKING:
    from refluent.capture.scopes import Definition

# Inlining is given up after this many calls of a function from within itself: the first if they
# are under run-time conditions, and the second in any case.
MAXIMUM_CONDITIONAL_REENTRIES = 24
MAXIMUM_REENTRIES = 256
# Frames that the innermost call may need for what it calls.
_SPARE_FRAMES = 10


@dataclass(eq=False)
class Activation:
    """A call of one of the user's functions that is being captured."""

    function: functions.Function
    block: Block
    outlining: Outlining | None = None
    must_inline: bool = False
    reentries: int = 0
    conditional_reentries: int = 0

    def runs(self, function: functions.Function) -> bool:
        own = self.function
        return own.definition is function.definition and (
            (own.namespace, own.cells) == (function.namespace, function.cells)
        )


@dataclass
class CallStack:
    activations: list[Activation] = field(default_factory=list)
    # Inlining these has failed to end once, so it gets no second chance to run long.
    endless: set[Definition] = field(default_factory=set)

    @contextmanager
    def holding(self, activation: Activation) -> Iterator[None]:
        self.activations.append(activation)
        try:
            yield
        finally:
            self.activations.pop()

    def innermost_subroutine(self) -> tuple[Outlining | None, list[Activation]]:
        """Also gives the calls that have been inlined into it, or else into the entry point."""
        for position in reversed(range(len(self.activations))):
            if outlining := self.activations[position].outlining:
                return outlining, self.activations[position + 1 :]
        return None, self.activations


class _StopInlining(BaseException):
    def __init__(self, activation: Activation) -> None:
        self.activation = activation


def call(function: functions.Function, bound: dict[str, Any]) -> Any:
    flow = capture()
    stack = flow.call_stack
    caller, inlined = stack.innermost_subroutine()
    frames = len(inlined) + 1
    for active in stack.activations:
        if active.outlining and active.runs(function):
            return active.outlining.call_again(bound, caller, frames)
    activation = Activation(function, flow.block)
    first = next((active for active in inlined if active.runs(function)), None)
    if first:
        _count_reentry(first)
    with stack.holding(activation):
        if first:
            return functions.run_body(function, bound)
        return _inline_or_outline(activation, bound, Outlining(function, caller, frames))


def _count_reentry(first: Activation) -> None:
    flow = capture()
    block: Block | None = flow.block
    while block and block is not first.block and not (block.is_conditional or block.arguments):
        block = block.parent
    first.reentries += 1
    first.conditional_reentries += block is not first.block
    is_known = first.function.definition in flow.call_stack.endless
    if not first.must_inline and (
        first.conditional_reentries > (1 if is_known else MAXIMUM_CONDITIONAL_REENTRIES)
        or first.reentries > MAXIMUM_REENTRIES
        or flow.call_depth >= functions.MAXIMUM_CALL_DEPTH - _SPARE_FRAMES
    ):
        raise _StopInlining(first)


def _inline_or_outline(activation: Activation, bound: dict[str, Any], outlining: Outlining) -> Any:
    flow, function = capture(), activation.function
    entry, jumps = flow.here(), len(flow.jumps)

    def start_again() -> None:
        loops.take_back(jumps)
        flow.block, flow.state, _, flow.location = entry

    try:
        return functions.run_body(function, bound)
    except _StopInlining as request:
        if request.activation is not activation:
            raise
    except Unsupported:
        # Inlining goes down paths that no run may take, such as those to ever larger constants.
        if not activation.conditional_reentries:
            raise
    flow.call_stack.endless.add(function.definition)
    start_again()
    activation.outlining = outlining
    try:
        return outlining.capture(bound)
    except Unsupported as error:
        refusal = error
        refusal.location = refusal.location or flow.location

    # A long recursion over the program's own objects, such as a tree, still ends when inlined.
    start_again()
    activation.outlining, activation.must_inline = None, True
    try:
        return functions.run_body(function, bound)
    except Unsupported:
        raise refusal from refusal.__cause__
