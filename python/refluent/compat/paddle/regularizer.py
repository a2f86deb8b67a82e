"""Weight decay."""

from __future__ import annotations

from dataclasses import dataclass

from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)


@dataclass
class L2Decay:
    coeff: float = 0.0
