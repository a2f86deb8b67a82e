"""Classes of tensors that have no `.to()`: each moves to its program's device when it is used."""

from __future__ import annotations

import contextlib
import gc
import sys
import threading
from collections.abc import Iterable
from typing import Any

import numpy as np

from refluent.devices.arrays import address_of, byte_bounds, layout_of, moved, on_host, view_in
from refluent.tensor.base import Leaf, TensorBase, Tracking, tracking_of
from refluent.tensor.memory import Memory, NDArray
from refluent.tensor.tape import Elements, History, Node

# The placements that have ever been off the host. While there is none, no tensor is looked at.
IN_USE: set[Placement] = set()

# That of the widest dtype, since views of one allocation may have any.
_ALIGNMENT = 16
_moving = threading.RLock()


class AbsentDeviceError(RuntimeError):
    pass


class Placement:
    """What a class names as its `_placement`."""

    def resolve(self) -> str:
        """The device that its tensors belong on. Raises `AbsentDeviceError` if that is absent."""
        raise NotImplementedError

    def places[T: type[TensorBase]](self, cls: T) -> T:
        """Decorates a class, whose instances then move to this device when they are used."""
        base = next(base for base in cls.__mro__ if TensorBase in base.__bases__)
        names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}._Plain"}
        cls._Plain = type(base.__name__, (base,), {**names, "__slots__": (), "_placement": self})
        cls._placement = self
        return cls


def settle(values: Iterable[Any]) -> None:
    """Moves the tensors among `values` to where they belong."""
    for value in values:
        if isinstance(value, TensorBase) and value._placement in IN_USE:
            device = value._placement.resolve()
            if value._data.device != device:
                with _moving:
                    _move(value, device)


def settle_if_present(values: Iterable[Any]) -> None:
    """For making and filling tensors, which a program may do before it has a usable device."""
    for value in values:
        if isinstance(value, TensorBase) and value._placement in IN_USE:
            with contextlib.suppress(AbsentDeviceError):
                settle([value])


def settled_tracking_of(tensor: TensorBase) -> Tracking:
    """A guard that comes before those on the data, so a move does not compile again."""
    if IN_USE:
        settle_if_present([tensor])
    return tracking_of(tensor)


def _references(tensor: TensorBase) -> tuple[int, int]:
    return sys.getrefcount(tensor._history), sys.getrefcount(tensor._history.memory)


_UNSHARED = _references(TensorBase._holding(np.empty(0)))


def _sharers(tensor: TensorBase) -> tuple[list[History], list[TensorBase]]:
    """All that show a tensor's memory. A list of them would tax every view, so it is a search."""
    if _references(tensor) == _UNSHARED:
        return [tensor._history], [tensor]
    histories = [x for x in gc.get_referrers(tensor._history.memory) if type(x) is History]
    return histories, [x for x in gc.get_referrers(*histories) if issubclass(type(x), TensorBase)]


def _copies(arrays: list[NDArray], device: str) -> list[NDArray]:
    """Copies on a device that overlap each other as the originals do."""
    bounds = [byte_bounds(array) for array in arrays if array.size] or [(0, 0)]
    start = min(low for low, _ in bounds) // _ALIGNMENT * _ALIGNMENT
    staged = np.empty(max(high for _, high in bounds) - start, np.uint8)

    def within(buffer: Any, array: NDArray) -> Any:
        offset = address_of(array) - start if array.size else 0
        return view_in(buffer, array.shape, array.dtype, offset, array.strides)

    for array in {id(array): array for array in arrays}.values():
        within(staged, array)[...] = on_host(array)
    buffer = moved(staged, device)
    twins = {id(array): within(buffer, array) for array in arrays}
    for array in arrays:
        if not array.flags.writeable:
            layout_of(twins[id(array)]).flags.writeable = False
    return [twins[id(array)] for array in arrays]


def _move(tensor: TensorBase, device: str) -> None:
    """Its views go with it, and all keep their identities and their places on the tape."""
    home = tensor._data.device
    if home == device:
        return
    histories, tensors = _sharers(tensor)
    twins = _copies([*(h.whole for h in histories), *(t._data for t in tensors)], device)
    memory = Memory()
    for history, whole in zip(histories, twins, strict=False):
        former, node = history.move(whole, memory), history.node
        if node and isinstance(node.pullback, Leaf):
            Node(node.pullback, made=[Elements(history, whole)])
        elif node:
            inputs = [Elements(former, former.whole)]
            Node(lambda c: [moved(c[0], home)], inputs, made=[Elements(history, whole)])
    for sharer, data in zip(tensors, twins[len(histories) :], strict=True):
        sharer._data = data
    for sharer in tensors:
        if sharer._grad is not None:
            _move(sharer._grad, device)
