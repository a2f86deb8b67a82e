"""Optimizers: Refluent's, with a group for each parameter, since each can have its own settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from refluent import optim
from refluent.compat.paddle.optimizer import lr as lr
from refluent.compat.paddle.regularizer import L2Decay
from refluent.compat.paddle.tensor._core import Tensor, number
from refluent.compat.unsupported import missing_names, require_default
from refluent.tensor.contexts import no_grad

__getattr__ = missing_names(__name__)

_SCHEDULE = "LR_Scheduler"


def _coefficient(decay: Any) -> float:
    return float(decay.coeff if isinstance(decay, L2Decay) else decay or 0.0)


class Optimizer:
    def __init__(
        self,
        method: Any,
        learning_rate: Any,
        parameters: Any,
        weight_decay: Any,
        grad_clip: Any,
        **settings: Any,
    ) -> None:
        if parameters is None or isinstance(parameters, (Tensor, dict)):
            raise TypeError("`parameters` must be a list, such as `layer.parameters()`")
        if not isinstance(learning_rate, (int, float, lr.LRScheduler)):
            raise TypeError("`learning_rate` must be a float or an LRScheduler")
        self._learning_rate = (
            learning_rate if isinstance(learning_rate, lr.LRScheduler) else float(learning_rate)
        )
        self._grad_clip = grad_clip
        groups: list[dict[str, Any]] = []
        # What each parameter's rate is, as a multiple of the optimizer's.
        self._scales: list[float] = []
        for entry in parameters:
            given = entry if isinstance(entry, dict) else {"params": [entry]}
            for name in given:
                require_default("parameters", name, name, "params", "learning_rate", "weight_decay")
            members = [given["params"]] if isinstance(given["params"], Tensor) else given["params"]
            for parameter in members:
                decay = self._decay_of(parameter, given.get("weight_decay", weight_decay))
                groups.append({"params": [parameter], "weight_decay": decay})
                own = getattr(parameter, "optimize_attr", {"learning_rate": 1.0})["learning_rate"]
                self._scales.append(float(given.get("learning_rate", own)))
        self._method = method(groups, **settings)
        self._parameter_list = self._method.parameters()

    def _decay_of(self, parameter: Any, shared: Any) -> float:
        own = getattr(parameter, "regularizer", None)
        return _coefficient(shared if own is None else own)

    def get_lr(self) -> Any:
        rate = self._learning_rate
        return rate() if isinstance(rate, lr.LRScheduler) else rate

    def set_lr(self, value: float) -> None:
        if isinstance(self._learning_rate, lr.LRScheduler):
            raise RuntimeError("the rate of an optimizer with an LRScheduler cannot be set")
        self._learning_rate = float(value)

    def _gradients(self) -> list[tuple[Any, Any]]:
        return [(p, None if p.stop_gradient else p.grad) for p in self._parameter_list]

    def step(self) -> None:
        rate, pairs = self.get_lr(), self._gradients()
        for group, scale in zip(self._method.param_groups, self._scales, strict=True):
            group["lr"] = rate * scale
        with no_grad():
            pairs = pairs if self._grad_clip is None else self._grad_clip(pairs)
            self._method.step([gradient for _, gradient in pairs])

    def minimize(self, loss: Any) -> tuple[list[Any], list[tuple[Any, Any]]]:
        """As in Paddle's eager mode, this uses the gradients that `loss.backward()` has left."""
        if not isinstance(loss, Tensor):
            raise TypeError("the loss must be a Tensor")
        self.step()
        return [], [(p, gradient) for p, gradient in self._gradients() if gradient is not None]

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in self._parameter_list:
            parameter.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def state_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = dict(self._method.state_dict())
        if isinstance(self._learning_rate, lr.LRScheduler):
            state[_SCHEDULE] = self._learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._method.load_state_dict({k: v for k, v in state_dict.items() if k != _SCHEDULE})
        if isinstance(self._learning_rate, lr.LRScheduler) and _SCHEDULE in state_dict:
            self._learning_rate.set_state_dict(state_dict[_SCHEDULE])


class SGD(Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(optim.SGD, learning_rate, parameters, weight_decay, grad_clip)


class Momentum(Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        momentum: float = 0.9,
        parameters: Any = None,
        use_nesterov: bool = False,
        weight_decay: Any = None,
        grad_clip: Any = None,
        name: str | None = None,
    ) -> None:
        shared = learning_rate, parameters, weight_decay, grad_clip
        super().__init__(optim.SGD, *shared, momentum=momentum, nesterov=use_nesterov)


class Adam(Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        parameters: Any = None,
        weight_decay: Any = None,
        grad_clip: Any = None,
        *,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        shared = learning_rate, parameters, weight_decay, grad_clip
        betas = number(beta1), number(beta2)
        super().__init__(optim.Adam, *shared, betas=betas, eps=number(epsilon), amsgrad=amsgrad)


class AdamW(Optimizer):
    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        parameters: Any = None,
        weight_decay: Any = 0.01,
        *,
        apply_decay_param_fun: Any = None,
        grad_clip: Any = None,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        self._decays = apply_decay_param_fun
        shared = learning_rate, parameters, weight_decay, grad_clip
        betas = number(beta1), number(beta2)
        super().__init__(optim.AdamW, *shared, betas=betas, eps=number(epsilon), amsgrad=amsgrad)

    def _decay_of(self, parameter: Any, shared: Any) -> float:
        require_default("AdamW", "regularizer", getattr(parameter, "regularizer", None), None)
        return _coefficient(shared) if not self._decays or self._decays(parameter.name) else 0.0
