"""Batching rules for views, elements and storage."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from refluent.ops.graph import Node, Var
from refluent.transforms.batching.array_rules import shifted, with_lanes
from refluent.transforms.batching.independence import lane_axes
from refluent.transforms.batching.products import moved
from refluent.transforms.batching.table import rule, shared_from
from refluent.transforms.emitter import Size, slice_lists

if TYPE_CHECKING:
    from refluent.transforms.batching.batcher import Batcher
    from refluent.transforms.batching.plan import Plan

_DENSE = ("rf.ref", "rf.alloc", "rf.slot")


@rule("rf.diagonal", "rf.reinterpret", "rf.watch", "rf.detach", "rf.read")
@rule("rf.slot", applies=shared_from(1))
def _unchanged(b: Batcher, node: Node) -> Sequence[Var]:
    return b.like(node, list(map(b.get, node.operands)))


@rule("rf.dim")
def _dim(b: Batcher, node: Node) -> Var:
    return b.e.var(b.shape(node.operands[0])[node.attributes["dimension"]])


@rule("rf.transpose")
def _transpose(b: Batcher, node: Node) -> Var:
    return b.e.transpose(b.get(node.operands[0]), (0, *shifted(node.attributes["permutation"])))


@rule("rf.broadcast", applies=shared_from(1))
def _broadcast(b: Batcher, node: Node) -> Sequence[Var]:
    source, *sizes = map(b.get, node.operands)
    return b.like(
        node,
        [source, *b.count_operand, *sizes],
        dimensions=(0, *shifted(node.attributes["dimensions"])),
        stretch=shifted(node.attributes.get("stretch", ())),
    )


def _can_regroup(plan: Plan, node: Node) -> bool:
    """With a dynamic size, a ref's elements must be evenly spaced, from lane to lane too."""
    source, *sizes = node.operands
    made = plan.definitions.get(source)
    is_static = plan.is_count_static and not sizes and None not in source.type.shape
    is_dense = source.type.kind == "tensor" or bool(made and made.name in _DENSE)
    return (is_static or is_dense) and plan.varying.isdisjoint(sizes)


@rule("rf.reshape", applies=_can_regroup)
def _reshape(b: Batcher, node: Node) -> Sequence[Var]:
    source, *sizes = map(b.get, node.operands)
    return b.like(node, [source, *b.count_operand, *sizes])


def _is_view(plan: Plan, node: Node, array: Var, starts: Sequence[Size]) -> bool:
    """Whether the places that the lanes index are evenly spaced."""
    varying = {axis for axis, start in enumerate(starts) if start in plan.varying}
    is_own_row = len(varying) == 1 and varying == lane_axes(node, plan.lane)
    return not varying or (is_own_row and array not in plan.varying)


def _view(b: Batcher, array: Var, lists: Sequence[Sequence[Size]], drop: Collection[int]) -> Var:
    e, source = b.e, b.get(array)
    starts, sizes, steps = (list(map(b.size, values)) for values in lists)
    if b.varies(array):
        return b.viewed(
            array,
            lambda x, count: e.slice(
                x, [0, *starts], [count, *sizes], [1, *steps], shifted([*drop])
            ),
        )
    axis = list(map(b.varies, lists[0])).index(True)
    starts[axis], sizes[axis], steps[axis] = b.first, b.count, 1
    rows = e.slice(source, starts, sizes, steps, set(drop) - {axis})
    place = axis - sum(other < axis for other in drop)
    rows = moved(e, rows, place, 0)
    if axis in drop:
        return rows
    shape = list(e.shape(rows))
    shape.insert(place + 1, 1)
    return e.broadcast(rows, shape, [a for a in range(len(shape)) if a != place + 1])


def _can_slice(plan: Plan, node: Node) -> bool:
    source, (starts, sizes, steps) = node.operands[0], slice_lists(node)
    is_placed = source.type.kind == "tensor" or _is_view(plan, node, source, starts)
    return is_placed and plan.varying.isdisjoint([*sizes, *steps])


@rule("rf.slice", applies=_can_slice)
def _slice(b: Batcher, node: Node) -> Var:
    e, source, drop = b.e, node.operands[0], node.attributes.get("drop", ())
    starts, sizes, steps = lists = slice_lists(node)
    if _is_view(b.plan, node, source, starts):
        return _view(b, source, lists, drop)
    # The axes whose starts vary are left whole and put first, to be gathered from.
    gathered = [axis for axis, start in enumerate(starts) if b.varies(start)]
    whole = [0] * len(starts), b.shape(source), [1] * len(starts)
    lead: list[list[Size]] = [[0], [b.count], [1]] if b.varies(source) else [[], [], []]
    shift = len(lead[0])
    for values, own, all_ in zip(lead, lists, whole, strict=True):
        values += [all_[a] if a in gathered else b.size(size) for a, size in enumerate(own)]
    dropped = [axis + shift for axis in drop if axis not in gathered]
    window = e.slice(b.get(source), lead[0], lead[1], lead[2], dropped)
    left = [axis for axis in range(len(starts)) if axis in gathered or axis not in drop]
    order = [*gathered, *(axis for axis in left if axis not in gathered)]
    window = e.transpose(window, [*range(shift), *(left.index(axis) + shift for axis in order)])

    spanned = [axis for axis in gathered if axis not in drop]
    shape = (b.count, *(b.size(sizes[axis]) for axis in spanned))
    indices = []
    for axis in gathered:
        index = e.broadcast(e.var(b.size(starts[axis])), shape, [0])
        if axis in spanned:
            offsets = e.positions(shape, spanned.index(axis) + 1)
            index = e.binary("add", index, e.binary("mul", offsets, b.size(steps[axis])))
        indices.append(index)
    kept = [axis for axis in order if axis not in drop]
    result = e.gather(window, with_lanes(b, source, indices))
    return e.transpose(result, (0, *shifted([kept.index(axis) for axis in sorted(kept)])))


def _elements(b: Batcher, node: Node, array: Var, indices: Sequence[Var]) -> Var | None:
    """Each lane's element, if a view can show them."""
    if not _is_view(b.plan, node, array, indices):
        return None
    starts = [index if b.varies(index) else b.e.size(index) for index in indices]
    return _view(b, array, [starts, [1] * len(starts), [1] * len(starts)], range(len(starts)))


@rule("rf.extract", "rf.load")
def _load(b: Batcher, node: Node) -> Var:
    e, (array, *indices) = b.e, node.operands
    view = _elements(b, node, array, indices)
    value = view or b.get(array)
    value = b.read(value) if node.name == "rf.load" else value
    if view:
        return value
    return e.gather(value, with_lanes(b, array, list(map(b.lifted, indices))))


@rule("rf.store")
def _store(b: Batcher, node: Node) -> None:
    value, array, *indices = node.operands
    if view := _elements(b, node, array, indices):
        b.e.write(b.get(value), view)
    else:
        places = with_lanes(b, array, list(map(b.lifted, indices)))
        b.e.scatter(b.lifted(value), b.get(array), places)


def _order_cannot_show(plan: Plan, node: Node) -> bool:
    """Only vectors are copied element by element, which matters if they overlap."""
    read = plan.definitions.get(plan.aliases.base(node.operands[0]))
    if "rf.in_order" not in node.attributes or not read or read.name != "rf.read":
        return True
    source, target = (
        {root if root in plan.definitions else None for root in plan.aliases.roots(ref)}
        for ref in (read.operands[0], node.operands[1])
    )
    return source.isdisjoint(target)


@rule("rf.write", applies=_order_cannot_show)
def _write(b: Batcher, node: Node) -> None:
    value, target = node.operands
    b.e.write(b.spread(value, b.shape(target)), b.get(target))


@rule("rf.scatter")
def _scatter(b: Batcher, node: Node) -> None:
    value, target, *indices = node.operands
    places = with_lanes(b, target, list(map(b.lifted, indices)))
    b.like(node, [b.lifted(value), b.get(target), *places])


@rule("rf.ref")
def _ref(b: Batcher, node: Node) -> Var:
    return b.e.ref(b.lifted(node.operands[0]))


@rule("rf.alloc", applies=shared_from(0))
def _alloc(b: Batcher, node: Node) -> Sequence[Var]:
    return b.like(node, [*b.count_operand, *map(b.get, node.operands)])


def _has_lanes_apart(plan: Plan, node: Node) -> bool:
    model = node.operands[0]
    base = plan.aliases.base(model)
    made = plan.definitions.get(base)
    is_given = not made and plan.aliases.roots(base) == {base}
    is_plain = is_given or bool(made and made.name in (*_DENSE, "rf.tape"))
    return model in plan.varying and is_plain and base not in plan.around.repeating


rule("rf.alloc_like", applies=_has_lanes_apart)(_unchanged)
# The size of a tape's rows is part of its type.
rule("rf.tape", applies=lambda plan, _: plan.is_count_static)(_unchanged)
