"""Layers."""

from refluent.compat.paddle._names import defined_in
from refluent.compat.paddle.nn import clip
from refluent.compat.paddle.nn import functional as functional
from refluent.compat.paddle.nn import initializer as initializer
from refluent.compat.paddle.nn.layers import base, recurrence, stateless, transformer, weighted
from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)

globals().update(defined_in(base, stateless, weighted, recurrence, transformer, clip))
