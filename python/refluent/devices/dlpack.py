"""Sharing device memory with other libraries. NumPy makes and reads the capsules, relabelled."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from refluent import _native, devices
from refluent.devices.arrays import DeviceArray

HOST = (1, 0)
# kDLCUDA, and kDLExtDev so that no other library takes the simulator's addresses for real ones.
LABELS = {"cuda": (2, 0), "cuda-sim": (12, 0)}
# Refluent's stream is always in order with this one.
_LEGACY_STREAM = 1
_ORDERED_STREAMS = (None, -1, 0, _LEGACY_STREAM)


def export(
    array: DeviceArray,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    label = LABELS[array.device]
    if dl_device is not None and tuple(dl_device) == HOST and copy is not False:
        return array.to_host().__dlpack__(max_version=max_version)
    if dl_device is not None and tuple(dl_device) != label:
        raise BufferError(f"a tensor on {array.device!r} cannot be shared with {dl_device}")
    array = array.copy() if copy else array
    device = devices.get(array.device)
    device.flush() if stream in _ORDERED_STREAMS else device.synchronize()
    capsule = array.layout.__dlpack__(max_version=max_version, copy=False)
    _native.relabel_dlpack(capsule, label)
    return capsule


class _Relabelled:
    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_: Any) -> Any:
        return self.capsule


def device_of(source: Any) -> str | None:
    """None for memory that the host can read, or that NumPy should explain its refusal of."""
    label = tuple(source.__dlpack_device__()) if hasattr(source, "__dlpack_device__") else HOST
    for name, (kind, number) in LABELS.items():
        if label[0] == kind and label[1] != number:
            raise BufferError(f"this array is on GPU {label[1]}, and Refluent uses only GPU 0")
        if label[0] == kind:
            return name
    return None


def share(source: Any, name: str) -> DeviceArray:
    device = devices.get(name)
    try:
        capsule = source.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 0))
    except TypeError:
        capsule = source.__dlpack__(stream=_LEGACY_STREAM)
    label = _native.relabel_dlpack(capsule, HOST)
    try:
        owner = np.from_dlpack(_Relabelled(capsule))
    except (BufferError, RuntimeError) as error:
        raise BufferError(f"this array cannot be shared: {error}") from None
    # The producer may reuse the memory as soon as it is given back.
    weakref.finalize(owner, device.synchronize).atexit = False  # type: ignore[misc]
    _native.relabel_dlpack(capsule, label)
    return DeviceArray(name, owner.view(_native.Layout))
