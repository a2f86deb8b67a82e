"""The batching rule of each op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from refluent.ops.graph import Node, Var

if TYPE_CHECKING:
    from refluent.transforms.batching.batcher import Batcher
    from refluent.transforms.batching.plan import Plan

type Condition = Callable[[Plan, Node], bool]
type Emit = Callable[[Batcher, Node], Var | Sequence[Var] | None]


class Rule(NamedTuple):
    """What becomes of an op that involves a value which differs between lanes."""

    # Where this is false, the op runs in a loop over the lanes.
    applies: Condition
    # Gives the results, with the lanes along a new first axis of each that varies.
    emit: Emit | None


# An op with no `emit` makes or uses something that lanes cannot hold side by side.
RULES: dict[str, Rule] = dict.fromkeys(
    (
        *("rf.iota", "rf.address"),
        *("rf.list_new", "rf.list_set", "rf.list_get", "rf.list_clear"),
    ),
    Rule(lambda *_: False, None),
)


def rule[F: Emit](*names: str, applies: Condition = lambda *_: True) -> Callable[[F], F]:
    def register(emit: F) -> F:
        RULES.update(dict.fromkeys(names, Rule(applies, emit)))
        return emit

    return register


def shared_from(first: int, last: int | None = None) -> Condition:
    """That these operands are the same in every lane."""
    return lambda plan, node: plan.varying.isdisjoint(node.operands[first:last])
