"""Optimizers, learning-rate schedules and clipping, with PyTorch's names and defaults."""

from refluent.optim import lr_scheduler
from refluent.optim.clipping import clip_by_global_norm, clip_grad_norm_, clip_grad_value_
from refluent.optim.methods import SGD, Adam, AdamW
from refluent.optim.optimizer import Optimizer

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Optimizer",
    "clip_by_global_norm",
    "clip_grad_norm_",
    "clip_grad_value_",
    "lr_scheduler",
]
