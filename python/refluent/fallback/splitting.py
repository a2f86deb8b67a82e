"""What has been refused in a function and its callees, and the drivers that run around it."""

from __future__ import annotations

import ast
import sysconfig
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from refluent.capture.fragments import Interface
from refluent.capture.source import definition_of
from refluent.fallback import explanation, syntax
from refluent.fallback.driver import Driver
from refluent.fallback.regions import Region
from refluent.fallback.variables import Variables
from refluent.ops.builder import Unsupported
from refluent.ops.graph import Location
from refluent.runtime import reports
from refluent.runtime.loading import room_to_capture

_INSTALLED = ("<frozen ", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
# Bounds what is remembered of a program that makes new code as it runs.
_MAXIMUM_CALLEES = 1024


class Split:
    """One function, divided between Python and compiled regions."""

    def __init__(self, fallback: Fallback, function: types.FunctionType) -> None:
        self.fallback, self.globals = fallback, function.__globals__
        self.definition = definition = definition_of(function)
        if reader := syntax.frame_reader(definition.body):
            raise Unsupported(f"`{reader}` can read any of its variables")
        self.variables = Variables(definition, function)
        # By the statement that each starts at.
        self.regions: dict[ast.stmt, Region] = {}
        # The statements that Python runs, with all that hold them.
        self.refusals: dict[ast.stmt, Unsupported] = {}
        self.has_loops = any(
            isinstance(n, syntax.LOOPS) for n in syntax.walk_frame(definition.body)
        )
        self.driver = Driver(
            definition, function.__code__, self.variables, self._new_region, fallback.enter
        )
        if not self.driver.code:
            raise Unsupported("it cannot be divided")

    def _new_region(
        self, block: Sequence[ast.stmt], start: int, stop: int, interface: Interface
    ) -> Region:
        region = self.regions[block[start]] = Region(self, block, start, stop, interface)
        return region

    def location_of(self, node: Any) -> Location:
        span = node.lineno, node.col_offset, node.end_lineno, node.end_col_offset
        return Location(self.definition.file, self.definition.name, *span, None)

    def statements_behind(self, refusal: Unsupported) -> list[ast.stmt]:
        """Those that lead to a refusal, outermost first."""
        return [
            statement
            for location in _chain(refusal)[::-1]
            if (location.file, location.function) == (self.definition.file, self.definition.name)
            for statement in syntax.statements_at(self.definition.body, location)
        ]

    def learn(self, refusal: Unsupported) -> None:
        for statement in self.statements_behind(refusal):
            self.refusals.setdefault(statement, refusal)


class Fallback:
    """Calls a function whose capture was refused."""

    def __init__(
        self,
        function: Callable[..., Any],
        refusal: Unsupported,
        warn: Callable[[object, str], None],
        device: str | None,
    ) -> None:
        self.device = device
        self.function, self.refusal, self._warn = function, refusal, warn
        self.name = str(getattr(function, "__name__", "the function"))
        self._refusals = [refusal]
        # By the identity of code, which the entry keeps alive: equal code may be from two files.
        self._splits: dict[int, tuple[types.CodeType, Split | None]] = {}
        self._own_files = {location.file for location in _chain(refusal)[-1:]}
        # Why the function runs wholly as Python, where the refusal does not say.
        self.obstacle = ""
        self.root: Split | None = None
        plain = function.__func__ if type(function) is types.MethodType else function
        if type(plain) is types.FunctionType:
            try:
                root = Split(self, plain)
            except Unsupported as obstacle:
                self.obstacle = "" if obstacle.reason == refusal.reason else obstacle.reason
                return
            root.learn(refusal)
            if root.refusals:
                self.root, self._splits[id(plain.__code__)] = root, (plain.__code__, root)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self.enter(self.function) if self.root else self.function)(*args, **kwargs)

    def __iter__(self) -> Iterator[Split]:
        splits = [split for _, split in list(self._splits.values()) if split]
        return (split for split in splits if split.has_loops or split.refusals)

    @property
    def compilations(self) -> int:
        regions = (region for split in self for region in split.regions.values())
        return sum(region.cache_info().compilations for region in regions)

    def explain(self, guards: Sequence[str]) -> str:
        return explanation.explain(self, guards)

    def enter(self, callee: Any) -> Any:
        """What a driver calls in place of `callee`: the driver of the user's own function."""
        if type(callee) is types.MethodType:
            function = self.enter(callee.__func__)
            is_same = function is callee.__func__
            return callee if is_same else types.MethodType(function, callee.__self__)
        if type(callee) is not types.FunctionType:
            return callee
        _, split = self._splits.get(id(callee.__code__)) or self._add(callee)
        if split and (split.has_loops or split.refusals) and split.globals is callee.__globals__:
            return split.driver.standing_in_for(callee)
        return callee

    def _add(self, function: types.FunctionType) -> tuple[types.CodeType, Split | None]:
        code, split = function.__code__, None
        if len(self._splits) >= _MAXIMUM_CALLEES:
            return code, None
        with room_to_capture():
            is_ours = str(function.__globals__.get("__name__")).startswith("refluent.")
            if self._is_users(code.co_filename) and not is_ours:
                try:
                    split = Split(self, function)
                except Unsupported:
                    pass
                else:
                    for refusal in self._refusals:
                        split.learn(refusal)
            return self._splits.setdefault(id(code), (code, split))

    def _is_users(self, file: str) -> bool:
        return file in self._own_files or not file.startswith(_INSTALLED)

    def learn(self, refusal: Unsupported) -> None:
        """Leaves the statements that lead to a refusal to Python from now on, and says so."""
        with room_to_capture():
            if all(refusal.location != known.location for known in self._refusals):
                self._refusals.append(refusal)
            for _, split in list(self._splits.values()):
                if split:
                    split.learn(refusal)
        self.warn(refusal)

    def warn(self, refusal: Unsupported) -> None:
        """Warns once for each of the user's lines."""
        chain = _chain(refusal)
        place = next((location for location in chain if self._is_users(location.file)), chain[-1])
        self._warn((place.file, place.line), self._describe(refusal, place))

    def _describe(self, refusal: Unsupported, place: Location) -> str:
        reason = reports.describe_refusal(refusal)
        if not self.root:
            because = f", all of it since {self.obstacle}" if self.obstacle else ""
            return f"`{self.name}` runs as Python{because}: {reason}"
        behind = [statement for split in self for statement in split.statements_behind(refusal)]
        if not behind:
            return f"part of `{self.name}` runs as Python: {reason}"
        loops = [f"line {loop.lineno}" for loop in behind if isinstance(loop, syntax.LOOPS)]
        driven = f", and Python drives the loop at {' and at '.join(loops)}" if loops else ""
        return (
            f"line {place.line} of `{place.function}` runs as Python{driven};"
            f" the rest of `{self.name}` is compiled where it can be: {reason}"
        )


def _chain(refusal: Unsupported) -> list[Location]:
    """The refused line, and then each call that led to it."""
    chain, location = [], refusal.location
    while location:
        chain.append(location)
        location = location.caller
    return chain
