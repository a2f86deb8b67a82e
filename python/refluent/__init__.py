"""Refluent compiles ordinary imperative NumPy code."""

# The extension links against the library that the upstream bindings load.
import mlir.ir as _upstream  # noqa: F401

from refluent._api import configure_threads as _configure_threads
from refluent._api import jit
from refluent.errors import CaptureError, FallbackWarning
from refluent.functional.batching import vmap
from refluent.functional.gradients import grad, hessian, jacobian, value_and_grad
from refluent.functional.overrides import checkpoint, custom_vjp, stop_gradient
from refluent.functional.products import jvp, vjp
from refluent.tensor.contexts import no_grad
from refluent.tensor.tensor import Parameter, Tensor

__version__ = "0.1.0"
__all__ = [
    "CaptureError",
    "FallbackWarning",
    "Parameter",
    "Tensor",
    "checkpoint",
    "custom_vjp",
    "grad",
    "hessian",
    "jacobian",
    "jit",
    "jvp",
    "no_grad",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vmap",
]

_configure_threads()
