"""`in_axes` and `out_axes`, and how they are matched with arguments and results."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from refluent.ops.builder import Throw

type Axes = int | Prefix | None


@dataclass(frozen=True)
class Prefix:
    """A tuple, list or dict of axes, in a form that can be hashed."""

    is_dict: bool
    items: tuple[tuple[Any, Axes], ...]

    def __repr__(self) -> str:
        return repr(dict(self.items) if self.is_dict else tuple(axes for _, axes in self.items))


def parse(given: Any, option: str) -> Axes:
    if given is None or isinstance(given, Prefix):
        return given
    if isinstance(given, tuple | list | dict):
        items = given.items() if isinstance(given, dict) else enumerate(given)
        return Prefix(isinstance(given, dict), tuple((k, parse(v, option)) for k, v in items))
    if isinstance(given, bool) or not hasattr(given, "__index__"):
        raise TypeError(
            f"vmap's {option} must be an int, None, or a tuple, list or dict of those,"
            f" not {given!r}"
        )
    return operator.index(given)


def misuse(problem: str, kind: type[Exception] = ValueError) -> Throw:
    return Throw(kind(f"vmap {problem}"))


class Place(NamedTuple):
    """A leaf or a shared argument, and how the user would write it."""

    value: Any
    axis: int | None
    name: str

    def axis_among(self, rank: int, option: str) -> int:
        axis = self.axis or 0
        if not -rank <= axis < rank:
            has = "has" if option == "in_axes" else "has, once it is stacked,"
            dimensions = "1 dimension" if rank == 1 else f"{rank} dimensions"
            raise misuse(f"was given axis {axis} in {option}, but {self.name} {has} {dimensions}")
        return axis % rank


@dataclass(frozen=True)
class Containers:
    """How to take containers apart and make them: real ones, or those of capture."""

    children: Callable[[Any], tuple[type, dict[Any, Any]] | None]
    build: Callable[[type, dict[Any, Any]], Any]

    def map(
        self, visit: Callable[[Place], Any], value: Any, axes: Axes, name: str, option: str
    ) -> Any:
        """A tree like `value`, of what `visit` gives for each place."""
        # A shared argument is passed on as the very object, so it is not taken apart.
        found = None if axes is None and option == "in_axes" else self.children(value)
        if not isinstance(axes, Prefix):
            if found is None:
                return visit(Place(value, axes, f"`{name}`" if option == "in_axes" else name))
            parts: dict[Any, Axes] = dict.fromkeys(found[1], axes)
        else:
            parts = dict(axes.items)
            if not found or (found[0] is dict) != axes.is_dict or set(found[1]) != set(parts):
                shown = f"`{name}`" if option == "in_axes" else name
                raise misuse(f"was given {axes} in {option}, but {shown} {_describe(found)}")
        cls, items = found
        return self.build(
            cls,
            {k: self.map(visit, x, parts[k], f"{name}[{k!r}]", option) for k, x in items.items()},
        )

    def map_arguments(
        self,
        visit: Callable[[Place], Any],
        names: Sequence[str],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        in_axes: Axes,
    ) -> tuple[list[Any], dict[str, Any]]:
        """Keyword arguments are mapped along their first axis."""
        each = (
            [a for _, a in in_axes.items] if isinstance(in_axes, Prefix) else [in_axes] * len(args)
        )
        if len(each) != len(args):
            raise misuse(
                f"was given in_axes={in_axes}, which is for {len(each)} positional arguments,"
                f" but the call has {len(args)}"
            )
        names = [*names, *(f"args[{i}]" for i in range(len(names), len(args)))]
        return (
            [self.map(visit, *one, "in_axes") for one in zip(args, each, names, strict=False)],
            {name: self.map(visit, x, 0, name, "in_axes") for name, x in kwargs.items()},
        )

    def map_result(self, visit: Callable[[Place], Any], result: Any, out_axes: Axes) -> Any:
        return self.map(visit, result, out_axes, "the result", "out_axes")


def _describe(found: tuple[type, dict[Any, Any]] | None) -> str:
    if found is None:
        return "is not a tuple, a list or a dict"
    cls, items = found
    if cls is type(None):
        return "is None"
    return f"has the keys {list(items)}" if cls is dict else f"is a {cls.__name__} of {len(items)}"


def not_an_array(place: Place, type_name: str, *, is_number: bool) -> Throw:
    return misuse(
        f"cannot map over {place.name}, which is of type {type_name} and has no axes;"
        " give None in in_axes to share a positional argument among the lanes",
        ValueError if is_number else TypeError,
    )


def not_stackable(place: Place, type_name: str) -> Throw:
    return misuse(
        f"cannot stack {place.name}, which is of type {type_name}; return arrays and numbers,"
        " or give None in out_axes",
        TypeError,
    )


def nothing_mapped() -> Throw:
    return misuse("has no array to map over; in_axes must give an axis for at least one")


def unequal_sizes(places: Sequence[Place]) -> str:
    """A message with a blank for each size."""
    names = (place.name.replace("{", "{{").replace("}", "}}") for place in places)
    sizes = (f"{n} has {{}} along axis {p.axis}" for n, p in zip(names, places, strict=True))
    return f"vmap needs the mapped axes to have one size, but {', '.join(sizes)}"


def differs(name: str) -> str:
    return f"vmap was given None in out_axes for {name}, but it differs between lanes"


def ragged(name: str) -> str:
    return f"vmap cannot stack {name}, since its shape differs between lanes"


NO_LANES = "vmap cannot tell what an empty batch gives here, since that takes running a lane"
