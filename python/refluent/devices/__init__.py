"""Where code runs: choosing a device by name, and opening it."""

from __future__ import annotations

import os
import sys
import threading
from pathlib import Path

from refluent import _native
from refluent._native import DeviceError

NAMES = ("cpu", "cuda", "cuda-sim")

_DRIVER = "libcuda.so.1"
_CUBLAS = ("libcublas.so.13", "libcublas.so.12", "libcublas.so.11")
_opened: dict[str, _native.Device] = {}
_opening = threading.Lock()


def override() -> str | None:
    return os.environ.get("REFLUENT_DEVICE") or None


def choose(requested: object) -> str | None:
    """The device to use for a request, which is known to be present. None leaves it open."""
    name = override() or requested
    if name is None:
        return None
    if not isinstance(name, str) or name not in NAMES:
        raise ValueError(
            f"the device {name!r} is not available; choose from {', '.join(NAMES)}"
            " with `device=` or REFLUENT_DEVICE"
        )
    if name != "cpu":
        get(name)
    return name


def choose_for_data(requested: object) -> str:
    """Likewise for a tensor. The host's memory can always be asked for."""
    return "cpu" if requested is None or requested == "cpu" else str(choose(requested))


def get(name: str) -> _native.Device:
    """The GPU of this name. Raises `DeviceError` if it is absent."""
    if name not in _opened:
        with _opening:
            if name not in _opened:
                _opened[name] = _open(name)
    return _opened[name]


def _open(name: str) -> _native.Device:
    try:
        if name == "cuda-sim":
            device = _native.Device.open("", ["simulated"])
        else:
            device = _native.Device.open(_DRIVER, _cublas_libraries())
    except DeviceError as error:
        raise DeviceError(
            f"the device {name!r} is not available: {error}; REFLUENT_DEVICE=cpu runs on the CPU"
            " instead, and REFLUENT_DEVICE=cuda-sim on a simulated GPU"
        ) from None
    device.uses_cublas = os.environ.get("REFLUENT_CUBLAS") != "0"
    return device


def _cublas_libraries() -> list[str]:
    """The loader's own come first, since one of those may be in the process already."""
    roots = [
        os.environ.get("CUDA_HOME"),
        os.environ.get("CUDA_PATH"),
        sys.prefix,
        "/usr/local/cuda",
    ]
    folders = [Path(root, lib) for root in roots if root for lib in ("lib64", "lib")]
    folders += [
        Path(entry, "nvidia", wheel, "lib") for entry in sys.path for wheel in ("cu13", "cublas")
    ]
    found = (folder / name for folder in folders for name in _CUBLAS)
    return [*_CUBLAS, *(str(path) for path in found if path.exists())]


def mixed(first: str, second: str) -> DeviceError:
    return DeviceError(
        f"tensors on {first!r} and on {second!r} are used together; move some with `.to()`"
    )
