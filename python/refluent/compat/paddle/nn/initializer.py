"""Initialisers."""

from refluent.compat.paddle import _initializers
from refluent.compat.paddle._names import defined_in
from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)

globals().update(defined_in(_initializers))
