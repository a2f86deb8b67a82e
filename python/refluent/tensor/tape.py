"""The record of what was done to tracked tensors, and the backward pass over it."""

from __future__ import annotations

import copy
import itertools
import os
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from refluent.tensor.memory import Memory, NDArray
from refluent.tensor.shadows import Place, Shadows, Span

# From a cotangent for each output, or None for zeros, to a gradient for each input.
type Pullback = Callable[[list[NDArray | None]], Sequence[Any]]

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_NUMPY = f"{Path(np.__file__).parent}{os.sep}"
_order = itertools.count()


def users_line() -> str:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith((_PACKAGE, _NUMPY)):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


class History:
    """What a tensor shares with its views. A detached tensor shares only the memory."""

    __slots__ = ("_span", "memory", "node", "whole")

    def __init__(self, whole: NDArray, memory: Memory) -> None:
        self.whole, self.memory = whole, memory
        # The last node to write here. None while no gradient is tracked.
        self.node: Node | None = None
        self._span: Span | None = None

    @property
    def span(self) -> Span:
        if self._span is None:
            self._span = Span(self.whole)
        return self._span

    def move(self, whole: NDArray, memory: Memory) -> History:
        """Goes on in other memory. Gives what it was, which is what earlier nodes know."""
        former = copy.copy(self)
        self.whole, self.memory, self._span = whole, memory, None
        return former


class Elements(NamedTuple):
    """Some of the elements that have one history."""

    history: History
    view: NDArray

    @property
    def place(self) -> Place:
        return self.history.span.place(self.view)


class Node:
    """One operation. Making it puts it on the tape.

    It reads `inputs`, replaces the contents of `written`, and gives `made` their first contents.
    Its outputs are the last two, in that order.
    """

    __slots__ = ("_fresh", "_inputs", "_outputs", "is_program", "order", "parents", "pullback")

    def __init__(
        self,
        pullback: Pullback,
        inputs: Sequence[Elements] = (),
        written: Sequence[Elements] = (),
        made: Sequence[Elements] = (),
    ) -> None:
        self.order: float = next(_order)
        self.pullback = pullback
        # Whether it may have computed one of its outputs from another, out of the tape's sight.
        self.is_program = False
        self.parents = [node for one in (*inputs, *written) if (node := one.history.node)]
        self._inputs = [one.place for one in inputs]
        self._outputs = [one.place for one in (*written, *made)]
        self._fresh = [one.history.span for one in made]
        for one in (*written, *made):
            one.history.node = self

    def run(self, shadows: Shadows) -> None:
        # Nothing will look at the gradient of a lone new result again, so it need not be cleared.
        is_last_look = len(self._outputs) == len(self._fresh) == 1
        cotangents = [
            (shadows.view if is_last_look and not place.repeated_axes else shadows.take)(place)
            for place in self._outputs
        ]
        for span in self._fresh:
            shadows.drop(span)
        if any(cotangent is not None for cotangent in cotangents):
            for place, gradient in zip(self._inputs, shadows.pull(self, cotangents), strict=False):
                shadows.add(place, gradient)

    def require_whole_gradient(self, place: Place, shadows: Shadows) -> None:
        others = (other for other in self._outputs if other.span is not place.span)
        if self.is_program and any(shadows.view(other) is not None for other in others):
            raise RuntimeError(
                "this gradient is by one result of a compiled call, and may pass through another."
                " Take it inside the compiled function, or split that function in two."
            )

    def read_again(self, position: int, copy: Elements) -> None:
        """Records a copy of an input as if it had been made just before this node."""
        link = Node(unchanged, made=[copy])
        link.order = self.order - 0.5
        link.parents, link._inputs = [self.parents[position]], [self._inputs[position]]

    def release(self) -> None:
        if self.parents and self.pullback is not unchanged:
            self.pullback, self.parents = released, []


def unchanged(cotangents: list[NDArray | None]) -> Sequence[Any]:
    """The pullback of a copy."""
    return cotangents


def released(_: object) -> NoReturn:
    raise RuntimeError(
        "this needs values that an earlier `backward` has released. Give that call"
        " `retain_graph=True`, or `.detach()` what is carried from one step to the next."
    )


def failing(message: str) -> Pullback:
    def fail(_: object) -> NoReturn:
        raise RuntimeError(message)

    return fail


def ancestry(roots: Iterable[Node | None]) -> list[Node]:
    """The nodes and all that they depend on, oldest first."""
    found = {node for node in roots if node}
    pending = list(found)
    while pending:
        for parent in pending.pop().parents:
            if parent not in found:
                found.add(parent)
                pending.append(parent)
    return sorted(found, key=lambda node: node.order)


class Seed(NamedTuple):
    """Elements as they were at one time, which stays meaningful if they are overwritten."""

    node: Node
    place: Place

    @classmethod
    def of(cls, elements: Elements) -> Seed:
        assert elements.history.node
        return cls(elements.history.node, elements.place)


def sweep(
    outputs: Sequence[tuple[Seed, Any]],
    wanted: Sequence[Seed] | None,
    *,
    retain: bool,
    shadows: Shadows | None = None,
) -> list[NDArray | None]:
    """Pulls cotangents back to `wanted`, or else into the `grad` of every leaf."""
    nodes = ancestry(seed.node for seed, _ in outputs)
    to_run = set(nodes) if wanted is None else _descendants(nodes, {s.node for s in wanted})
    for node in nodes:
        if node.pullback is released and (wanted is None or _may_follow(node, wanted)):
            released(node)
    arriving: dict[Node, list[tuple[Place, Any]]] = {}
    for seed, cotangent in outputs:
        arriving.setdefault(seed.node, []).append((seed.place, cotangent))
    leaving: dict[Node, list[tuple[int, Place]]] = {}
    for position, seed in enumerate(wanted or ()):
        leaving.setdefault(seed.node, []).append((position, seed.place))

    shadows = shadows or Shadows()
    gradients: list[NDArray | None] = [None] * len(wanted or ())
    with np.errstate(all="ignore"):
        for node in reversed(nodes):
            for place, cotangent in arriving.get(node, ()):
                shadows.add(place, cotangent)
            for position, place in leaving.get(node, ()):
                node.require_whole_gradient(place, shadows)
                view = shadows.view(place)
                gradients[position] = None if view is None else view.copy()
            if node in to_run:
                node.run(shadows)
                if not retain:
                    node.release()
    return gradients


def _may_follow(node: Node, wanted: Sequence[Seed]) -> bool:
    return any(seed.node.order < node.order for seed in wanted)


def _descendants(nodes: Sequence[Node], sources: Collection[Node]) -> set[Node]:
    found: set[Node] = set()
    for node in nodes:
        if any(parent in found or parent in sources for parent in node.parents):
            found.add(node)
    return found
