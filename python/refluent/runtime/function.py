"""The callable that `rf.jit` returns."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import types
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from refluent import _native
from refluent.capture import depth
from refluent.capture.exits import Delivery, Site
from refluent.capture.outside import History
from refluent.capture.session import Captured, capture_call
from refluent.compiler import stages
from refluent.compiler.emit import emit, symbol_of
from refluent.errors import CaptureError, FallbackWarning
from refluent.ops.builder import Unsupported
from refluent.runtime import reports
from refluent.runtime.lowered import Lowered

MAXIMUM_SPECIALIZATIONS = 64

_compiling = threading.RLock()


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    compilations: int


@contextlib.contextmanager
def _room_to_capture() -> Iterator[None]:
    with _compiling, depth.raised_limit():
        yield


def _reset_lock() -> None:
    """A thread that was compiling when the process forked does not exist in the child."""
    global _compiling  # noqa: PLW0603
    _compiling = threading.RLock()


os.register_at_fork(after_in_child=_reset_lock)


class CompiledFunction(_native.Dispatcher):
    """A function that compiles itself for each new kind of arguments."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], *, strict: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._strict = strict
        self._history = History()
        # Each specialization, with what its steps check in words.
        self._known: list[tuple[_native.Specialization, Sequence[str]]] = []
        self._misses = self._compilations = 0
        self._warned: set[object] = set()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<refluent.jit of {self.__wrapped__!r}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return functools.partial(type(self), strict=self._strict), (self.__wrapped__,)

    def cache_info(self) -> CacheInfo:
        """How many calls found a specialization, how many did not, and how many were compiled."""
        return CacheInfo(self._hits, self._misses, self._compilations)

    def lower(self, *args: Any, **kwargs: Any) -> Lowered:
        """Captures a call without running it. Raises `CaptureError` if it cannot be compiled."""
        return lower(self.__wrapped__, args, kwargs, History())

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """Says in words whether such a call compiles, what is guarded, and what it becomes."""
        try:
            return self.lower(*args, **kwargs).summary()
        except CaptureError as error:
            return f"Runs as Python: {error}"

    def _specialize(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if os.environ.get("REFLUENT_DISABLE_JIT", "0") not in ("", "0"):
            return self.__wrapped__
        with _room_to_capture():
            # Another thread may have compiled this while we waited.
            for specialization, _ in self._known:
                if specialization.failing_step(args, kwargs) is None:
                    self._forget(specialization)
                    return specialization
            self._misses += 1
            if len(self._known) >= MAXIMUM_SPECIALIZATIONS:
                self._make_room(args, kwargs)
            captured = capture_call(self.__wrapped__, args, kwargs, self._history)
            if captured.refusal:
                self._refuse(captured.refusal)
            specialization = self._build(captured, len(args), tuple(kwargs))
            self._known.append((specialization, captured.outside.explanations))
            return specialization

    def _make_room(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        latest, explanations = self._known[-1]
        step = latest.failing_step(args, kwargs)
        guard = (
            "the arguments are passed the same way"
            if step is None or step < 0
            else explanations[step]
        )
        problem = f"has been compiled {MAXIMUM_SPECIALIZATIONS} times; the guard that keeps failing is: {guard}"
        self._warn("churn", f"`{self._name}` {problem}", RuntimeWarning)
        self._forget(self._known.pop(0)[0])

    @property
    def _name(self) -> str:
        return str(getattr(self, "__name__", "the function"))

    def _warn(self, key: object, message: str, category: type[Warning]) -> None:
        if key not in self._warned:
            warnings.warn(message, category, skip_file_prefixes=(os.path.dirname(__file__),))  # noqa: PTH120
            self._warned.add(key)

    def _refuse(self, refusal: Unsupported) -> None:
        message = reports.describe_refusal(refusal)
        if self._strict:
            raise CaptureError(message) from refusal.__cause__
        self._warn(refusal.location, f"`{self._name}` runs as Python: {message}", FallbackWarning)

    def _build(
        self, captured: Captured, positional: int, keywords: tuple[str, ...]
    ) -> _native.Specialization:
        executable = None
        if not captured.refusal:
            module = emit(captured.graph, stages.shared_context())
            stages.advance(module, "llvm", captured.graph.name)
            executable = _native.Executable(module, symbol_of(captured.graph))
            self._compilations += 1
        outside, sites = captured.outside, captured.sites
        return _native.Specialization(
            executable,
            positional,
            keywords,
            outside.steps,
            [source.at for source in outside.inputs] if executable else [],
            captured.shortcut if executable else None,
            functools.partial(self._on_exit, sites),
            lambda site, payload, objects: sites[site].value(Delivery(payload, objects)),
        )

    def _on_exit(  # noqa: PLR0917
        self,
        sites: Sequence[Site],
        number: int,
        payload: _native.Payload,
        objects: Sequence[Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any] | None,
    ) -> Any:
        if number < 0:
            return self.__wrapped__(*args, **(kwargs or {}))
        site, delivery = sites[number], Delivery(payload, objects)
        value = site.value(delivery)
        if site.kind == "give up" and not site.follows_effect:
            refusal = Unsupported(str(value), "Compiled code cannot go on from this value.")
            refusal.location = site.location
            self._refuse(refusal)
            return self.__wrapped__(*args, **(kwargs or {}))
        if site.replay:
            site.replay(delivery)
        if site.kind != "return":
            reports.raise_at(value, site.location)
        return value


def lower(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], history: History
) -> Lowered:
    with _room_to_capture():
        captured = capture_call(function, args, kwargs, history)
    if captured.refusal:
        raise CaptureError(reports.describe_refusal(captured.refusal))
    return Lowered(captured)
