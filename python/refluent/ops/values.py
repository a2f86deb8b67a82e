"""Numbers and arrays whose contents are known only at run time.

Whatever is known at compile time is an ordinary Python or NumPy object instead. Operators, methods
and NumPy's functions work on these values, so the library can be written as NumPy code.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from refluent.ops import registry
from refluent.ops.builder import Unsupported, builder
from refluent.ops.graph import DType, Var
from refluent.ops.layout import Layout

BOOL, INT, FLOAT, COMPLEX = map(np.dtype, (np.bool_, np.int64, np.float64, np.complex128))
PYTHON_DTYPES: dict[type, DType] = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX}
PYTHON_TYPES = {dtype: kind for kind, dtype in PYTHON_DTYPES.items()}
INT_RANGE = (-(2**63), 2**63 - 1)


def _forward(function: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return registry.implementation(function)(*(operands[::-1] if reflected else operands))

    return apply


class Numeric:
    __slots__ = ()

    def __bool__(self) -> NoReturn:
        raise Unsupported("this operation needs to know, when compiling, a value found at run time")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Unsupported("this operation needs to know, when compiling, an array's contents")

    def __iter__(self) -> NoReturn:
        raise Unsupported("this operation needs a list or a tuple")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        original = ufunc if method == "__call__" else (ufunc, method)
        return registry.implementation(original)(*args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return registry.implementation(function)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in registry.ATTRIBUTES:
            return registry.ATTRIBUTES[name](self)
        if name in registry.METHODS:
            return functools.partial(registry.METHODS[name], self)
        raise AttributeError(name)

    __hash__ = object.__hash__
    __add__, __radd__ = _forward(operator.add), _forward(operator.add, reflected=True)
    __sub__, __rsub__ = _forward(operator.sub), _forward(operator.sub, reflected=True)
    __mul__, __rmul__ = _forward(operator.mul), _forward(operator.mul, reflected=True)
    __mod__, __rmod__ = _forward(operator.mod), _forward(operator.mod, reflected=True)
    __pow__, __rpow__ = _forward(operator.pow), _forward(operator.pow, reflected=True)
    __and__, __rand__ = _forward(operator.and_), _forward(operator.and_, reflected=True)
    __or__, __ror__ = _forward(operator.or_), _forward(operator.or_, reflected=True)
    __xor__, __rxor__ = _forward(operator.xor), _forward(operator.xor, reflected=True)
    __matmul__, __rmatmul__ = _forward(operator.matmul), _forward(operator.matmul, reflected=True)
    __lshift__, __rlshift__ = _forward(operator.lshift), _forward(operator.lshift, reflected=True)
    __rshift__, __rrshift__ = _forward(operator.rshift), _forward(operator.rshift, reflected=True)
    __truediv__ = _forward(operator.truediv)
    __rtruediv__ = _forward(operator.truediv, reflected=True)
    __floordiv__ = _forward(operator.floordiv)
    __rfloordiv__ = _forward(operator.floordiv, reflected=True)
    __eq__, __ne__ = _forward(operator.eq), _forward(operator.ne)
    __lt__, __le__ = _forward(operator.lt), _forward(operator.le)
    __gt__, __ge__ = _forward(operator.gt), _forward(operator.ge)
    __neg__, __pos__ = _forward(operator.neg), _forward(operator.pos)
    __abs__, __invert__ = _forward(abs), _forward(operator.invert)
    __getitem__, __setitem__ = _forward(operator.getitem), _forward(operator.setitem)


@dataclass(frozen=True, eq=False, slots=True)
class Origin:
    """Says that a number follows from outside state and loop counters alone, not from arrays."""

    causes: frozenset[Any]
    # Its value in the call being compiled. None if a loop counter is among the causes.
    value: Any = None


@dataclass(frozen=True, eq=False, slots=True)
class Scalar(Numeric):
    """A NumPy scalar, or a Python `bool`, `int`, `float` or `complex`."""

    var: Var
    dtype: DType
    is_python: bool = False
    # The least and greatest values of an integer.
    bounds: tuple[int, int] | None = None
    origin: Origin | None = None

    @property
    def kind(self) -> type:
        """What `type()` gives at run time."""
        return PYTHON_TYPES[self.dtype] if self.is_python else self.dtype.type

    def __index__(self) -> int:
        return operator.index(builder().concrete(self, "this integer"))


type Size = int | Scalar
type Shape = tuple[Size, ...]


class TensorRole(NamedTuple):
    """Says that an array stands for a `Tensor`."""

    cls: Any
    # Whether NumPy would have a scalar in its place.
    is_scalar: bool = False
    # The outside object that it is, unless it is a view.
    owner: Any = None


@dataclass(frozen=True, eq=False, slots=True)
class Array(Numeric):
    """An `ndarray`.

    The user's code only ever holds refs. Inside the library a new array is a tensor, which cannot
    be written to, until `memory.stored` gives it storage.
    """

    var: Var
    dtype: DType
    shape: Shape
    layout: Layout
    writeable: bool = True
    # The function's inputs that it may be a view of.
    inputs: frozenset[int] = frozenset()
    # Whether it is an object that no input or owner of storage is.
    is_view: bool = False
    tensor: TensorRole | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def is_ref(self) -> bool:
        return self.var.type.kind == "ref"


def is_tensor(value: Any) -> bool:
    return isinstance(value, Array) and value.tensor is not None


def is_python_number(value: Any) -> bool:
    return value.is_python if isinstance(value, Scalar) else type(value) in PYTHON_DTYPES


def is_number(value: Any) -> bool:
    """Whether it is a Python number or a NumPy scalar, constant or not."""
    return isinstance(value, Scalar | np.number | np.bool_) or type(value) in PYTHON_DTYPES


def dtype_of(value: Any) -> DType:
    """The dtype of an array or a number. A Python number has that of `np.asarray`."""
    dtype = PYTHON_DTYPES.get(type(value))
    return value.dtype if dtype is None else dtype


def shape_of(value: Any) -> Shape:
    return value.shape if isinstance(value, Array | np.ndarray) else ()


def is_supported(dtype: DType) -> bool:
    return dtype.char in "?bBhHiIlLqQefdFD" and dtype.isnative and not dtype.metadata


def supported(dtype: Any) -> DType:
    """`np.dtype(dtype)`, if compiled code can hold it."""
    result: DType = np.dtype(dtype)
    if not is_supported(result):
        raise Unsupported(
            f"the dtype {result} is not supported",
            "Use bool, an integer type, float16, float32, float64, complex64 or complex128.",
        )
    return result
