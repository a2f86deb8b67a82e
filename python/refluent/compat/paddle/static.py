"""`InputSpec`. Paddle's static graphs are not supported."""

from __future__ import annotations

from typing import Any

from refluent.compat.paddle._dtypes import dtype_or
from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)


class InputSpec:
    """A size of None or -1 stands for any."""

    def __init__(
        self, shape: Any, dtype: Any = "float32", name: Any = None, stop_gradient: bool = False
    ) -> None:
        self.shape = tuple(-1 if size is None else size for size in shape)
        self.dtype, self.name, self.stop_gradient = dtype_or(dtype), name, stop_gradient

    @classmethod
    def from_tensor(cls, tensor: Any, name: Any = None) -> InputSpec:
        return cls(tensor.shape, tensor.dtype, name)

    from_numpy = from_tensor

    def __repr__(self) -> str:
        return f"InputSpec(shape={self.shape}, dtype={self.dtype}, name={self.name})"
