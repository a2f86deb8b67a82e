"""The primitives that show an array's elements another way. None of them checks its arguments."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from refluent.ops import layout
from refluent.ops.builder import Unsupported, builder
from refluent.ops.graph import DType, Var, element_of
from refluent.ops.layout import Layout, static_shape
from refluent.ops.operands import dynamic_sizes, tensor_type, var_of
from refluent.ops.sizes import same_shape, same_size
from refluent.ops.values import Array, Scalar, Shape, Size, dtype_of


def _view(
    name: str, x: Array, shape: Shape, new: Layout, operands: Sequence[Var] = (), **attributes: Any
) -> Array:
    type_ = x.var.type._replace(shape=static_shape(shape))
    var = builder().pure(name, [x.var, *operands], type_, **attributes)
    return replace(x, var=var, shape=shape, layout=new, is_view=True)


def alias(x: Array) -> Array:
    """Another object for the same elements, as `x.view()` gives."""
    return replace(x, is_view=True)


def transpose(x: Array, permutation: Sequence[int]) -> Array:
    axes = list(permutation)
    if axes == sorted(axes):
        return alias(x)
    old = x.layout
    new = Layout(
        tuple(old.strides[a] for a in axes), tuple(map(axes.index, old.order)), old.is_dense
    )
    return _view("rf.transpose", x, tuple(x.shape[a] for a in axes), new, permutation=tuple(axes))


def window(
    x: Array,
    starts: Sequence[Size],
    sizes: Sequence[Size],
    steps: Sequence[Size],
    drop: Collection[int] = (),
) -> Array:
    """Evenly spaced elements along each axis. The axes in `drop` have size 1 and are left out."""
    kept = [axis for axis in range(x.ndim) if axis not in drop]
    shape = tuple(sizes[axis] for axis in kept)
    strides = [
        None if stride is None or isinstance(step, Scalar) else stride * step
        for stride, step in ((x.layout.strides[axis], steps[axis]) for axis in kept)
    ]
    new = layout.strided(shape, strides, [kept.index(a) for a in x.layout.order if a in kept])
    moving = [axis for axis in x.layout.order if not same_size(sizes[axis], 1)]
    if x.layout.is_dense and moving and all(same_size(steps[axis], 1) for axis in moving):
        inner = x.layout.order[x.layout.order.index(moving[0]) + 1 :]
        new = new._replace(is_dense=all(same_size(sizes[axis], x.shape[axis]) for axis in inner))
    lists = [dynamic_sizes(tuple(values)) for values in (starts, sizes, steps)]
    return _view(
        "rf.slice",
        x,
        shape,
        new,
        [var for values in lists for var in values],
        staticStarts=static_shape(starts),
        staticSizes=static_shape(sizes),
        staticSteps=static_shape(steps),
        drop=tuple(sorted(drop)),
        operandSegmentSizes=[1, *map(len, lists)],
    )


def broadcast(x: Any, shape: Shape, axes: Sequence[int] | None = None) -> Array:
    """Repeats a number or an array to a shape that it is known to broadcast to.

    Axis `i` becomes axis `axes[i]`; by default the last axes line up.
    """
    if not isinstance(x, Array):
        type_ = tensor_type(dtype_of(x), shape)
        var = builder().pure(
            "rf.broadcast", [var_of(x), *dynamic_sizes(shape)], type_, dimensions=()
        )
        return Array(var, dtype_of(x), shape, layout.strided(shape, [0] * len(shape)))
    places = tuple(range(len(shape) - x.ndim, len(shape)) if axes is None else axes)
    if same_shape(x.shape, shape) and list(places) == sorted(places):
        return alias(x)
    strides: list[int | None] = [0] * len(shape)
    stretch = []
    for axis, (size, place) in enumerate(zip(x.shape, places, strict=True)):
        strides[place] = x.layout.strides[axis]
        if isinstance(size, Scalar) and not same_size(size, shape[place]):
            stretch.append(axis)
            strides[place] = None
    new = layout.strided(shape, strides, [places[axis] for axis in x.layout.order])
    sources = dict(zip(places, x.shape, strict=True))
    if all(same_size(size, sources.get(axis, 1)) for axis, size in enumerate(shape)):
        new = new._replace(is_dense=x.layout.is_dense)
    return _view(
        "rf.broadcast",
        x,
        shape,
        new,
        dynamic_sizes(shape),
        dimensions=places,
        stretch=tuple(stretch),
    )


def assume_shape(x: Array, shape: Shape) -> Array:
    """The same array, with sizes that the program has checked to be equal to its own."""
    if static_shape(shape) == static_shape(x.shape):
        return replace(x, shape=shape)
    return replace(window(x, [0] * x.ndim, shape, [1] * x.ndim), layout=x.layout, is_view=x.is_view)


def diagonal(x: Array) -> Array:
    """The diagonal of the last two axes, whose sizes are the same."""
    *outer, rows, columns = x.layout.strides
    stride = None if rows is None or columns is None else rows + columns
    order = dict.fromkeys(min(axis, x.ndim - 2) for axis in x.layout.order)
    shape = x.shape[:-1]
    return _view("rf.diagonal", x, shape, layout.strided(shape, [*outer, stride], order))


def reinterpret(x: Array, dtype: DType, part: int = 0) -> Array:
    """Sees each element's bytes, or the `part`-th piece of them, as a dtype that is no wider."""
    if element_of(dtype) == element_of(x.dtype):
        return replace(x, dtype=dtype, is_view=True)
    ratio = x.dtype.itemsize // dtype.itemsize
    strides = [None if stride is None else stride * ratio for stride in x.layout.strides]
    new = x.layout if ratio == 1 else layout.strided(x.shape, strides, x.layout.order)
    type_ = x.var.type._replace(element=element_of(dtype))
    var = builder().pure("rf.reinterpret", [x.var], type_, part=part)
    return replace(x, var=var, dtype=dtype, layout=new, is_view=True)


def reshape(x: Array, shape: Shape) -> Array:
    """Regroups the elements in row-major order: as a view exactly where NumPy makes one.

    The number of elements must not change.
    """
    old_axes, new_axes = _non_unit_axes(x.shape), _non_unit_axes(shape)
    if same_shape([x.shape[a] for a in old_axes], [shape[a] for a in new_axes]):
        # Unit axes come and go as a slice and a broadcast, which do not get in fusion's way.
        if len(old_axes) < x.ndim:
            units = set(range(x.ndim)) - set(old_axes)
            x = window(x, [0] * x.ndim, x.shape, [1] * x.ndim, units)
        return broadcast(x, shape, new_axes)
    new = _reshaped_layout(x, shape)
    if new is not None:
        return _view("rf.reshape", x, shape, new, dynamic_sizes(shape))
    copy = Array(var_of(x), x.dtype, x.shape, layout.dense(x.shape))
    return _view("rf.reshape", copy, shape, layout.dense(shape), dynamic_sizes(shape))


def _non_unit_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if not same_size(size, 1)]


def _reshaped_layout(x: Array, shape: Shape) -> Layout | None:
    """The layout of `x` seen in this shape, or None if that takes a copy."""
    if x.layout.is_row_major:
        return layout.dense(shape)
    old = [(x.shape[axis], x.layout.strides[axis]) for axis in _non_unit_axes(x.shape)]
    if len(old) == 1:
        step, unit = old[0][1], layout.dense(shape)
        scaled = [None if None in (step, s) else (step or 0) * (s or 0) for s in unit.strides]
        return layout.strided(shape, scaled, unit.order)
    known = [(n, stride) for n, stride in old if isinstance(n, int) and stride is not None]
    sizes = [size for size in shape if isinstance(size, int)]
    if len(known) < len(old) or len(sizes) < len(shape):
        if not x.is_ref:
            return None
        raise Unsupported(
            "whether this reshape is a view or a copy depends on sizes found at run time",
            "Call `.copy()` on the array first.",
        )
    strides = [0] * len(sizes)
    available, stride = 1, 0
    for axis in reversed(range(len(sizes))):
        if available == 1 and known:
            available, stride = known.pop()
        while available % sizes[axis]:
            size, outer_stride = known.pop()
            if outer_stride != stride * available:
                return None
            available *= size
        strides[axis] = stride
        available, stride = available // sizes[axis], stride * sizes[axis]
    return layout.strided(shape, strides)
