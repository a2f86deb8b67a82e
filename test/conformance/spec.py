"""How a conformance case is written. CPython and NumPy supply every expected value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

MakeArgs = Callable[[np.random.Generator], tuple[Any, ...]]


@dataclass(frozen=True)
class Spec:
    calls: tuple[MakeArgs, ...] = ()
    grad: tuple[int, ...] = ()
    second: bool = False
    vmap: tuple[int | None, ...] = ()
    fallback: bool = False
    is_scenario: bool = False


def case(
    *calls: MakeArgs,
    grad: tuple[int, ...] = (),
    second: bool = False,
    vmap: tuple[int | None, ...] = (),
    fallback: bool = False,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark a plain NumPy function as a case.

    calls:    each builds one argument tuple. One compiled function serves them all, in
              order. Results, dtypes, shapes, the arguments afterwards, memory shared between
              results and arguments, and the type of any exception must equal NumPy's.
    grad:     float64 arguments to differentiate by, against central differences. The
              function must return a single float array or scalar.
    second:   also check a second derivative by the first of those arguments.
    vmap:     in_axes. The calls, stacked, form the batch; a None takes the first call's value.
              With grad as well, the two are also checked nested, in both orders.
    fallback: the function need not compile whole, but must still give NumPy's result.
    """

    def mark(fn: Callable[..., Any]) -> Callable[..., Any]:
        fn.spec = Spec(calls, grad, second, vmap, fallback)
        return fn

    return mark


def scenario(*, fallback: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Mark `fn(jit)`, which compiles functions, changes state between calls and returns what
    it saw. It must return the same as when `jit` leaves its function alone."""

    def mark(fn: Callable[..., Any]) -> Callable[..., Any]:
        fn.spec = Spec(fallback=fallback, is_scenario=True)
        return fn

    return mark
