"""Every operator, as a function and as a class."""

from refluent.compat.mindspore.ops import composite, functional, operations
from refluent.compat.mindspore.ops.functional import *  # noqa: F403
from refluent.compat.mindspore.ops.operations import *  # noqa: F403
from refluent.compat.mindspore.ops.operations import _grad_ops as _grad_ops
from refluent.compat.mindspore.ops.primitive import Primitive
from refluent.compat.mindspore.ops.transforms import GradOperation
from refluent.compat.unsupported import missing_names

__all__ = ["GradOperation", "Primitive", "composite", "functional", "operations"]
__all__ += functional.__all__
__all__ += operations.__all__
__getattr__ = missing_names(__name__)
