"""Whether batched ops beat a loop over lanes, and how many lanes to batch at once."""

from __future__ import annotations

from refluent.ops.graph import Var
from refluent.transforms.batching.plan import Plan, Stretch
from refluent.transforms.batching.products import elements, shares_a_matrix
from refluent.transforms.emitter import Size, dtype_for
from refluent.transforms.program import ELEMENTWISE, LOOPS, VIEWS, WRITES, walk_with_callees

# In elements: an array that a lane keeps in registers.
SMALL_ARRAY = 16
# In bytes, for one array of a chunk of lanes.
CHUNK_BUDGET = 64 << 20
# What a size found at run time is taken to be, when judging memory.
_CAUTIOUS_SIZE = 1024


def _bytes(var: Var) -> int:
    return elements(var.type.shape, _CAUTIOUS_SIZE) * dtype_for(var.type.element).itemsize


def _blurs_failures(plan: Plan) -> bool:
    """Whether batching could change which exception is raised, or what earlier lanes wrote."""
    checks = sum(node.name == "rf.check" for node in walk_with_callees(plan.body.nodes))
    makers = (plan.around.definitions.get(plan.around.base(ref)) for ref in plan.aliases.writes)
    return checks > 1 or (checks == 1 and not all(makers))


def is_worth_batching(plan: Plan) -> bool:
    """A lane that loops is best left in one core's cache, unless lanes can share a product."""
    steps = list(plan.batched())
    nodes = [step for step in steps if not isinstance(step, Stretch)]
    if any(shares_a_matrix(plan, node) for node in nodes):
        return True
    if len(nodes) < len(steps) or any(n.name in LOOPS or n.name == "func.call" for n in nodes):
        return False
    if _blurs_failures(plan):
        return False
    sizes = [elements(var.type.shape) for node in nodes for var in node.results]
    return not 1 < max(sizes, default=1) <= SMALL_ARRAY


def chunk_size(plan: Plan, count: Size) -> int | None:
    """None if all the lanes fit at once, as they do if no array is much larger than those given."""
    made, given = 1, 0
    nodes = [step for step in plan.batched() if not isinstance(step, Stretch)]
    # An elementwise result that is only ever reduced is never stored.
    stored = {
        var
        for node in walk_with_callees(plan.body.nodes)
        if node.name != "rf.reduce"
        for var in node.operands
    }
    for node in nodes:
        arrays = [var for var in node.results if var in plan.varying]
        is_fused = node.name in ELEMENTWISE and stored.isdisjoint(arrays)
        if node.name not in VIEWS and not is_fused:
            made = max(made, 0, *map(_bytes, arrays))
        if plan.lane in node.operands:
            given += sum(map(_bytes, node.operands[:1] if node.name in WRITES else arrays))
    # How far a tape will grow is not known, and all the lanes of a chunk hold theirs at once.
    made = max(made, 0, *(_bytes(var) for var in plan.tapes if var in plan.varying))
    most = max(CHUNK_BUDGET // made, 1)
    if made <= 4 * max(given, 8) or (isinstance(count, int) and count <= most):
        return None
    divisors = (n for n in range(most, most // 2, -1) if isinstance(count, int) and not count % n)
    return next(divisors, most)
