"""`grad`, `value_and_grad`, `jacobian` and `hessian`: derivatives by some of the arguments."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from refluent.capture import calls, functions, trees
from refluent.capture.context import capture
from refluent.capture.objects import Applied, Union, describe_type
from refluent.capture.registration import builtin
from refluent.capture.transformed import Transform
from refluent.functional import linearizing
from refluent.functional import trees as real_trees
from refluent.functional.batching import vmap
from refluent.functional.calling import TransformedFunction, makes_transformed
from refluent.ops.builder import Throw
from refluent.ops.values import Array, dtype_of, is_number, shape_of

type Argnums = int | Sequence[int]


@makes_transformed
def grad(f: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The gradient of a function that returns a real scalar, at the arguments' values on entry.

    `argnums` is the position of one argument, or a tuple of them for a tuple of gradients. With
    `has_aux`, `f` returns `(scalar, aux)` and the new function returns `(gradient, aux)`.
    """
    return TransformedFunction(Gradient("grad", _parsed(argnums), bool(has_aux)), f)


@makes_transformed
def value_and_grad(
    f: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but returns `(what f returned, gradient)`."""
    return TransformedFunction(Gradient("value_and_grad", _parsed(argnums), bool(has_aux)), f)


@makes_transformed
def jacobian(
    f: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The derivative of each element of the result by each element of an argument.

    Its shape is the result's followed by the argument's. `f` runs once.
    """
    return TransformedFunction(Jacobian("jacobian", _parsed(argnums), bool(has_aux)), f)


@makes_transformed
def hessian(
    f: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The `jacobian` of the `jacobian`."""
    once = Jacobian("hessian", _parsed(argnums), bool(has_aux))
    return TransformedFunction(once, TransformedFunction(once, f))


def _parsed(argnums: Any) -> int | tuple[int, ...]:
    is_several = isinstance(argnums, tuple | list | range)
    given = argnums if is_several else [argnums]
    if any(isinstance(n, bool) or not hasattr(n, "__index__") for n in given):
        raise TypeError(f"argnums must be an int or a tuple of ints, not {argnums!r}")
    return tuple(map(operator.index, given)) if is_several else operator.index(argnums)


@dataclass(frozen=True)
class _ByArguments(Transform):
    name: str
    argnums: int | tuple[int, ...]
    has_aux: bool

    def positions(self, count: int) -> list[int]:
        given = [self.argnums] if isinstance(self.argnums, int) else self.argnums
        if not all(-count <= n < count for n in given):
            problem = f"but the call has {count} positional argument{'s' * (count != 1)}"
            raise Throw(TypeError(f"{self.name} was given argnums={self.argnums}, {problem}"))
        positions = [n % count for n in given]
        if len(set(positions)) < len(positions):
            raise Throw(ValueError(f"argnums={self.argnums} names an argument twice"))
        return positions

    def require_inexact(self, position: int, dtype: np.dtype[Any]) -> None:
        if dtype.kind not in "fc":
            raise Throw(
                TypeError(
                    f"{self.name} needs floating-point values to differentiate by, but argument"
                    f" {position} holds {dtype}; convert it, or leave it out of argnums"
                )
            )

    def selected(self, gradients: Sequence[Any]) -> Any:
        return gradients[0] if isinstance(self.argnums, int) else tuple(gradients)

    def captured(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        positions = self.positions(len(args))
        primals = tuple(args[position] for position in positions)

        def run() -> Any:
            for position, primal in zip(positions, primals, strict=True):
                for leaf in linearizing.side_of(primal, f"argument {position}").leaves:
                    self.require_inexact(position, dtype_of(leaf))

            def call(own: Sequence[Any]) -> Any:
                return calls.call(function, _replaced(args, positions, own), kwargs)

            return self.finish(linearizing.watched_call(call, primals, has_aux=self.has_aux))

        return linearizing.for_each_type(primals, run)

    def in_python(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        from refluent.functional import eager

        try:
            positions = self.positions(len(args))
            for position in positions:
                for leaf in real_trees.flatten(args[position])[0]:
                    self.require_inexact(position, real_dtype(leaf, f"argument {position}"))
            result, pullback, aux = eager.vjp_by_tape(
                lambda *own: function(*_replaced(args, positions, own), **kwargs),
                tuple(args[position] for position in positions),
                self.has_aux,
            )
            return self.finish_in_python(result, pullback, aux)
        except Throw as thrown:
            raise thrown.exception from None

    @abstractmethod
    def finish(self, call: linearizing.Call) -> Any: ...

    @abstractmethod
    def finish_in_python(self, result: Any, pullback: Callable[[Any], Any], aux: Any) -> Any: ...


def real_dtype(leaf: Any, role: str) -> np.dtype[Any]:
    if isinstance(leaf, str | bytes) or not (is_number(leaf) or hasattr(leaf, "dtype")):
        raise Throw(TypeError(linearizing.not_numeric(role, type(leaf).__name__)))
    return dtype_of(leaf)


def _replaced(args: Sequence[Any], positions: Sequence[int], own: Sequence[Any]) -> list[Any]:
    new = dict(zip(positions, own, strict=True))
    return [new.get(position, value) for position, value in enumerate(args)]


class Gradient(_ByArguments):
    def _not_a_scalar(self, found: str, advice: str) -> str:
        need = f"{self.name} needs a function that returns a real scalar"
        return f"{need}, but it returned {found}{advice}"

    def _wrong_shape(self, shape: Sequence[int]) -> str:
        return self._not_a_scalar(
            f"an array of shape {tuple(shape)}", "; sum it, or use `jacobian`"
        )

    def _wrong_type(self, name: str) -> Throw:
        advice = "; to return more than that, use has_aux=True" * (name in ("tuple", "list"))
        return Throw(TypeError(self._not_a_scalar(f"a value of type {name}", advice)))

    def _scalar(self, value: Any) -> Any:
        if not trees.is_numeric(value):
            raise self._wrong_type(describe_type(value))
        capture().require(not shape_of(value), TypeError, self._wrong_shape, shape_of(value))
        return value

    def _packed(self, value: Any, aux: Any, gradients: Sequence[Any]) -> Any:
        gradient = self.selected(gradients)
        if self.name == "grad":
            return (gradient, aux) if self.has_aux else gradient
        return (value, aux) if self.has_aux else value, gradient

    def finish(self, call: linearizing.Call) -> Any:
        value = capture().narrow(call.result)
        options = value.options.values() if isinstance(value, Union) else [value]
        if not all(is_number(x) or (isinstance(x, Array) and not x.ndim) for x in options):
            value = capture().split(value, self._scalar)
        outputs = linearizing.side_of(value, "the result")
        if (dtype := dtype_of(outputs.leaves[0])).kind != "f":
            raise self._wrong_type(str(dtype))
        gradients = calls.call(linearizing.pullback_of(call, outputs), [dtype.type(1)])
        return self._packed(value, call.aux, gradients)

    def finish_in_python(self, result: Any, pullback: Callable[[Any], Any], aux: Any) -> Any:
        if not is_number(result) and not hasattr(result, "shape"):
            raise self._wrong_type(type(result).__name__)
        if np.shape(result):
            raise TypeError(self._wrong_shape(np.shape(result)))
        # One path of a function may return the 0 that a sum starts from.
        if (dtype := dtype_of(result)).kind != "f" and type(result) is not int:
            raise self._wrong_type(str(dtype))
        return self._packed(result, aux, pullback(dtype.type(1)))


class Jacobian(_ByArguments):
    def finish(self, call: linearizing.Call) -> Any:
        outputs = linearizing.side_of(call.result, "the result")
        pullback, blocks = linearizing.pullback_of(call, outputs), []
        for position, leaf in enumerate(outputs.leaves):
            pull = Applied.of(_pull_one, pullback, _Place(outputs.structure, position))
            rows = functions.enter(_rows, [pull, leaf], {})
            blocks.append(self.selected(trees.unflatten(call.inputs.structure, rows)))
        found = trees.unflatten(outputs.structure, blocks)
        return (found, call.aux) if self.has_aux else found

    def finish_in_python(self, result: Any, pullback: Callable[[Any], Any], aux: Any) -> Any:
        blocks = jacobian_blocks(result, pullback)
        found = real_trees.unflatten(real_trees.flatten(result)[1], map(self.selected, blocks))
        return (found, aux) if self.has_aux else found


def jacobian_blocks(result: Any, pullback: Callable[[Any], Any]) -> list[Any]:
    """For each leaf of the result, a tree like the primals, by one pullback for each element."""
    leaves, structure = real_trees.flatten(result)
    zeros = [np.zeros(np.shape(leaf), real_dtype(leaf, "the result")) for leaf in leaves]
    models, inputs = real_trees.flatten(pullback(real_trees.unflatten(structure, zeros)))
    blocks = []
    for position, zero in enumerate(zeros):
        rows = []
        for index in np.ndindex(zero.shape):
            unit = zero.copy()
            unit[index] = 1
            cotangent = real_trees.unflatten(structure, _replaced(zeros, [position], [unit]))
            rows.append(real_trees.flatten(pullback(cotangent))[0])
        columns = [
            np.reshape(
                np.stack([row[i] for row in rows]) if rows else [], zero.shape + np.shape(model)
            )
            for i, model in enumerate(models)
        ]
        blocks.append(real_trees.unflatten(inputs, columns))
    return blocks


@dataclass(frozen=True)
class _Place:
    structure: trees.Structure
    position: int


def _pull_one(pullback: Applied, place: _Place, cotangent: Any) -> tuple[Any, ...]:
    """The leaves of the gradient of one leaf of the result."""
    leaves = _replaced([None] * place.structure.leaf_count, [place.position], [cotangent])
    return tuple(trees.flatten(calls.call(pullback, [trees.unflatten(place.structure, leaves)]))[0])


builtin(_pull_one)(_pull_one)


def _rows(pull: Callable[[Any], tuple[Any, ...]], result: Any) -> tuple[Any, ...]:
    if result.ndim == 0:
        return pull(np.ones((), result.dtype))
    places = np.arange(result.size)

    def row(place: Any) -> tuple[Any, ...]:
        return pull((places == place).astype(result.dtype).reshape(result.shape))

    return tuple([rows.reshape(result.shape + rows.shape[1:]) for rows in vmap(row)(places)])
