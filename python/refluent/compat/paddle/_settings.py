"""What a program can set for the whole process."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent.compat.devices import DeviceChoice


class _Settings:
    def __init__(self) -> None:
        self.default_dtype: Any = np.dtype(np.float32)
        self.compiles = True
        self.is_strict = False
        self.forbids_breaks = False


SETTINGS = _Settings()
DEVICE = DeviceChoice("cpu")
