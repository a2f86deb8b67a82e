"""Gradients."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.paddle.tensor._core import checked
from refluent.compat.unsupported import missing_names, require_default
from refluent.tensor import contexts
from refluent.tensor.gradients import gradients

__getattr__ = missing_names(__name__)


def no_grad(func: Any = None) -> Any:
    """A context manager, and a decorator with or without parentheses."""
    return contexts.no_grad() if func is None else contexts.no_grad()(func)


def enable_grad(func: Any = None) -> Any:
    return contexts.enable_grad() if func is None else contexts.enable_grad()(func)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
) -> list[Any]:
    require_default("grad", "only_inputs", only_inputs, True)
    require_default("grad", "no_grad_vars", no_grad_vars, None)
    results = [checked(y) for y in _listed(outputs)]
    given = [None] * len(results) if grad_outputs is None else _listed(grad_outputs)
    if len(given) != len(results):
        raise ValueError("`grad_outputs` needs an item for each output")
    found = gradients(
        results,
        [checked(x) for x in _listed(inputs)],
        [np.ones_like(y) if g is None else g for y, g in zip(results, given, strict=True)],
        retain_graph=create_graph if retain_graph is None else retain_graph,
        create_graph=create_graph,
        allow_untracked=True,
    )
    for position, gradient in enumerate(found):
        if gradient is None and not allow_unused:
            raise ValueError(
                f"the outputs have no gradient by input {position}; set its `stop_gradient` to"
                " False before it is used, or pass `allow_unused=True` to get None"
            )
    return found
