"""Which of our functions stands for which of NumPy's, Python's or the standard library's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from refluent.ops.builder import Unsupported, builder

type Function = Callable[..., Any]

FUNCTIONS: dict[Any, Function] = {}
METHODS: dict[str, Function] = {}
ATTRIBUTES: dict[str, Function] = {}
INTERPRETED: dict[Function, Function] = {}


def registrar[F: Function](table: dict[Any, Function], keys: tuple[Any, ...]) -> Callable[[F], F]:
    """A decorator that enters a function in a table under each of the keys."""

    def register(function: F) -> F:
        table.update(dict.fromkeys(keys, function))
        return function

    return register


def implements[F: Function](*originals: Any) -> Callable[[F], F]:
    """Registers a stand-in for these callables, or for a ufunc's method as `(np.add, "at")`.

    It is given `Array`s, `Scalar`s and constants, in real tuples, lists and slices, and returns the
    same. It raises `Throw` where the original certainly raises. Any other exception, an argument
    that its signature lacks included, means that the call is not compiled.
    """
    return registrar(FUNCTIONS, originals)


def method[F: Function](*names: str) -> Callable[[F], F]:
    """Registers a method of arrays and NumPy scalars."""
    return registrar(METHODS, names)


def attribute[F: Function](*names: str) -> Callable[[F], F]:
    """Registers an attribute of arrays and NumPy scalars."""
    return registrar(ATTRIBUTES, names)


def interpreted(function: Function) -> Function:
    """Has a library function captured like the user's code, so that it can branch and loop."""

    @functools.wraps(function)
    def enter(*args: Any, **kwargs: Any) -> Any:
        return builder().interpret(function, *args, **kwargs)

    INTERPRETED[enter] = function
    return enter


def implementation(original: Any) -> Function:
    if original not in FUNCTIONS:
        parts = original if isinstance(original, tuple) else (original,)
        name = ".".join(getattr(part, "__name__", str(part)) for part in parts)
        raise Unsupported(f"`{name}` is not among the functions that compile")
    return FUNCTIONS[original]
