"""Where Paddle defines the translator's errors."""

from refluent.compat.paddle._errors import FallbackError, InnerError
from refluent.compat.unsupported import missing_names

__all__ = ["FallbackError", "InnerError"]
__getattr__ = missing_names(__name__)
