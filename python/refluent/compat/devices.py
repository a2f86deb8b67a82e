"""The device that a program asked its framework for, where its tensors and compiled code go."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from refluent._api import jit
from refluent.runtime.function import CompiledFunction
from refluent.tensor.base import TensorBase
from refluent.tensor.mode import is_compiling
from refluent.tensor.placement import IN_USE, AbsentDeviceError, Placement

# The frameworks' names, in lower case, that are not also Refluent's.
_OURS = {"gpu": "cuda"}


class DeviceChoice(Placement):
    """Any name can be chosen. Only running needs the device to be present."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._present = {"cpu"}
        self._is_followed = False

    def places[T: type[TensorBase]](self, cls: T) -> T:
        self._is_followed = True
        self.choose(self.name)
        return super().places(cls)

    def choose(self, name: str) -> None:
        self.name = name
        if (os.environ.get("REFLUENT_DEVICE") or name).lower() != "cpu":
            self._leave_host()

    def _leave_host(self) -> None:
        if self._is_followed:
            IN_USE.add(self)

    def resolve(self) -> str:
        """Refluent's name for the device to run on. Raises `RuntimeError` if it is absent."""
        override = os.environ.get("REFLUENT_DEVICE")
        device = override or _OURS.get(self.name.lower(), self.name.lower())
        if device not in self._present:
            self._leave_host()
            try:
                jit(device=device)
            except (ValueError, RuntimeError) as error:
                advice = "; REFLUENT_DEVICE=cpu runs the program on the CPU instead"
                problem = f"{error}{advice * ('REFLUENT_DEVICE=' not in str(error))}"
                name = override or self.name
                raise AbsentDeviceError(f"cannot run on {name!r}: {problem}") from None
            self._present.add(device)
        return device

    def require(self) -> None:
        """For eager operations. In compiled code, the outermost call has checked."""
        if not is_compiling():
            self.resolve()


class OnDevice:
    """Like `jit(function)`, for the device that is chosen at each call."""

    def __init__(
        self, function: Callable[..., Any], choice: DeviceChoice, *, strict: bool = False
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._choice, self._strict = function, choice, strict
        self._by_device: dict[str, CompiledFunction] = {}

    def compiled(self) -> CompiledFunction:
        device = self._choice.resolve()
        if device not in self._by_device:
            self._by_device[device] = jit(self._function, strict=self._strict, device=device)
        return self._by_device[device]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return self._function(*args, **kwargs)
        return self.compiled()(*args, **kwargs)

    def as_function(self) -> Callable[..., Any]:
        """What a decorator should return, since a function can also be a method."""

        def call(*args: Any, **kwargs: Any) -> Any:
            return self(*args, **kwargs)

        return functools.update_wrapper(call, self._function, updated=())
