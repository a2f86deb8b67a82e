"""The functions of tensors, most of which are also methods."""

from __future__ import annotations

from typing import Any

from refluent.compat.paddle._names import defined_in
from refluent.compat.paddle.tensor import creation, manipulation, math
from refluent.compat.paddle.tensor._core import Tensor
from refluent.compat.unsupported import missing_names, not_supported

__getattr__ = missing_names(__name__)

FUNCTIONS = defined_in(creation, math, manipulation)
globals().update(FUNCTIONS)

_NOT_METHODS = {*defined_in(creation), "shape", "concat", "stack", "einsum", "add_n"}
# Refluent's tensors have these from NumPy, where they do not mean what they do in Paddle.
_NUMPYS = ("cumprod", "fill", "put", "ravel", "repeat", "round", "searchsorted", "take", "view")


def _refusal(name: str) -> Any:
    def refuse(self: Any, *args: Any, **kwargs: Any) -> Any:
        raise AttributeError(not_supported(f"paddle.Tensor.{name}"))

    return refuse


for _name in FUNCTIONS.keys() - _NOT_METHODS:
    setattr(Tensor, _name, FUNCTIONS[_name])
for _name in _NUMPYS:
    setattr(Tensor, _name, _refusal(_name))
