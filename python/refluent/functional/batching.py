"""`vmap`: a loop over lanes whose results are stacked."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from refluent import devices
from refluent.capture.session import positional_names
from refluent.capture.transformed import Transform
from refluent.functional import axes, trees
from refluent.functional.axes import Axes, Containers, Place
from refluent.functional.calling import TransformedFunction, makes_transformed
from refluent.functional.lanes import capture_lanes
from refluent.ops.builder import Throw
from refluent.runtime.function import CompiledFunction


@makes_transformed
def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Calls `f` once for each index along an axis of its arguments, and stacks the results.

    `in_axes` is the axis for every positional argument, or a tuple with an entry for each. An entry
    of None shares the argument among the lanes, and a container gives axes for a container's items.
    Keyword arguments are mapped along axis 0. `out_axes` says likewise where the lanes go in the
    results; None is for a result that is the same in every lane.
    """
    if isinstance(in_axes, dict):
        raise TypeError("vmap's in_axes needs an entry for each argument; put the dict in a tuple")
    options = axes.parse(in_axes, "in_axes"), axes.parse(out_axes, "out_axes")
    return TransformedFunction(Vmap(*options), f)


@dataclass(frozen=True)
class Vmap(Transform):
    in_axes: Axes
    out_axes: Axes

    def captured(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return capture_lanes(function, args, kwargs, self.in_axes, self.out_axes)

    def in_python(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        try:
            return self._loop(function, args, kwargs)
        except Throw as thrown:
            raise thrown.exception from None

    def _loop(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        arguments = functools.partial(
            _REAL.map_arguments,
            names=positional_names(function, len(args)),
            args=args,
            kwargs=kwargs,
            in_axes=self.in_axes,
        )
        places: list[Place] = []
        arguments(places.append)
        count = _lane_count([place for place in places if place.axis is not None])
        if not count:
            raise ValueError(axes.NO_LANES)
        run = (
            _compiled(function, devices.choose(None))
            if isinstance(function, Hashable)
            else function
        )
        lanes = []
        for lane in range(count):
            positional, keywords = arguments(functools.partial(_row, lane))
            lanes.append(self._finished(run(*positional, **keywords)))
        outline = lanes[0][0]
        if any(other != outline for other, _ in lanes):
            raise axes.misuse("cannot stack results whose structure differs between lanes")
        columns = map(_stacked, zip(*(leaves for _, leaves in lanes), strict=True))
        return _REAL.map_result(lambda _: next(columns), outline, self.out_axes)

    def _finished(self, result: Any) -> tuple[Any, list[Place]]:
        """A lane's result with blank leaves, and the leaves as they are now."""
        leaves = []

        def keep(place: Place) -> Any:
            value = place.value
            if place.axis is not None and not _is_numeric(value):
                raise axes.not_stackable(place, type(value).__name__)
            is_copied = place.axis is not None and hasattr(value, "copy")
            leaves.append(place._replace(value=value.copy()) if is_copied else place)
            return ...

        return _REAL.map_result(keep, result, self.out_axes), leaves


_REAL = Containers(trees.children, trees.build)


class _QuietFunction(CompiledFunction):
    """Compiles what it can of one lane. The batch has already said what it could not."""

    def _warn(self, key: object, message: str, category: type[Warning]) -> None:
        pass


@functools.lru_cache(maxsize=32)
def _compiled(function: Callable[..., Any], device: str | None) -> Callable[..., Any]:
    if isinstance(function, CompiledFunction):
        return function
    return _QuietFunction(function, strict=False, device=device)


def _is_numeric(value: Any) -> bool:
    is_text = isinstance(value, str | bytes)
    return isinstance(value, int | float | complex) or (hasattr(value, "shape") and not is_text)


def _lane_count(mapped: Sequence[Place]) -> int:
    if not mapped:
        raise axes.nothing_mapped()
    sizes = []
    for place in mapped:
        value = place.value
        if isinstance(value, np.generic) or not hasattr(value, "shape"):
            raise axes.not_an_array(place, type(value).__name__, is_number=_is_numeric(value))
        sizes.append(int(value.shape[place.axis_among(len(value.shape), "in_axes")]))
    if len(set(sizes)) > 1:
        raise ValueError(axes.unequal_sizes(mapped).format(*sizes))
    return sizes[0]


def _row(lane: int, place: Place) -> Any:
    if place.axis is None:
        return place.value
    return place.value[(*[slice(None)] * (place.axis % len(place.value.shape)), lane)]


def _stacked(column: Sequence[Place]) -> Any:
    first, values = column[0], [place.value for place in column]
    if first.axis is None:
        if not all(_is_same(first.value, value) for value in values):
            raise ValueError(axes.differs(first.name))
        return first.value
    axis = first.axis_among(np.ndim(first.value) + 1, "out_axes")
    if len(set(map(np.shape, values))) > 1:
        raise ValueError(axes.ragged(first.name))
    return np.stack(values, axis)


def _is_same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    return np.array_equal(a, b, equal_nan=True) if _is_numeric(a) and _is_numeric(b) else a == b
