"""Cells: layers, losses and optimizers."""

from refluent.compat.mindspore.nn.activations import (
    GELU,
    Dropout,
    Flatten,
    Identity,
    LeakyReLU,
    LogSoftmax,
    ReLU,
    Sigmoid,
    Softmax,
    Tanh,
    get_activation,
)
from refluent.compat.mindspore.nn.attention import (
    MultiheadAttention,
    TransformerEncoder,
    TransformerEncoderLayer,
)
from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.mindspore.nn.containers import CellList, SequentialCell
from refluent.compat.mindspore.nn.convolution import AvgPool2d, Conv2d, MaxPool2d
from refluent.compat.mindspore.nn.layers import (
    BatchNorm1d,
    BatchNorm2d,
    Dense,
    Embedding,
    LayerNorm,
)
from refluent.compat.mindspore.nn.losses import (
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    L1Loss,
    LossBase,
    MSELoss,
    SoftmaxCrossEntropyWithLogits,
)
from refluent.compat.mindspore.nn.optimizers import SGD, Adam, AdamWeightDecay, Momentum, Optimizer
from refluent.compat.mindspore.nn.recurrence import GRU, LSTM, RNN
from refluent.compat.mindspore.nn.wrappers import TrainOneStepCell, WithLossCell
from refluent.compat.unsupported import missing_names

__all__ = [
    "GELU",
    "GRU",
    "LSTM",
    "RNN",
    "SGD",
    "Adam",
    "AdamWeightDecay",
    "AvgPool2d",
    "BCEWithLogitsLoss",
    "BatchNorm1d",
    "BatchNorm2d",
    "Cell",
    "CellList",
    "Conv2d",
    "CrossEntropyLoss",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "Identity",
    "L1Loss",
    "LayerNorm",
    "LeakyReLU",
    "LogSoftmax",
    "LossBase",
    "MSELoss",
    "MaxPool2d",
    "Momentum",
    "MultiheadAttention",
    "Optimizer",
    "ReLU",
    "SequentialCell",
    "Sigmoid",
    "Softmax",
    "SoftmaxCrossEntropyWithLogits",
    "Tanh",
    "TrainOneStepCell",
    "TransformerEncoder",
    "TransformerEncoderLayer",
    "WithLossCell",
    "get_activation",
]
__getattr__ = missing_names(__name__)
