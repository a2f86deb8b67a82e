"""The layers as functions."""

from refluent.compat.paddle._names import defined_in
from refluent.compat.paddle.nn import _activations, _losses, _windows
from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)

FUNCTIONS = defined_in(_activations, _losses, _windows)
globals().update(FUNCTIONS)
