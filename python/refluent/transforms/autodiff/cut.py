"""Chooses the cheapest values to store, given that the rest can be recomputed from them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from refluent.ops.graph import Var

# Each value is an edge from its near side, where it is needed, to its far side.
type Side = tuple[Var, bool]


def cheapest_cut(
    needed: Iterable[Var],
    cost: Callable[[Var], float],
    inputs: Callable[[Var], Sequence[Var] | None],
) -> set[Var]:
    """A minimum cut, as near to the needed values as can be.

    `inputs` gives what recomputing a value would need, or None if that is not to be done.
    """
    residual: dict[Side, dict[Side, float]] = defaultdict(dict)
    ends: set[Side] = set()
    starts = [(var, False) for var in needed]
    pending, seen = [var for var, _ in starts], {var for var, _ in starts}
    while pending:
        var = pending.pop()
        residual[var, False][var, True] = cost(var)
        sources = inputs(var)
        if sources is None:
            ends.add((var, True))
        for source in sources or ():
            residual[var, True][source, False] = math.inf
            if source not in seen:
                seen.add(source)
                pending.append(source)

    # What a failed search reached can lead to no end, however the flow grows elsewhere.
    saturated: set[Side] = set()
    for start in starts:
        while start not in saturated:
            came_from, queue = {start: start}, [start]
            for side in queue:
                if side in ends:
                    _augment(residual, came_from, side)
                    break
                for step, room in residual[side].items():
                    if room > 0 and step not in came_from and step not in saturated:
                        came_from[step] = side
                        queue.append(step)
            else:
                saturated.update(queue)
    return {var for var, is_far in saturated if not is_far and (var, True) not in saturated}


def _augment(
    residual: dict[Side, dict[Side, float]], came_from: dict[Side, Side], end: Side
) -> None:
    path = []
    while came_from[end] != end:
        path.append((came_from[end], end))
        end = came_from[end]
    flow = min(residual[a][b] for a, b in path)
    for a, b in path:
        residual[a][b] -= flow
        residual[b][a] = residual[b].get(a, 0) + flow
