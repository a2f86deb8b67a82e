"""Activations, pooling and losses: modules that only remember a function's settings."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from refluent.nn import functional
from refluent.nn.functional.losses import require_reduction
from refluent.nn.module import Module
from refluent.tensor.tensor import Tensor


class _Stateless(Module):
    """Takes the arguments of `function` after its inputs, and keeps each as an attribute."""

    _function: ClassVar[Callable[..., Any]]
    _settings: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[dict[str, Any]]
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls, function: Callable[..., Any] | None = None) -> None:
        super().__init_subclass__()
        if function is not None:
            parameters = inspect.signature(function).parameters.values()
            settings = [p for p in parameters if p.name not in ("input", "target")]
            cls._function, cls.__signature__ = staticmethod(function), inspect.Signature(settings)
            cls._settings = tuple(p.name for p in settings)
            cls._defaults = {p.name: p.default for p in settings if p.default is not p.empty}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = {**dict(zip(self._settings, args, strict=False)), **kwargs}
        values = {**self._defaults, **given}
        if len(given) != len(args) + len(kwargs) or sorted(values) != sorted(self._settings):
            raise TypeError(f"{type(self).__name__} takes the arguments {self.__signature__}")
        require_reduction(values.get("reduction", "mean").removeprefix("batch"))
        for name in self._settings:
            if isinstance(values[name], (Tensor, np.ndarray)):
                self.register_buffer(name, values[name])
            else:
                setattr(self, name, values[name])

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        settings = {name: getattr(self, name) for name in self._settings}
        return type(self)._function(*args, **kwargs, **settings)


class ReLU(_Stateless, function=functional.relu): ...


class ReLU6(_Stateless, function=functional.relu6): ...


class LeakyReLU(_Stateless, function=functional.leaky_relu): ...


class ELU(_Stateless, function=functional.elu): ...


class SELU(_Stateless, function=functional.selu): ...


class GELU(_Stateless, function=functional.gelu): ...


class GLU(_Stateless, function=functional.glu): ...


class SiLU(_Stateless, function=functional.silu): ...


class Mish(_Stateless, function=functional.mish): ...


class Sigmoid(_Stateless, function=functional.sigmoid): ...


class LogSigmoid(_Stateless, function=functional.logsigmoid): ...


class Tanh(_Stateless, function=functional.tanh): ...


class Softplus(_Stateless, function=functional.softplus): ...


class Softsign(_Stateless, function=functional.softsign): ...


class Hardtanh(_Stateless, function=functional.hardtanh): ...


class Hardsigmoid(_Stateless, function=functional.hardsigmoid): ...


class Hardswish(_Stateless, function=functional.hardswish): ...


class Hardshrink(_Stateless, function=functional.hardshrink): ...


class Softshrink(_Stateless, function=functional.softshrink): ...


class Softmax(_Stateless, function=functional.softmax): ...


class LogSoftmax(_Stateless, function=functional.log_softmax): ...


class MaxPool1d(_Stateless, function=functional.max_pool1d): ...


class MaxPool2d(_Stateless, function=functional.max_pool2d): ...


class AvgPool1d(_Stateless, function=functional.avg_pool1d): ...


class AvgPool2d(_Stateless, function=functional.avg_pool2d): ...


class AdaptiveAvgPool1d(_Stateless, function=functional.adaptive_avg_pool1d): ...


class AdaptiveAvgPool2d(_Stateless, function=functional.adaptive_avg_pool2d): ...


class AdaptiveMaxPool1d(_Stateless, function=functional.adaptive_max_pool1d): ...


class AdaptiveMaxPool2d(_Stateless, function=functional.adaptive_max_pool2d): ...


class MSELoss(_Stateless, function=functional.mse_loss): ...


class L1Loss(_Stateless, function=functional.l1_loss): ...


class SmoothL1Loss(_Stateless, function=functional.smooth_l1_loss): ...


class HuberLoss(_Stateless, function=functional.huber_loss): ...


class BCELoss(_Stateless, function=functional.binary_cross_entropy): ...


class BCEWithLogitsLoss(_Stateless, function=functional.binary_cross_entropy_with_logits): ...


class KLDivLoss(_Stateless, function=functional.kl_div): ...


class NLLLoss(_Stateless, function=functional.nll_loss): ...


class CrossEntropyLoss(_Stateless, function=functional.cross_entropy): ...
