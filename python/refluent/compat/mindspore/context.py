"""The execution mode and the device."""

from __future__ import annotations

from typing import Any

from refluent.compat.devices import DeviceChoice
from refluent.compat.unsupported import missing_names, not_supported
from refluent.tensor.mode import is_compiling

__getattr__ = missing_names(__name__)

GRAPH_MODE = 0
PYNATIVE_MODE = 1

DEVICE = DeviceChoice("CPU")
_TARGETS = ("CPU", "GPU", "Ascend")
# Each of these tunes MindSpore's own machinery, so it is accepted only if it asks for nothing.
_INERT: dict[str, tuple[Any, ...]] = {
    "device_id": (0,),
    "save_graphs": (False,),
    "enable_graph_kernel": (False, True),
    "pynative_synchronize": (False, True),
}
_SETTINGS: dict[str, Any] = {"mode": PYNATIVE_MODE} | {k: v[0] for k, v in _INERT.items()}


def set_context(**settings: Any) -> None:
    for name, value in settings.items():
        if name == "mode":
            if value not in (GRAPH_MODE, PYNATIVE_MODE):
                raise ValueError(f"`mode` must be GRAPH_MODE or PYNATIVE_MODE, not {value!r}")
        elif name == "device_target":
            if value not in _TARGETS:
                raise ValueError(f"`device_target` must be one of {_TARGETS}, not {value!r}")
        elif value not in _INERT.get(name, ()):
            raise NotImplementedError(not_supported(f"set_context({name}={value!r})"))
    DEVICE.choose(settings.pop("device_target", DEVICE.name))
    _SETTINGS.update(settings)


def get_context(attr_key: str) -> Any:
    if attr_key == "device_target":
        return DEVICE.name
    if attr_key not in _SETTINGS:
        raise ValueError(not_supported(f"get_context({attr_key!r})"))
    return _SETTINGS[attr_key]


def set_device(device_target: str, device_id: int | None = None) -> None:
    set_context(device_target=device_target, device_id=device_id or 0)


def require_device() -> None:
    if not is_compiling():
        DEVICE.resolve()
