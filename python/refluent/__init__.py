"""Refluent compiles ordinary imperative NumPy code."""

# The extension links against the library that the upstream bindings load.
import mlir.ir as _upstream  # noqa: F401

from refluent._api import configure_threads as _configure_threads
from refluent._api import jit
from refluent.errors import CaptureError, FallbackWarning
from refluent.functional.batching import vmap

__version__ = "0.1.0"
__all__ = ["CaptureError", "FallbackWarning", "jit", "vmap"]

_configure_threads()
