"""Whether operations on tensors are recorded. Each thread has its own setting."""

from __future__ import annotations

from contextvars import ContextVar

RECORDING: ContextVar[bool] = ContextVar("refluent records gradients", default=True)


def is_grad_enabled() -> bool:
    return RECORDING.get()


def set_grad_enabled(enabled: bool) -> None:
    RECORDING.set(bool(enabled))


def is_compiling() -> bool:
    """True in code that is being captured. It lets a wrapper step aside there."""
    return False
