"""`reduce`, `accumulate`, `outer` and `at`, on which NumPy's reductions are built."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from refluent.ops import arrays, elementwise, integers, layout, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.graph import DType
from refluent.ops.library import conversion, indexing, real_formulas, ufuncs
from refluent.ops.library.complex_formulas import join, parts
from refluent.ops.library.python_numbers import ABSENT, natively, specimen
from refluent.ops.operands import tensor_of
from refluent.ops.registry import implements, interpreted
from refluent.ops.sizes import element_count, same_shape
from refluent.ops.values import BOOL, Array, Shape, dtype_of, is_number, shape_of, supported

# The primitive that combines numbers as each ufunc does, and the one for bools.
_COMBINERS: dict[np.ufunc, tuple[str, str]] = {
    np.add: ("add", "bit_or"),
    np.multiply: ("mul", "bit_and"),
    np.maximum: ("max", "bit_or"),
    np.minimum: ("min", "bit_and"),
    np.fmax: ("max", "bit_or"),
    np.fmin: ("min", "bit_and"),
    **dict.fromkeys((np.bitwise_and, np.logical_and), ("bit_and", "bit_and")),
    **dict.fromkeys((np.bitwise_or, np.logical_or), ("bit_or", "bit_or")),
    **dict.fromkeys((np.bitwise_xor, np.logical_xor), ("bit_xor", "bit_xor")),
}


def tensor(x: Any) -> Array:
    """What an array-like holds now, as an array even if it is a number."""
    array = conversion.asarray(x)
    return Array(tensor_of(array), array.dtype, array.shape, array.layout)


def spread(mask: Any, shape: Shape) -> Array:
    """A `where=` mask in the shape of the array that is reduced."""
    if len(shape_of(mask)) > len(shape):
        raise Throw(
            ValueError("input operand has more dimensions than allowed by the axis remapping")
        )
    return views.broadcast(conversion.fitted(mask, shape) if shape_of(mask) else mask, shape)


def reduced_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    axis = builder().concrete(axis, "an axis")
    if isinstance(axis, list | Array):
        raise Unsupported("an axis must be an integer or a tuple of integers")
    if not ndim and is_number(axis) and axis in (0, -1):
        return ()
    return conversion.normalize_axes(axis, ndim)


def kept_shape(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def with_unit_axes(reduced: Any, shape: Shape, axes: Sequence[int]) -> Any:
    """Puts back, with size 1, the axes that were reduced from an array of this shape."""
    if not shape:
        return reduced
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    target = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return memory.copy(views.broadcast(reduced, target, kept))


def deliver(result: Any, out: Any) -> Any:
    """Gives a result, in `out` if there is one."""
    if isinstance(out, tuple) and len(out) == 1:
        (out,) = out
    if out is None:
        return result
    ufuncs.check_output(out)
    if out.dtype != dtype_of(result):
        raise Unsupported("`out` must have the dtype of the result", "Pass `dtype` too.")
    if not same_shape(shape_of(result), out.shape):
        # Some functions broadcast to `out` and others raise.
        fits = conversion.shapes_equal(shape_of(result), out.shape)
        if fits is False:
            raise Unsupported("`out` must have the shape of the result")
        builder().assume(fits, "`out` does not have the shape of the result", ValueError)
    memory.write(out, result)
    return out


def _combiner(ufunc: np.ufunc, dtype: DType) -> str | None:
    """The primitive that does the ufunc's work, if there is one."""
    skips_nan = ufunc in (np.fmax, np.fmin) and dtype.kind == "f"
    if ufunc not in _COMBINERS or dtype.kind == "c" or skips_nan:
        return None
    return _COMBINERS[ufunc][dtype == BOOL]


def flattened(x: Array, axes: Sequence[int]) -> Array:
    """Makes these axes into one, which comes first."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    count = element_count([x.shape[axis] for axis in axes])
    return views.reshape(views.transpose(x, [*axes, *kept]), (count, *kept_shape(x.shape, axes)))


@interpreted
def _fold(ufunc: np.ufunc, total: Any, rows: Any, mask: Any, start: int) -> None:
    for index in range(start, len(rows)):
        ufunc(total, rows[index], out=total, where=True if mask is None else mask[index])


@interpreted
def _fold_in_place(ufunc: np.ufunc, rows: Any) -> None:
    for index in range(1, len(rows)):
        rows[index] = ufunc(rows[index - 1], rows[index])


def _reduce_in_order(ufunc: np.ufunc, x: Array, axes: Sequence[int], first: Any, mask: Any) -> Any:
    rows = memory.stored(memory.copy(flattened(x, axes)))
    masks = None if mask is True else memory.stored(memory.copy(flattened(mask, axes)))
    seed = rows[0] if first is None else first
    total = memory.stored(memory.copy(views.broadcast(seed, rows.shape[1:])))
    _fold(ufunc, total, rows, masks, int(first is None))
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    order = [kept.index(a) for a in layout.common_order(x.ndim, [x.layout.order]) if a in kept]
    return memory.copy(total, order) if kept else memory.load(total, ())


def _reduce_at_once(ufunc: np.ufunc, x: Array, axes: Sequence[int]) -> Any:
    """The reduction in any order, or None if it takes a loop."""
    if x.dtype.kind == "c" and ufunc is np.add:
        return join(*(arrays.reduce("add", part, axes) for part in parts(x)))
    if x.dtype == ufuncs.HALF and ufunc in (np.add, np.multiply):
        wide = _reduce_at_once(ufunc, elementwise.cast(x, ufuncs.SINGLE), axes)
        return elementwise.cast(wide, x.dtype)
    if x.dtype.kind == "f" and ufunc in (np.fmax, np.fmin):
        is_missing, neutral = x != x, -np.inf if ufunc is np.fmax else np.inf
        numbers = elementwise.select(is_missing, neutral, x)
        extreme = arrays.reduce(_COMBINERS[ufunc][0], numbers, axes)
        return elementwise.select(arrays.reduce("bit_and", is_missing, axes), np.nan, extreme)
    kind = _combiner(ufunc, x.dtype)
    return arrays.reduce(kind, x, axes) if kind else None


def reduce(
    ufunc: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = ABSENT,
    where: Any = True,
) -> Any:
    x, mask = tensor(array), ufuncs.mask_of(where)
    axes = reduced_axes(axis, x.ndim)
    options = {} if initial is ABSENT else {"initial": specimen(initial)}
    if mask is not True:
        options["where"] = specimen(mask)
    trial = natively(ufunc.reduce, specimen(x), axes, dtype, **options)
    x = elementwise.cast(x, supported(trial.dtype))
    if mask is not True:
        mask = spread(mask, x.shape)

    is_seeded = initial is not ABSENT and initial is not None
    identity = ufunc.identity if initial is ABSENT else None
    first = conversion.convert_number(initial, x.dtype, as_element=True) if is_seeded else None
    if identity is not None:
        first = np.array(identity).astype(x.dtype)[()]
    if first is None:
        is_filled = integers.compare("gt", element_count([x.shape[a] for a in axes]), 0)
        message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        builder().require(is_filled, ValueError, message)

    selected = x
    if mask is not True:
        # An extreme is not changed by meeting its initial value again.
        neutral = first if ufunc.identity is None else np.array(ufunc.identity).astype(x.dtype)[()]
        selected = elementwise.select(mask, x, neutral)
    result = _reduce_at_once(ufunc, selected, axes) if axes else None
    if result is None and not axes and (mask is True or ufunc in _COMBINERS):
        result = ufuncs.contents(selected)
        result = ufuncs.fresh(result, x.shape, [x]) if first is None else ufunc(first, result)
    elif result is None:
        result = _reduce_in_order(ufunc, x, axes, first, mask)
    elif is_seeded:
        result = ufunc(first, result)
    if conversion.known_flag(keepdims, "keepdims"):
        result = with_unit_axes(result, x.shape, axes)
    return deliver(result, out)


def accumulate(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    x = tensor(array)
    axis = builder().concrete(axis, "an axis")
    x = elementwise.cast(x, supported(natively(ufunc.accumulate, specimen(x), axis, dtype).dtype))
    (axis,) = conversion.normalize_axes(axis, x.ndim)
    if kind := _combiner(ufunc, x.dtype):
        result = arrays.scan(kind, x, axis)
    elif ufunc is np.add:
        result = join(*(arrays.scan("add", part, axis) for part in parts(x)))
    else:
        result = memory.stored(memory.copy(x))
        _fold_in_place(
            ufunc, views.transpose(result, [axis, *(a for a in range(x.ndim) if a != axis)])
        )
    return deliver(ufuncs.fresh(result, x.shape, [x]), out)


def _outer(ufunc: np.ufunc, a: Any, b: Any, /, **options: Any) -> Any:
    x, y = tensor(a), tensor(b)
    return ufuncs.call(
        ufunc, views.broadcast(x, (*x.shape, *[1] * y.ndim), range(x.ndim)), y, **options
    )


@interpreted
def _apply_in_order(ufunc: np.ufunc, target: Any, places: Any, values: Any) -> None:
    for k in range(places.shape[1]):
        place = _coordinates(places, k)
        updated = ufunc(target[place]) if values is None else ufunc(target[place], values[k])
        target[place] = updated.astype(target.dtype)


def _coordinates(places: Array, k: Any) -> tuple[Any, ...]:
    return tuple(memory.load(places, [axis, k]) for axis in range(places.shape[0]))


def _at(ufunc: np.ufunc, a: Any, indices: Any, b: Any = None, /) -> None:
    if not isinstance(a, Array) or not a.ndim or (b is None) != (ufunc.nin == 1):
        raise Unsupported("`at` needs an array, and a second operand for a binary ufunc")
    if not a.writeable:
        raise Unsupported("`at` is applied to a read-only array")
    values = None if b is None else tensor(b)
    given = [a.dtype] if values is None else [a.dtype, values.dtype]
    loop = natively(ufunc.resolve_dtypes, (*given, None), casting="unsafe")
    if values is not None and (loop[0] == a.dtype or _wraps_alike(ufunc, a.dtype, loop[0])):
        combined = np.add if ufunc is np.subtract else ufunc
        if (kind := _combiner(combined, a.dtype)) and loop[-1] == loop[0]:
            operand = elementwise.cast(ufuncs.contents(values), a.dtype)
            indexing.combine_at(a, indices, operand if combined is ufunc else -operand, kind)
            return
    grids = (views.broadcast(arrays.iota(n), a.shape, [axis]) for axis, n in enumerate(a.shape))
    places: Any = np.stack([grid[indices] for grid in grids])
    if values is not None:
        values = views.broadcast(conversion.fitted(values, places.shape[1:]), places.shape[1:])
        values = memory.stored(memory.copy(flattened(values, range(values.ndim))))
    rows = views.transpose(flattened(places, range(1, places.ndim)), (1, 0))
    _apply_in_order(ufunc, a, memory.stored(memory.copy(rows)), values)


def _wraps_alike(ufunc: np.ufunc, target: DType, loop: DType) -> bool:
    """Whether it makes no difference to narrow the integers first."""
    return ufunc in (np.add, np.subtract, np.multiply) and {target.kind, loop.kind} <= {"i", "u"}


for _ufunc in real_formulas.FORMULAS:
    if _ufunc.nout == 1:
        implements((_ufunc, "at"))(functools.partial(_at, _ufunc))
    if (_ufunc.nin, _ufunc.nout) == (2, 1):
        implements((_ufunc, "reduce"))(functools.partial(reduce, _ufunc))
        implements((_ufunc, "accumulate"))(functools.partial(accumulate, _ufunc))
    if _ufunc.nin == 2:
        implements((_ufunc, "outer"))(functools.partial(_outer, _ufunc))
