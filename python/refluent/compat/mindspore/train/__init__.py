"""Training loops and checkpoints."""

from refluent.compat.mindspore.train.callback import Callback, LossMonitor, RunContext, TimeMonitor
from refluent.compat.mindspore.train.metrics import Accuracy, Loss, Metric
from refluent.compat.mindspore.train.model import Model
from refluent.compat.mindspore.train.serialization import (
    load_checkpoint,
    load_param_into_net,
    save_checkpoint,
)
from refluent.compat.unsupported import missing_names

__all__ = [
    "Accuracy",
    "Callback",
    "Loss",
    "LossMonitor",
    "Metric",
    "Model",
    "RunContext",
    "TimeMonitor",
    "load_checkpoint",
    "load_param_into_net",
    "save_checkpoint",
]
__getattr__ = missing_names(__name__)
