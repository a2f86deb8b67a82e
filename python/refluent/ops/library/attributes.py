"""Questions about arrays and dtypes, and taking Python numbers out of arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from refluent.ops import memory
from refluent.ops.builder import Throw, Unsupported, builder
from refluent.ops.integers import compare, wrapping
from refluent.ops.library.conversion import (
    is_constant,
    normalize_axes,
    operand,
    result_type,
)
from refluent.ops.library.positions import modulo, position, quotient
from refluent.ops.library.python_numbers import as_index, natively, to_python
from refluent.ops.registry import attribute, implements, method
from refluent.ops.sizes import element_count
from refluent.ops.values import Array, Numeric, Shape, Size, dtype_of, is_number, shape_of

_LONGEST_LIST = 1024

attribute("dtype")(dtype_of)
implements(np.result_type)(result_type)


@implements(np.shape)
@attribute("shape")
def shape(a: Any) -> Shape:
    return natively(np.shape, a) if is_constant(a) else shape_of(operand(a))


@implements(np.ndim)
@attribute("ndim")
def ndim(a: Any) -> int:
    return len(shape(a))


@implements(np.size)
@attribute("size")
def size(a: Any, axis: Any = None) -> Size:
    sizes = shape(a)
    return element_count([sizes[kept] for kept in normalize_axes(axis, len(sizes))])


@attribute("itemsize")
def itemsize(a: Any) -> int:
    return dtype_of(a).itemsize


@attribute("nbytes")
def nbytes(a: Any) -> Any:
    return wrapping("mul", size(a), itemsize(a))


@attribute("device")
def device(a: Any) -> str:
    return "cpu"


@implements(np.isscalar)
def isscalar(element: Any) -> bool:
    if isinstance(element, Numeric):
        return is_number(element)
    if element is None or isinstance(element, list | tuple | str) or is_constant(element):
        return np.isscalar(element)
    raise Unsupported(f"`np.isscalar` of a `{type(element).__name__}` is not supported")


@implements(np.iscomplexobj)
def iscomplexobj(x: Any) -> bool:
    return dtype_of(operand(x)).kind == "c"


@implements(np.isrealobj)
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


def _about_dtypes(function: Any) -> None:
    def ask(*args: Any, **kwargs: Any) -> Any:
        if any(isinstance(argument, Numeric) for argument in (*args, *kwargs.values())):
            raise Unsupported(f"`np.{function.__name__}` needs dtypes", "Pass `x.dtype`.")
        return natively(function, *args, **kwargs)

    implements(function)(ask)


for _function in (np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast):
    _about_dtypes(_function)


def unravelled(index: Any, sizes: Shape) -> list[Any]:
    """The coordinates of a row-major position that is in range."""
    coordinates = []
    for length in reversed(sizes[1:]):
        coordinates.append(modulo(index, length))
        index = quotient(index, length)
    return [index, *reversed(coordinates)] if sizes else []


@method("item")
def item(a: Any, *indices: Any) -> Any:
    if len(indices) == 1 and isinstance(indices[0], tuple):
        indices = indices[0]
    sizes = shape_of(a)
    if not indices:
        message = "can only convert an array of size 1 to a Python scalar"
        builder().require(compare("eq", size(a), 1), ValueError, message)
        places = [0] * len(sizes)
    elif len(indices) == len(sizes):
        places = [
            position(as_index(index), sizes[axis], axis) for axis, index in enumerate(indices)
        ]
    elif len(indices) == 1:
        places = unravelled(position(as_index(indices[0]), size(a), None), sizes)
    else:
        raise Throw(ValueError("incorrect number of indices for array"))
    return to_python(memory.load(a, places) if isinstance(a, Array) else a)


@method("tolist")
def tolist(a: Any) -> Any:
    if not isinstance(a, Array):
        return to_python(a)
    sizes = [builder().concrete(length, "the length of a list") for length in a.shape]
    if math.prod(max(length, 1) for length in sizes) > _LONGEST_LIST:
        raise Unsupported(
            f"`tolist` of more than {_LONGEST_LIST} elements is not supported",
            "Keep the values in an array.",
        )

    def below(*places: int) -> Any:
        if len(places) == a.ndim:
            return to_python(memory.load(a, places))
        return [below(*places, place) for place in range(sizes[len(places)])]

    return below()
