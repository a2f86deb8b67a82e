"""The transforms that are put around a generated program, and plain Python that stands for each.

Every layer takes and gives a function that returns a tuple of float64 arrays and numbers, so they
stack in any order. A derivative's layer returns a weighted sum of its function's results, and the
slope of that sum along one fixed direction. A wrong element of a gradient changes the slope.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import refluent as rf
from support import duplicate

type Function = Callable[..., tuple[Any, ...]]
# A finite difference: the weight of the function's value at each distance along the direction.
type Stencil = dict[float, float]


class Layer(NamedTuple):
    """`name` is grad, vjp, jvp, vmap or checkpoint. `option` is the `argnums` or the `in_axes`."""

    name: str
    option: tuple[Any, ...] = ()

    @property
    def is_derivative(self) -> bool:
        return self.name in ("grad", "vjp", "jvp")


def _pattern(like: Any, phase: int) -> Any:
    """Numbers between -1 and 1 that have nothing to do with each other."""
    if np.ndim(like) == 0:
        return np.cos(phase)
    return np.cos(np.arange(like.size) * 2.4 + phase).reshape(like.shape)


def _projected(values: Sequence[Any], phases: Sequence[int]) -> Any:
    return sum([np.sum(x * _pattern(x, phase)) for x, phase in zip(values, phases, strict=False)])


def _total(results: Sequence[Any]) -> Any:
    return _projected(results, (6, 7, 9))


def _phases(argnums: Sequence[int], depth: int) -> tuple[int, ...]:
    return tuple(position + 10 * depth for position in argnums)


def _bound(f: Function, args: tuple[Any, ...], places: tuple[int | None, ...]) -> Function:
    """The function of those arguments that have a place."""
    return lambda *own: f(*[x if i is None else own[i] for x, i in zip(args, places, strict=True)])


def _compiled_layer(f: Function, layer: Layer, depth: int) -> Function:
    if layer.name == "checkpoint":
        return rf.checkpoint(f)
    if layer.name == "vmap":
        return rf.vmap(f, layer.option)
    argnums, phases = layer.option, _phases(layer.option, depth)
    places = tuple(argnums.index(i) if i in argnums else None for i in range(8))

    def by_grad(*args: Any) -> tuple[Any, ...]:
        total, gradients = rf.value_and_grad(lambda *own: _total(f(*own)), argnums)(*args)
        return total, _projected(gradients, phases)

    def by_vjp(*args: Any) -> tuple[Any, ...]:
        results, pullback = rf.vjp(_bound(f, args, places), *[args[i] for i in argnums])
        first, second = _pattern(results[0], 6), _pattern(results[1], 7)
        slope = _projected(pullback((first, 0 * second)), phases)
        return _total(results), slope + _projected(pullback((0 * first, second)), phases)

    def by_jvp(*args: Any) -> tuple[Any, ...]:
        primals = [args[i] for i in argnums]
        tangents = [_pattern(x, phase) for x, phase in zip(primals, phases, strict=True)]
        results, slopes = rf.jvp(_bound(f, args, places), primals, tangents)
        return _total(results), _total(slopes)

    return {"grad": by_grad, "vjp": by_vjp, "jvp": by_jvp}[layer.name]


def looped(f: Function, in_axes: Sequence[int | None]) -> Function:
    def loop(*args: Any) -> tuple[Any, ...]:
        pairs = list(zip(args, in_axes, strict=True))
        count = next(x.shape[axis] for x, axis in pairs if axis is not None)
        lanes = []
        for lane in range(count):
            rows = [x if axis is None else np.moveaxis(x, axis, 0)[lane] for x, axis in pairs]
            lanes.append(list(map(np.copy, f(*rows))))
        return tuple(map(np.stack, zip(*lanes, strict=True)))

    return loop


def _differenced(f: Function, argnums: Sequence[int], depth: int, stencil: Stencil) -> Function:
    def total_at(entry: tuple[Any, ...], distance: float) -> Any:
        args = list(duplicate(entry))
        for i, phase in zip(argnums, _phases(argnums, depth), strict=True):
            step = distance * _pattern(args[i], phase)
            args[i] += step if np.ndim(step) else float(step)
        try:
            return _total(f(*args))
        except Exception:
            return np.nan

    def slope(*args: Any) -> tuple[Any, ...]:
        entry = duplicate(args) if stencil else args
        total = _total(f(*args))
        terms = (w * (total_at(entry, at) if at else total) for at, w in stencil.items())
        return total, np.float64(sum(terms))

    return slope


def transformed(f: Function, layers: Sequence[Layer]) -> Function:
    """The first layer is the innermost."""
    for depth, layer in enumerate(layers):
        f = _compiled_layer(f, layer, depth)
    return f


def plain(f: Function, layers: Sequence[Layer], stencil: Stencil | None = None) -> Function:
    """The same without Refluent. With no stencil, the slopes are left at 0."""
    for depth, layer in enumerate(layers):
        if layer.name == "vmap":
            f = looped(f, layer.option)
        elif layer.is_derivative:
            f = _differenced(f, layer.option, depth, stencil or {})
    return f
