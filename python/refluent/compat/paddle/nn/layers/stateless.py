"""Layers that only pass their settings to a function."""

from __future__ import annotations

import inspect
from typing import Any

from refluent.compat.paddle.nn import _activations, _losses, _windows
from refluent.compat.paddle.nn.layers.base import Layer
from refluent.compat.paddle.tensor import manipulation


class _Stateless(Layer):
    _settings: tuple[str, ...] = ()

    def _keywords(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._settings}


def _bound(owner: str, names: Any, defaults: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """`Signature.bind`, in Python that compiles, since layers are also made in compiled code."""
    values = dict(defaults)
    values.update(zip(names, args, strict=False))
    for name, value in kwargs.items():
        if name not in names[len(args) :]:
            raise TypeError(f"{owner}() got an unexpected or repeated argument {name!r}")
        values[name] = value
    if len(args) > len(names) or len(values) != len(names):
        raise TypeError(f"{owner}() takes the arguments {names}")
    return values


def _layer(name: str, function: Any, inputs: int = 1, **defaults: Any) -> Any:
    """Its constructor takes the function's arguments after the inputs, and then a label."""
    own = list(inspect.signature(function).parameters.values())[inputs:]
    names = (*(p.name for p in own), "name")
    optional = [p for p in own if p.default is not p.empty]
    usual = (*((p.name, defaults.get(p.name, p.default)) for p in optional), ("name", None))

    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        values = _bound(name, names, usual, args, kwargs)
        Layer.__init__(self, values.pop("name"))
        for setting, value in values.items():
            setattr(self, setting, value)

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs, **self._keywords())

    members = {"__init__": initialize, "forward": forward, "_settings": names[:-1]}
    return type(name, (_Stateless,), {**members, "__module__": __name__})


def _identity(input: Any) -> Any:
    return input


Identity = _layer("Identity", _identity)
Flatten = _layer("Flatten", manipulation.flatten, start_axis=1)
ReLU = _layer("ReLU", _activations.relu)
ReLU6 = _layer("ReLU6", _activations.relu6)
LeakyReLU = _layer("LeakyReLU", _activations.leaky_relu)
ELU = _layer("ELU", _activations.elu)
GELU = _layer("GELU", _activations.gelu)
Silu = _layer("Silu", _activations.silu)
Sigmoid = _layer("Sigmoid", _activations.sigmoid)
Tanh = _layer("Tanh", _activations.tanh)
Softplus = _layer("Softplus", _activations.softplus)
Hardswish = _layer("Hardswish", _activations.hardswish)
Hardshrink = _layer("Hardshrink", _activations.hardshrink)
Softshrink = _layer("Softshrink", _activations.softshrink)
Softmax = _layer("Softmax", _activations.softmax)
LogSoftmax = _layer("LogSoftmax", _activations.log_softmax)
MaxPool2D = _layer("MaxPool2D", _windows.max_pool2d)
AvgPool2D = _layer("AvgPool2D", _windows.avg_pool2d)
AdaptiveAvgPool2D = _layer("AdaptiveAvgPool2D", _windows.adaptive_avg_pool2d)
MSELoss = _layer("MSELoss", _losses.mse_loss, 2)
L1Loss = _layer("L1Loss", _losses.l1_loss, 2)
NLLLoss = _layer("NLLLoss", _losses.nll_loss, 2)
BCELoss = _layer("BCELoss", _losses.binary_cross_entropy, 2)
BCEWithLogitsLoss = _layer("BCEWithLogitsLoss", _losses.binary_cross_entropy_with_logits, 2)
CrossEntropyLoss = _layer("CrossEntropyLoss", _losses.cross_entropy, 2)


class Dropout(Layer):
    def __init__(
        self, p: float = 0.5, axis: Any = None, mode: str = "upscale_in_train", name: Any = None
    ) -> None:
        super().__init__(name)
        self.p, self.axis, self.mode = p, axis, mode

    def forward(self, input: Any) -> Any:
        return _activations.dropout(input, self.p, self.axis, self.training, self.mode)
