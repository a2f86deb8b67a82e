"""`vjp` and `jvp`: a function's Jacobian times a vector, from either side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from refluent.capture import calls, derivatives, trees
from refluent.capture.context import capture
from refluent.capture.objects import describe_type
from refluent.capture.registration import builtin
from refluent.capture.transformed import Transform
from refluent.functional import linearizing
from refluent.functional import trees as real_trees
from refluent.functional.calling import TransformedFunction
from refluent.functional.gradients import jacobian_blocks
from refluent.ops.builder import Throw


def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Calls `f(*primals)`, and returns `(result, pullback)`, followed by `aux` with `has_aux`.

    `pullback(cotangent)` takes a value like the result, and returns a tuple with a gradient for
    each primal. It can be called any number of times.
    """
    from refluent.functional import eager

    if not callable(f):
        raise TypeError(f"a function is needed here, not {type(f).__name__}")
    return tuple(eager.vjp(f, primals, bool(has_aux))[: 3 if has_aux else 2])


@builtin(vjp)
def _vjp(f: Any, *primals: Any, has_aux: Any = False) -> tuple[Any, ...]:
    has_aux = bool(trees.as_constant(has_aux, "`has_aux`"))

    def run() -> tuple[Any, ...]:
        call = linearizing.watched_call(lambda own: calls.call(f, own), primals, has_aux=has_aux)
        pullback = linearizing.pullback_of(call, linearizing.side_of(call.result, "the result"))
        return (call.result, pullback, call.aux)[: 3 if has_aux else 2]

    found: tuple[Any, ...] = linearizing.for_each_type(primals, run)
    return found


def jvp(
    f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Calls `f(*primals)`, and returns `(result, its derivative along the tangents)`.

    With `has_aux`, `aux` follows. Nothing is stored, however long the function's loops run.
    """
    found: tuple[Any, ...] = TransformedFunction(Jvp(bool(has_aux)), f)(primals, tangents)
    return found


@builtin(jvp)
def _jvp(f: Any, primals: Any, tangents: Any, has_aux: Any = False) -> Any:
    return Jvp(bool(trees.as_constant(has_aux, "`has_aux`"))).captured(f, [primals, tangents], {})


def _not_a_sequence(name: str) -> TypeError:
    return TypeError(f"jvp needs its primals and tangents as tuples or lists, not as a {name}")


@dataclass(frozen=True)
class Jvp(Transform):
    """The arguments are the primals and the tangents."""

    has_aux: bool

    def captured(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        primals, tangents = map(_as_tuple, args)

        def run() -> tuple[Any, ...]:
            inputs = linearizing.side_of(primals, "a primal")
            given = derivatives.snapshot(
                linearizing.conformed(tangents, inputs, "a tangent", "its primal")
            )
            call = linearizing.watched_call(
                lambda own: calls.call(function, own), primals, has_aux=self.has_aux
            )
            outputs = linearizing.side_of(call.result, "the result")
            found = trees.unflatten(
                outputs.structure, derivatives.push(call.numbers, given, outputs.leaves)
            )
            return (call.result, found, call.aux)[: 3 if self.has_aux else 2]

        return linearizing.for_each_type(primals, run)

    def in_python(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        from refluent.functional import eager

        for given in args:
            if not isinstance(given, tuple | list):
                raise _not_a_sequence(type(given).__name__)
        (primals, inputs), (tangents, nesting) = (real_trees.flatten(tuple(x)) for x in args)
        if nesting != inputs:
            raise TypeError(f"a tangent must nest as its primal does, {inputs}, not as {nesting}")
        for shapes in zip(map(np.shape, tangents), map(np.shape, primals), strict=True):
            if shapes[0] != shapes[1]:
                raise ValueError(linearizing.wrong_shape("a tangent", "its primal", *shapes))
        tangents = list(map(np.copy, tangents))
        result, pullback, aux = eager.vjp_by_tape(function, tuple(args[0]), self.has_aux)
        leaves, outputs = real_trees.flatten(result)
        found = []
        for leaf, block in zip(leaves, jacobian_blocks(result, pullback), strict=True):
            pairs = zip(real_trees.flatten(block)[0], tangents, strict=True)
            zero = np.zeros(np.shape(leaf), np.result_type(leaf))
            total = sum(
                (np.tensordot(part, tangent, np.ndim(tangent)) for part, tangent in pairs), zero
            )
            found.append((total if zero.dtype.kind == "c" else np.real(total)).astype(zero.dtype))
        return (result, real_trees.unflatten(outputs, found), aux)[: 3 if self.has_aux else 2]


def _as_tuple(given: Any) -> tuple[Any, ...]:
    cls, items = trees.children(capture().narrow(given)) or (dict, {})
    if not issubclass(cls, tuple | list):
        raise Throw(_not_a_sequence(describe_type(given)))
    return tuple(items.values())
