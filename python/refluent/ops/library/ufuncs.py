"""Calling a ufunc: NumPy's promotion, broadcasting and `out=` around the formulas."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from refluent.ops import elementwise, integers, layout, memory, views
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.graph import DType
from refluent.ops.library import complex_formulas, conversion, real_formulas
from refluent.ops.library.python_numbers import as_numpy, natively, specimen
from refluent.ops.library.real_formulas import COMPARISON_KINDS, Formula
from refluent.ops.operands import tensor_of
from refluent.ops.registry import implements
from refluent.ops.sizes import broadcast_shapes, format_shape, same_size
from refluent.ops.values import (
    BOOL,
    FLOAT,
    INT,
    Array,
    Scalar,
    Shape,
    dtype_of,
    is_number,
    is_python_number,
    shape_of,
    supported,
)

HALF, SINGLE = np.dtype(np.float16), np.dtype(np.float32)


def contents(x: Any) -> Any:
    """What an array-like holds now: a tensor, or a number if it has no dimensions."""
    x = conversion.operand(x)
    if not isinstance(x, Array):
        return x
    return Array(tensor_of(x), x.dtype, x.shape, x.layout) if x.ndim else memory.load(x, ())


def fresh(value: Any, shape: Shape, sources: Sequence[Any]) -> Any:
    """`value` as a new array of this shape, laid out like the result of a ufunc of `sources`."""
    if not shape:
        return value
    order = layout.common_order(len(shape), [_axis_order(x, len(shape)) for x in sources])
    return memory.copy(views.broadcast(value, shape), order)


def _axis_order(x: Any, rank: int) -> list[int]:
    return [axis + rank - x.ndim for axis in x.layout.order] if isinstance(x, Array) else []


def promoted(x: Any, dtype: DType) -> Any:
    """Converts an operand to a loop's dtype. A Python int must fit."""
    if not is_python_number(x):
        return elementwise.cast(x, dtype)
    if dtype_of(x) == INT and dtype.kind in "iu":
        return conversion.convert_number(x, dtype)
    if dtype_of(x) == INT and dtype.kind in "fc":
        return elementwise.cast(as_numpy(x, FLOAT), dtype)
    return elementwise.cast(as_numpy(x, dtype_of(x)), dtype)


def _is_python_int(x: Any) -> bool:
    return is_python_number(x) and dtype_of(x) == INT


def _promotion_type(x: Any) -> Any:
    is_weak = is_python_number(x) and dtype_of(x) != BOOL
    return type(specimen(x)) if is_weak else dtype_of(x)


def _made_comparable(x: Any, other: Any) -> Any:
    """Gives a Python int a dtype that holds it, since comparisons accept any value."""
    if not _is_python_int(x):
        return x
    low, high = integers.bounds_of(x)
    for dtype in (dtype_of(other), INT, np.dtype(np.uint64)):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return as_numpy(x, dtype)
    return np.float64(np.inf if low > 0 else -np.inf)


def _formula(ufunc: np.ufunc, dtype: DType) -> Formula:
    if dtype.kind == "c":
        return complex_formulas.FORMULAS[ufunc]
    if dtype != HALF or ufunc in real_formulas.EXACT_FORMULAS:
        return real_formulas.FORMULAS[ufunc]
    formula = real_formulas.c_power if ufunc is np.power else real_formulas.FORMULAS[ufunc]
    return lambda *operands: formula(*(elementwise.cast(x, SINGLE) for x in operands))


def _outputs(ufunc: np.ufunc, positional: Sequence[Any], out: Any) -> Sequence[Array | None]:
    if positional and out is not None:
        raise Throw(TypeError("cannot specify 'out' as both a positional and keyword argument"))
    if out is None:
        outputs = (*positional, *[None] * (ufunc.nout - len(positional)))
    else:
        outputs = out if isinstance(out, tuple) else (out,)
    if len(outputs) != ufunc.nout:
        raise Unsupported(f"`{ufunc.__name__}` was given the wrong number of outputs")
    for output in outputs:
        if output is not None:
            check_output(output)
    return outputs


def check_output(out: Any) -> None:
    if is_number(out):
        raise Throw(TypeError("return arrays must be of ArrayType"))
    if not isinstance(out, Array):
        raise Unsupported("`out` must be an array")
    memory.require_writeable(out, "output array")


def _describe_small_output(target: Sequence[int], shape: Sequence[int]) -> str:
    return (
        f"non-broadcastable output operand with shape {format_shape(target)} "
        f"doesn't match the broadcast shape {format_shape(shape)}"
    )


def _require_room(out: Array, shape: Shape) -> None:
    fits: Any = len(shape) <= out.ndim
    for size, room in zip(reversed(shape), reversed(out.shape), strict=False):
        if not same_size(size, room):
            fits = fits & ((size == room) | (size == 1))
    builder().require(fits, ValueError, _describe_small_output, out.shape, shape)


def _write_output(out: Array, value: Any, mask: Any) -> Array:
    value = elementwise.cast(value, out.dtype)
    if mask is not True:
        value = real_formulas.pick(mask, value, contents(out))
    memory.write(out, value)
    return out


def mask_of(where: Any) -> Any:
    """A `where=` argument's contents, which stay True if it was left out."""
    mask = contents(where)
    if dtype_of(mask) != BOOL:
        raise Unsupported("`where` must hold bools")
    return mask


def call(
    ufunc: np.ufunc,
    *args: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    formula: Formula | None = None,
) -> Any:
    """Does what `ufunc(...)` does, or what it would if its loop were `formula`."""
    if len(args) < ufunc.nin:
        raise Throw(TypeError(f"{ufunc.__name__}() takes at least {ufunc.nin} arguments"))
    outputs = _outputs(ufunc, args[ufunc.nin :], out)
    sources = operands = [contents(x) for x in args[: ufunc.nin]]
    mask = mask_of(where)
    if mask is not True and any(output is None for output in outputs):
        raise Unsupported("`where` without `out` leaves elements unset", "Pass `out` too.")
    if ufunc in (np.power, np.float_power) and is_python_number(operands[1]):
        operands = [operands[0], builder().settled(operands[1])]
    if ufunc in COMPARISON_KINDS and all(dtype_of(x).kind in "iu" for x in operands):
        operands = [_made_comparable(*operands), _made_comparable(*operands[::-1])]

    given = (*map(_promotion_type, operands), *(None if o is None else o.dtype for o in outputs))
    options: dict[str, Any] = {"casting": casting}
    if dtype is not None:
        options["signature"] = (None,) * ufunc.nin + (supported(dtype),) * ufunc.nout
    loop = [supported(d) for d in natively(ufunc.resolve_dtypes, given, **options)]
    if mask is not True and ufunc is np.power and loop[0].kind == "i":
        raise Unsupported("`where` is not supported for powers of integers")
    operands = [promoted(x, d) for x, d in zip(operands, loop, strict=False)]

    shape = broadcast_shapes(*map(shape_of, operands if mask is True else (*operands, mask)))
    for output in outputs:
        if output is not None:
            _require_room(output, shape)
    operands = [views.broadcast(x, shape) if isinstance(x, Array) else x for x in operands]
    with np.errstate(all="ignore"):
        computed = (formula or _formula(ufunc, loop[0]))(*operands)
        values = computed if ufunc.nout > 1 else (computed,)
        values = [elementwise.cast(x, d) for x, d in zip(values, loop[ufunc.nin :], strict=True)]
        if ufunc.nout == 1 and dtype is None and all(map(is_number, sources)):
            values = [_with_origin(values[0], ufunc, sources)]
    results = [
        fresh(value, shape, sources) if output is None else _write_output(output, value, mask)
        for value, output in zip(values, outputs, strict=True)
    ]
    return results[0] if ufunc.nout == 1 else tuple(results)


def _with_origin(value: Any, ufunc: np.ufunc, operands: Sequence[Any]) -> Any:
    if not isinstance(value, Scalar):
        return value
    return replace(value, is_python=False, origin=integers.origin_of(ufunc, *operands))


for _ufunc in real_formulas.FORMULAS:
    implements(_ufunc)(functools.partial(call, _ufunc))
