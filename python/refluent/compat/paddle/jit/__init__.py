"""Compiling functions and layers, and saving layers."""

from refluent.compat.paddle.jit import sot
from refluent.compat.paddle.jit.api import enable_to_static, not_to_static, to_static
from refluent.compat.paddle.jit.saving import load, save
from refluent.compat.unsupported import missing_names

__all__ = ["enable_to_static", "load", "not_to_static", "save", "sot", "to_static"]
__getattr__ = missing_names(__name__)
