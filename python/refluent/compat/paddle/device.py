"""Devices and places. "gpu" is Refluent's "cuda"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from refluent.compat.devices import DeviceChoice
from refluent.compat.paddle._settings import DEVICE
from refluent.compat.unsupported import missing_names, require_default
from refluent.tensor.mode import is_compiling

__getattr__ = missing_names(__name__)


@dataclass(frozen=True)
class CPUPlace:
    def is_cpu_place(self) -> bool:
        return True

    def is_gpu_place(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "Place(cpu)"


@dataclass(frozen=True)
class CUDAPlace:
    device_id: int = 0

    def is_cpu_place(self) -> bool:
        return False

    def is_gpu_place(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Place(gpu:{self.device_id})"


def _name_of(place: Any) -> str:
    if isinstance(place, CPUPlace):
        return "cpu"
    text = f"gpu:{place.device_id}" if isinstance(place, CUDAPlace) else place
    if not isinstance(text, str):
        raise TypeError("a device is a name such as 'cpu' or 'gpu:0', or a place")
    name, _, number = text.lower().partition(":")
    require_default("set_device", "device number", number, "", "0")
    return name


def _current_place() -> CPUPlace | CUDAPlace:
    return CPUPlace() if DEVICE.resolve() == "cpu" else CUDAPlace(0)


def _require_current(place: Any) -> None:
    """For a `place=` argument. A program runs on one device at a time."""
    name = None if place is None else _name_of(place)
    if name is None or name == DEVICE.name:
        return
    if is_compiling() or DeviceChoice(name).resolve() != DEVICE.resolve():
        raise NotImplementedError(
            "a place other than that of `set_device` is not supported by Refluent"
        )


def set_device(device: Any) -> CPUPlace | CUDAPlace:
    name = _name_of(device)
    DeviceChoice(name).resolve()
    DEVICE.choose(name)
    return _current_place()


def get_device() -> str:
    return "cpu" if DEVICE.resolve() == "cpu" else "gpu:0"


def is_compiled_with_cuda() -> bool:
    """Whether `set_device("gpu")` would run on a GPU."""
    try:
        return DeviceChoice("gpu").resolve() == "cuda"
    except RuntimeError:
        return False
