"""MindSpore's API over Refluent's: its names, its defaults and its rules for dtypes."""

import sys

from refluent.compat.mindspore import common, context, dataset, nn, ops, train
from refluent.compat.mindspore.common import dtype
from refluent.compat.mindspore.common.api import jit, jit_class, ms_function
from refluent.compat.mindspore.common.dtype import (
    bool_,
    complex64,
    complex128,
    dtype_to_nptype,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    pytype_to_dtype,
    uint8,
    uint16,
    uint32,
    uint64,
)
from refluent.compat.mindspore.common.parameter import Parameter, ParameterTuple
from refluent.compat.mindspore.common.seed import set_seed
from refluent.compat.mindspore.common.tensor import Tensor, tensor
from refluent.compat.mindspore.context import (
    GRAPH_MODE,
    PYNATIVE_MODE,
    get_context,
    set_context,
    set_device,
)
from refluent.compat.mindspore.ops.transforms import grad, value_and_grad, vmap
from refluent.compat.mindspore.train.callback import Callback, LossMonitor, TimeMonitor
from refluent.compat.mindspore.train.model import Model
from refluent.compat.mindspore.train.serialization import (
    load_checkpoint,
    load_param_into_net,
    save_checkpoint,
)
from refluent.compat.unsupported import missing_names

__all__ = [
    "GRAPH_MODE",
    "PYNATIVE_MODE",
    "Callback",
    "LossMonitor",
    "Model",
    "Parameter",
    "ParameterTuple",
    "Tensor",
    "TimeMonitor",
    "bool_",
    "common",
    "complex64",
    "complex128",
    "context",
    "dataset",
    "dtype",
    "dtype_to_nptype",
    "float16",
    "float32",
    "float64",
    "get_context",
    "grad",
    "int8",
    "int16",
    "int32",
    "int64",
    "jit",
    "jit_class",
    "load_checkpoint",
    "load_param_into_net",
    "ms_function",
    "nn",
    "ops",
    "pytype_to_dtype",
    "save_checkpoint",
    "set_context",
    "set_device",
    "set_seed",
    "tensor",
    "train",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "value_and_grad",
    "vmap",
]
__getattr__ = missing_names(__name__)

# The release whose behaviour this follows.
__version__ = "2.10.0"

sys.modules[f"{__name__}.dtype"] = dtype
