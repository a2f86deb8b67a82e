"""Derivatives by the parameters that a function reaches by itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from refluent.functional import gradients
from refluent.nn.module import Module
from refluent.tensor.gradients import reaching


def _call(weights: list[Any], function: Any, args: Any, kwargs: Any) -> Any:
    return reaching(weights, function, *args, **kwargs)


def value_and_grad(
    f: Callable[..., Any], parameters: Module | Iterable[Any], has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns what `f` does, and a list with the gradient by each parameter."""
    weights = parameters.parameters() if isinstance(parameters, Module) else list(parameters)
    differentiate = gradients.value_and_grad(_call, has_aux=has_aux)

    def value_and_gradients(*args: Any, **kwargs: Any) -> Any:
        return differentiate(weights, f, args, kwargs)

    return value_and_gradients
