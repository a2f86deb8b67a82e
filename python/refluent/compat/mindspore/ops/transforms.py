"""`GradOperation`, `grad`, `value_and_grad` and `vmap`, over Refluent's transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.mindspore.common.api import Transformed
from refluent.compat.mindspore.common.parameter import Parameter
from refluent.compat.mindspore.common.tensor import Tensor, normalized
from refluent.functional import batching, products
from refluent.tensor.gradients import reaching


def _map_tensors(function: Any, tree: Any) -> Any:
    if isinstance(tree, Tensor):
        return function(tree)
    if isinstance(tree, (tuple, list)):
        items = [_map_tensors(function, item) for item in tree]
        return items if isinstance(tree, list) else tuple(items)
    if isinstance(tree, dict):
        return {key: _map_tensors(function, item) for key, item in tree.items()}
    return tree


def _tensors_in(tree: Any) -> list[Any]:
    if isinstance(tree, Tensor):
        return [tree]
    items = tree.values() if isinstance(tree, dict) else tree
    is_nested = isinstance(tree, (tuple, list, dict))
    return [leaf for item in items for leaf in _tensors_in(item)] if is_nested else []


def _with_tensors(tree: Any, tensors: Any) -> Any:
    remaining = list(tensors)
    return _map_tensors(lambda _: remaining.pop(0), tree)


def stop_gradient(value: Any) -> Any:
    return _map_tensors(lambda x: x.detach().copy(), value)


def _objective(output: Any, sens: Any) -> Any:
    """A number whose gradient by the output is `sens`, or ones if that is None."""
    total: Any = Tensor(0.0)
    if isinstance(output, Tensor):
        if sens is not None:
            sens = sens if isinstance(sens, Tensor) else Tensor(sens)
            if sens.shape != output.shape and not (sens.size == 1 and output.size == 1):
                raise ValueError(f"`sens` has shape {sens.shape} for an output of {output.shape}")
            output = output * sens.astype(output.dtype)
        return total if output.dtype == np.bool_ else output.sum().real.astype(np.float32)
    if isinstance(output, dict):
        output, sens = (
            tuple(output.values()),
            None if sens is None else tuple([sens[key] for key in output]),
        )
    if isinstance(output, (tuple, list)):
        if sens is not None and not (isinstance(sens, (tuple, list)) and len(sens) == len(output)):
            raise ValueError("`sens` must have an item for each output")
        for i in range(len(output)):
            total = total + _objective(output[i], None if sens is None else sens[i])
    return total


def _varies(x: Any) -> bool:
    return bool(x.dtype != np.bool_)


def _by_position(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    """The position of a keyword argument is its name."""
    return {**dict(zip(tuple(range(len(args))), args, strict=True)), **kwargs}


def _gradients(
    function: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    positions: Any,
    weights: Any,
    sens: Any,
    has_aux: bool,
) -> Any:
    """The output, and the gradients by the arguments at `positions` and by each of `weights`."""
    for weight in weights:
        if not isinstance(weight, Parameter):
            raise TypeError("`weights` must be a Parameter, or a tuple or a list of them")
    every = _by_position(args, kwargs)
    chosen = [every[position] for position in positions]
    inputs = _tensors_in(chosen)

    def call(varying: list[Any], learnt: list[Any]) -> Any:
        own = _with_tensors(chosen, [varying.pop(0) if _varies(x) else x for x in inputs])
        given = dict(every)
        given.update(dict(zip(positions, own, strict=True)))
        keywords = {name: given.pop(name) for name in kwargs}
        output = reaching(learnt, function, *given.values(), **keywords)
        if not has_aux:
            return _objective(output, sens), output
        if not isinstance(output, (tuple, list)) or len(output) < 2:
            raise ValueError("with `has_aux`, the function must return more than one output")
        return _objective(output[0], sens), (output[0], *stop_gradient(output[1:]))

    _, pullback, output = products.vjp(
        lambda varying, learnt: call(list(varying), learnt),
        [x for x in inputs if _varies(x)],
        [weight for weight in weights if weight.requires_grad and _varies(weight)],
        has_aux=True,
    )
    by_varying, by_learnt = pullback(np.float32(1))
    by_inputs = [by_varying.pop(0) if _varies(x) else np.zeros_like(x) for x in inputs]
    by_weights = [
        by_learnt.pop(0) if weight.requires_grad and _varies(weight) else np.zeros_like(weight)
        for weight in weights
    ]
    return output, tuple(_with_tensors(chosen, by_inputs)), tuple(by_weights)


def _listed(weights: Any) -> Any:
    return () if weights is None else weights if isinstance(weights, (tuple, list)) else (weights,)


class GradOperation:
    def __init__(
        self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False
    ) -> None:
        for flag in (get_all, get_by_list, sens_param):
            if not isinstance(flag, bool):
                raise TypeError("the options of GradOperation must be bools")
        self.get_all, self.get_by_list, self.sens_param = get_all, get_by_list, sens_param

    def __call__(self, fn: Any, weights: Any = None) -> Any:
        return _GradientByOperation(fn, self, weights if self.get_by_list else None)


class _GradientByOperation(Transformed):
    def __init__(self, function: Any, options: GradOperation, weights: Any) -> None:
        super().__init__(function)
        self.options, self.weights = options, weights

    def transformed(self, /, *args: Any, **kwargs: Any) -> Any:
        options, sens = self.options, None
        if options.sens_param and "sens" in kwargs:
            sens = kwargs.pop("sens")
        elif options.sens_param:
            if not args:
                raise TypeError("with `sens_param`, the last argument must be the sensitivity")
            args, sens = args[:-1], args[-1]
        every = _by_position(args, kwargs)
        count = len(every) if options.get_all else 0 if options.get_by_list else 1
        positions = [key for key in tuple(every)[:count] if isinstance(every[key], Tensor)]
        _, by_inputs, by_weights = _gradients(
            self.function, args, kwargs, positions, _listed(self.weights), sens, False
        )
        by_weights = by_weights[0] if isinstance(self.weights, Parameter) else by_weights
        if options.get_by_list:
            return (by_inputs, by_weights) if options.get_all else by_weights
        return by_inputs[0] if by_inputs and not options.get_all else by_inputs


class _GradientByPosition(Transformed):
    def __init__(
        self, function: Any, position: Any, weights: Any, has_aux: bool, ids: bool, value: bool
    ) -> None:
        super().__init__(function)
        if position is None and weights is None:
            raise ValueError("`grad_position` and `weights` cannot both be None")
        if position is not None and not isinstance(position, (int, tuple)):
            raise TypeError("`grad_position` must be an int, a tuple of ints or None")
        self.positions = () if position is None else _listed(position)
        for index in self.positions:
            if not isinstance(index, int):
                raise TypeError("`grad_position` must be an int, a tuple of ints or None")
            if index < 0:
                raise ValueError("`grad_position` cannot be negative")
        self.weights, self.has_aux, self.gives_ids, self.gives_value = weights, has_aux, ids, value

    def transformed(self, /, *args: Any, **kwargs: Any) -> Any:
        every = tuple(_by_position(args, kwargs).items())
        for index in self.positions:
            if index >= len(every):
                raise IndexError("`grad_position` is beyond the arguments")
        positions = [every[i][0] for i in self.positions if _tensors_in(every[i][1])]
        weights = _listed(self.weights)
        output, by_inputs, by_weights = _gradients(
            self.function, args, kwargs, positions, weights, None, self.has_aux
        )
        if self.gives_ids:
            by_inputs = tuple(zip(positions, by_inputs, strict=True))
            by_weights = tuple(zip([w.name for w in weights], by_weights, strict=True))
        by_inputs = by_inputs[0] if len(by_inputs) == 1 else by_inputs
        by_weights = by_weights[0] if isinstance(self.weights, Parameter) else by_weights
        if self.weights is None:
            found = by_inputs
        else:
            found = (by_inputs, by_weights) if self.positions else by_weights
        if self.gives_value:
            return output, found
        return (found, output[1:]) if self.has_aux else found


def grad(
    fn: Any,
    grad_position: Any = 0,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
) -> Any:
    return _GradientByPosition(fn, grad_position, weights, has_aux, return_ids, False)


def value_and_grad(
    fn: Any,
    grad_position: Any = 0,
    weights: Any = None,
    has_aux: bool = False,
    return_ids: bool = False,
) -> Any:
    return _GradientByPosition(fn, grad_position, weights, has_aux, return_ids, True)


def _as_tuples(axes: Any) -> Any:
    return tuple([_as_tuples(axis) for axis in axes]) if isinstance(axes, (tuple, list)) else axes


def _mapped_sizes(value: Any, axes: Any) -> list[Any]:
    if not isinstance(axes, tuple):
        tensors = [] if axes is None else _tensors_in(value)
        return [x.shape[normalized(axes, x.ndim)] for x in tensors]
    if not isinstance(value, (tuple, list)) or len(value) != len(axes):
        raise RuntimeError("`in_axes` must have an item for each argument")
    return [size for i in range(len(axes)) for size in _mapped_sizes(value[i], axes[i])]


class _Batched(Transformed):
    def __init__(self, function: Any, in_axes: Any, out_axes: Any) -> None:
        super().__init__(function)
        self.in_axes, self.out_axes = _as_tuples(in_axes), _as_tuples(out_axes)
        if isinstance(self.out_axes, tuple) and len(self.out_axes) == 1:
            self.out_axes = self.out_axes[0]

    def transformed(self, /, *args: Any) -> Any:
        sizes = _mapped_sizes(args, self.in_axes)
        if not sizes:
            raise RuntimeError("`in_axes` must map at least one tensor")
        for size in sizes:
            if size != sizes[0]:
                raise RuntimeError("the axes that `in_axes` maps must have the same size")
        if self.out_axes is None:
            raise RuntimeError("`out_axes` cannot be None")
        return batching.vmap(self.function, self.in_axes, self.out_axes)(*args)


def vmap(fn: Any, in_axes: Any = 0, out_axes: Any = 0) -> Any:
    return _Batched(fn, in_axes, out_axes)
