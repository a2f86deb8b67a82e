"""Paddle's names, defaults and promotion rules, over Refluent's tensors. See docs/paddle.md."""

import numpy as _np

from refluent.compat.paddle import _checkpoints, _dtypes, autograd, device, framework, tensor
from refluent.compat.paddle import io as io
from refluent.compat.paddle import jit as jit
from refluent.compat.paddle import metric as metric
from refluent.compat.paddle import nn as nn
from refluent.compat.paddle import optimizer as optimizer
from refluent.compat.paddle import regularizer as regularizer
from refluent.compat.paddle import static as static
from refluent.compat.paddle._names import defined_in
from refluent.compat.paddle.tensor._core import Tensor as Tensor
from refluent.compat.unsupported import missing_names
from refluent.tensor.mode import is_grad_enabled as is_grad_enabled
from refluent.tensor.size import Size as Size

__getattr__ = missing_names(__name__)
# The release whose behaviour is followed.
__version__ = "3.3.1"

dtype = _np.dtype
globals().update({name: dtype(name) for name in _dtypes.NAMES})
globals().update(tensor.FUNCTIONS | defined_in(autograd, device, framework, _checkpoints))
