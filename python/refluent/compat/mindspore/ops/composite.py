"""What programs import as `C`."""

from refluent.compat.mindspore.ops.functional import clip_by_global_norm, ones_like, zeros_like
from refluent.compat.mindspore.ops.transforms import GradOperation
from refluent.compat.unsupported import missing_names

__all__ = ["GradOperation", "clip_by_global_norm", "ones_like", "zeros_like"]
__getattr__ = missing_names(__name__)
