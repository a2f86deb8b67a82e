"""`Module`. Its members are ordinary attributes, so compiled code guards them as it does any."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from refluent import devices
from refluent.nn import state
from refluent.nn.staging import distinct
from refluent.runtime.function import CompiledFunction
from refluent.tensor.tensor import Parameter, Tensor

_PARAMETER, _MODULE, _BUFFER, _SCRATCH = "parameter", "module", "buffer", "unsaved buffer"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def _uncompiled(value: Any) -> Any:
    return value.__wrapped__ if isinstance(value, CompiledFunction) else value


def is_module(value: Any) -> bool:
    """Whether it is a module, or `jit` of one."""
    return isinstance(_uncompiled(value), Module)


class Module:
    """A function with state. Subclasses define `forward`.

    A `Parameter` or a module becomes a member when it is assigned to an attribute.
    """

    training = True
    # The name and the kind of each member, in the order in which they were first assigned.
    _members: tuple[tuple[str, str], ...] = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    if TYPE_CHECKING:
        forward: Callable[..., Any]

        def __getattr__(self, name: str) -> Any: ...

    else:

        def forward(self, *args, **kwargs):
            raise NotImplementedError(f"{type(self).__name__} does not define `forward`")

    def __setattr__(self, name: str, value: Any) -> None:
        kind = dict(self._members).get(name)
        if isinstance(value, Parameter):
            self._enter(name, _PARAMETER)
        elif is_module(value):
            self._enter(name, _MODULE)
        elif kind in (_PARAMETER, _MODULE) and value is not None:
            raise TypeError(f"`{name}` is a {kind}, and can be given only a {kind} or None")
        elif kind is not None and value is not None and not isinstance(value, Tensor):
            raise TypeError(f"`{name}` is a buffer, and can be given only a tensor or None")
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        object.__setattr__(self, "_members", tuple(m for m in self._members if m[0] != name))

    def _enter(self, name: str, kind: str) -> None:
        if (name, kind) not in self._members:
            if not name or "." in name:
                raise ValueError(f"the name of a member cannot be empty or have a dot: {name!r}")
            members = dict(self._members)
            members[name] = kind
            object.__setattr__(self, "_members", tuple(members.items()))

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        """Adds state that is not learnt. It is in `state_dict` if `persistent`."""
        is_ready = tensor is None or isinstance(tensor, Tensor)
        value = tensor if is_ready else Tensor(tensor)
        self._enter(name, _BUFFER if persistent else _SCRATCH)
        object.__setattr__(self, name, value)

    def register_parameter(self, name: str, parameter: Parameter | None) -> None:
        if parameter is not None and not isinstance(parameter, Parameter):
            raise TypeError(f"a Parameter is needed, not {type(parameter).__name__}")
        self._enter(name, _PARAMETER)
        object.__setattr__(self, name, parameter)

    def add_module(self, name: str, module: Any) -> None:
        if module is not None and not is_module(module):
            raise TypeError(f"a Module is needed, not {type(module).__name__}")
        self._enter(name, _MODULE)
        object.__setattr__(self, name, module)

    def _own(self, kinds: tuple[str, ...], prefix: str = "") -> list[tuple[str, Any]]:
        found = []
        for wanted in kinds:
            for name, kind in self._members:
                if kind == wanted and (member := getattr(self, name)) is not None:
                    found.append((prefix + name, _uncompiled(member)))
        return found

    def _gather(self, kinds: tuple[str, ...], prefix: str, recurse: bool) -> list[tuple[str, Any]]:
        """A member that is shared is listed under each of its names."""
        found = self._own(kinds, prefix)
        for name, child in self._own((_MODULE,), prefix) if recurse else ():
            found.extend(child._gather(kinds, name + ".", recurse))
        return found

    def named_parameters(self, prefix: str = "", recurse: bool = True) -> list[tuple[str, Any]]:
        return distinct(self._gather((_PARAMETER,), prefix and prefix + ".", recurse))

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> list[tuple[str, Any]]:
        return distinct(self._gather((_BUFFER, _SCRATCH), prefix and prefix + ".", recurse))

    def named_children(self) -> list[tuple[str, Any]]:
        return distinct(self._own((_MODULE,)))

    def named_modules(self, prefix: str = "") -> list[tuple[str, Any]]:
        """This module, and then all that lie under it."""
        found = [(prefix, self)]
        for name, child in self._own((_MODULE,), prefix and prefix + "."):
            found.extend(child.named_modules(name))
        return distinct(found)

    def parameters(self, recurse: bool = True) -> list[Any]:
        return [member for _, member in self.named_parameters(recurse=recurse)]

    def buffers(self, recurse: bool = True) -> list[Any]:
        return [member for _, member in self.named_buffers(recurse=recurse)]

    def children(self) -> list[Any]:
        return [member for _, member in self.named_children()]

    def modules(self) -> list[Any]:
        return [member for _, member in self.named_modules()]

    def apply(self, function: Callable[[Any], object]) -> Self:
        """Calls a function on each module under this one, and then on this one."""
        for child in self.children():
            child.apply(function)
        function(self)
        return self

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise TypeError("the training mode must be True or False")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def zero_grad(self) -> None:
        for parameter in self.parameters():
            parameter.grad = None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def to(self, dtype: Any = None, *, device: str | None = None) -> Self:
        """Converts or moves the parameters and buffers, which stay the same objects.

        A device's name may stand in place of the dtype, which applies only to floats.
        """
        if isinstance(dtype, str) and dtype in devices.NAMES:
            dtype, device = None, dtype
        if dtype is not None and np.dtype(dtype).kind != "f":
            raise TypeError(f"a module converts to a floating-point dtype, not {np.dtype(dtype)}")
        for tensor in (*self.parameters(), *self.buffers()):
            if dtype is not None:
                state.convert(tensor, np.dtype(dtype))
            if device is not None:
                state.move(tensor, devices.choose_for_data(device))
        return self

    def state_dict(self) -> dict[str, Any]:
        """The parameters and buffers by name, as tensors that share their memory."""
        members = self._gather((_PARAMETER, _BUFFER), "", recurse=True)
        return {name: tensor.detach() for name, tensor in members}

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copies the values in: all of them, or none if any does not fit."""
        targets = dict(self._gather((_PARAMETER, _BUFFER), "", recurse=True))
        return IncompatibleKeys(
            *state.assign(targets, state_dict, type(self).__name__, strict=strict)
        )

    def extra_repr(self) -> str:
        """The settings, for `repr`."""
        plain = (bool, int, float, str, tuple)
        return ", ".join(
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if isinstance(value, plain) and name != "training" and not name.startswith("_")
        )

    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}" for name, child in self._own((_MODULE,))]
        if not lines:
            return f"{type(self).__name__}({self.extra_repr()})"
        body = "\n".join(filter(None, [self.extra_repr(), *lines])).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"
