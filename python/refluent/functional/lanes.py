"""Captures `vmap` as a rolled loop, which `--rf-vmap` later runs together where it can."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from refluent.capture import calls, functions, lists, loops, tensors, trees
from refluent.capture.context import capture
from refluent.capture.objects import (
    Applied,
    Closure,
    ExternalFunction,
    Mutable,
    Opaque,
    Union,
    describe_type,
    is_constant,
    new_list,
)
from refluent.capture.transformed import apply_transform
from refluent.functional import axes
from refluent.functional.axes import Axes, Containers, Place
from refluent.ops import integers, memory, views
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.graph import Block, Node, Var, now
from refluent.ops.sizes import MAXIMUM_SIZE, same_size
from refluent.ops.values import Array, Scalar, Size, dtype_of, is_number, shape_of

_SCALAR_OPS = ("rf.unary", "rf.binary", "rf.compare", "rf.select", "rf.cast")


_ARGUMENTS = Containers(lambda value: trees.children(capture().narrow(value)), trees.build)
_RESULTS = Containers(lambda value: trees.children(_one_structure(value)), trees.build)


def capture_lanes(
    function: Any, args: Sequence[Any], kwargs: dict[str, Any], in_axes: Axes, out_axes: Axes
) -> Any:
    flow, names = capture(), _parameter_names(function)
    places: list[Place] = []
    _ARGUMENTS.map_arguments(places.append, names, args, kwargs, in_axes)
    mapped = [p._replace(value=flow.narrow(p.value)) for p in places if p.axis is not None]
    if union := next((p.value for p in mapped if isinstance(p.value, Union)), None):
        return flow.split(union, lambda _: capture_lanes(function, args, kwargs, in_axes, out_axes))
    batch = _Batch(_lane_count(mapped), out_axes)

    def trip(_: Any, lane: Scalar) -> None:
        batch.begin()
        row = functools.partial(_argument, lane)
        positional, keywords = _ARGUMENTS.map_arguments(row, names, args, kwargs, in_axes)
        result = calls.call(function, positional, keywords)
        flow.location = location
        batch.keep(result, lane)

    location = flow.location
    with flow.visiting("vmap"):
        loops.roll(trip, batch.count, (), can_unroll=False)
    loop = next(node for node in reversed(flow.block.nodes) if node.name == "rf.for")
    loop.attributes["rf.vmap"] = True
    return batch.result()


def _parameter_names(function: Any) -> list[str]:
    if isinstance(function, Applied) and function.parts[0] is apply_transform:
        return _parameter_names(function.parts[2])
    if isinstance(function, Applied):
        given = len(function.parts) - len(function.static) - 1
        return _parameter_names(function.parts[0])[given:]
    if isinstance(function, ExternalFunction):
        code = function.source.value.__code__
        return list(code.co_varnames[: code.co_argcount])
    if isinstance(function, Closure):
        signature = function.static[0].node.args
        return [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    return []


def _lane_count(mapped: Sequence[Place]) -> Size:
    if not mapped:
        raise axes.nothing_mapped()
    sizes: list[Size] = []
    for place in mapped:
        value = place.value
        if isinstance(value, Opaque):
            raise Unsupported(f"{place.name} is not an array that compiled code can map over")
        if not isinstance(value, Array):
            raise axes.not_an_array(place, describe_type(value), is_number=is_number(value))
        sizes.append(value.shape[place.axis_among(value.ndim, "in_axes")])
    count = next((size for size in sizes if isinstance(size, int)), sizes[0])
    for size in sizes:
        if not same_size(size, count):
            capture().require(size == count, ValueError, axes.unequal_sizes(mapped), *sizes)
    return count


def _row(x: Array, axis: int, lane: Size) -> Array:
    starts = [lane if a == axis else 0 for a in range(x.ndim)]
    sizes = [1 if a == axis else size for a, size in enumerate(x.shape)]
    return views.window(x, starts, sizes, [1] * x.ndim, [axis])


def _argument(lane: Scalar, place: Place) -> Any:
    if place.axis is None:
        return place.value
    x = capture().narrow(place.value)
    row = memory.load(x, [lane]) if x.ndim == 1 else _row(x, place.axis % x.ndim, lane)
    return tensors.like(x, row)


def _one_structure(value: Any) -> Any:
    """Leaves to Python any path on which a result is built another way, as a bare `return` is."""
    flow = capture()
    value = flow.narrow(value)
    if not isinstance(value, Union) or trees.is_numeric(value):
        return value
    options = value.options.values()
    usual: Callable[[Any], bool] = trees.is_numeric
    if not any(map(usual, options)):
        first = next(option for option in options if option is not None)
        usual = lambda option: option is first  # noqa: E731
    reason = "a lane of vmap gave a result whose structure is not the usual one"
    flow.assume(flow.test_options(value, usual), reason, TypeError)
    return flow.narrow(value)


@dataclass
class _Batch:
    """Collects the lanes' results. Only the last walk of the loop's body counts."""

    count: Size
    out_axes: Axes
    # For each lane, the results whose shapes are known only inside it.
    ragged: Mutable = field(default_factory=new_list)
    start: int = field(default_factory=now)
    body: Block = field(init=False)
    # The result with blank leaves, unless no lane ends; and what makes each leaf afterwards.
    outline: trees.Structure | None = None
    finishers: list[Callable[[], Any]] = field(default_factory=list)

    def begin(self) -> None:
        self.body, self.outline, self.finishers = capture().block, None, []

    def keep(self, result: Any, lane: Scalar) -> None:
        unsized: list[Any] = []
        visit = functools.partial(self._keep_leaf, lane, unsized)
        blanks = _RESULTS.map_result(visit, result, self.out_axes)
        if unsized:
            lists.append(self.ragged, tuple(unsized))
        self.outline = trees.flatten(blanks)[1]

    def result(self) -> Any:
        if self.outline is None:
            raise Throw(ValueError(axes.NO_LANES))
        return trees.unflatten(self.outline, [finish() for finish in self.finishers])

    def _keep_leaf(self, lane: Scalar, unsized: list[Any], place: Place) -> Any:
        value = capture().narrow(place.value)
        if place.axis is None and self._is_from_outside(value):
            self.finishers.append(lambda: value)
            return ...
        if not trees.is_numeric(value):
            if place.axis is None or isinstance(value, Opaque):
                raise Unsupported(f"{place.name} of vmap is not an array or a number")
            raise axes.not_stackable(place, describe_type(value))
        value = trees.unified(value)
        sizes = [None] if isinstance(value, Union) else list(map(self._hoisted, shape_of(value)))
        if any(size is None for size in sizes):
            self.finishers.append(functools.partial(self._stack, len(unsized), place))
            unsized.append(calls.call(np.array, [value]))
            return ...
        axis = place.axis_among(len(sizes) + 1, "out_axes")
        rows = self._allocate(dtype_of(value), (*sizes[:axis], self.count, *sizes[axis:]))
        if sizes:
            memory.write(views.assume_shape(_row(rows, axis, lane), value.shape), value)
        else:
            memory.store(rows, [lane], value)
        self.finishers.append(functools.partial(self._finish, rows, place))
        return ...

    def _is_from_outside(self, value: Any) -> bool:
        if isinstance(value, Array | Scalar):
            return value.var.born < self.start
        if isinstance(value, Mutable):
            return value.born < self.start
        return is_constant(value) or isinstance(value, Opaque | ExternalFunction)

    def _outside[T](self, make: Callable[[], T]) -> T:
        """Captures ops ahead of the loop, which has not been added yet."""
        flow = capture()
        inside, flow.block = flow.block, self.body.parent or flow.block
        try:
            return make()
        finally:
            flow.block = inside

    def _allocate(self, dtype: Any, shape: tuple[Any, ...]) -> Array:
        return self._outside(lambda: memory.allocate(dtype, shape))

    def _hoisted(self, size: Size) -> Size | None:
        """The same size, computed ahead of the loop, if it follows from what is known there."""
        if not isinstance(size, Scalar) or size.var.born < self.start:
            return size
        made_by = {var: node for node in self.body.walk() for var in node.results}

        @functools.cache
        def hoist(var: Var) -> Var | None:
            node: Node | None = made_by.get(var)
            if var.born < self.start:
                return var
            if node is None or node.name not in _SCALAR_OPS:
                return None
            operands = [found for found in map(hoist, node.operands) if found]
            if len(operands) < len(node.operands):
                return None
            return capture().add(node.name, operands, [var.type], **node.attributes).results[0]

        def clamped() -> Any:
            # The lane's own checks come later.
            var = hoist(size.var)
            unchecked = var and replace(size, var=var, bounds=None, origin=None)
            return var and integers.minimum(integers.maximum(unchecked, 0), MAXIMUM_SIZE)

        found: Size | None = self._outside(clamped)
        return found

    def _stack(self, position: int, place: Place) -> Any:
        message = axes.ragged(place.name)
        rows = functions.enter(_stack_column, [self.ragged, position, message], {})

        def finish(rows: Array) -> Any:
            if axis := place.axis_among(rows.ndim, "out_axes"):
                moved = views.transpose(rows, [*range(1, axis + 1), 0, *range(axis + 1, rows.ndim)])
                rows = memory.stored(memory.copy(moved, range(rows.ndim)))
            return self._finish(rows, place)

        return capture().split(rows, finish)

    def _finish(self, rows: Array, place: Place) -> Any:
        if place.axis is None:
            rows = functions.enter(_common_row, [rows, axes.differs(place.name)], {})
        return tensors.like(place.value, rows)


def _stack_column(lanes: list[tuple[Any, ...]], position: int, message: str) -> Any:
    if not lanes:
        raise ValueError(axes.NO_LANES)
    first = lanes[0][position]
    rows = np.empty((len(lanes), *first.shape), first.dtype)
    for lane, results in enumerate(lanes):
        if results[position].shape != first.shape:
            raise ValueError(message)
        rows[lane] = results[position]
    return rows


def _common_row(rows: Any, message: str) -> Any:
    if len(rows) == 0:
        raise ValueError(axes.NO_LANES)
    first = rows[0]
    if not np.all((rows == first) | ((rows != rows) & (first != first))):
        raise ValueError(message)
    return first.copy() if rows.ndim > 1 else first
