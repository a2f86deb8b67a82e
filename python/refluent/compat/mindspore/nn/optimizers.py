"""Optimizers: cells that take gradients, around those of `refluent.optim`."""

from __future__ import annotations

from typing import Any

import numpy as np

from refluent import optim
from refluent.compat.mindspore.common.parameter import Parameter, ParameterTuple, assign
from refluent.compat.mindspore.common.tensor import Tensor
from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.unsupported import not_supported, require_default


def _rate(given: Any, name: str) -> Any:
    """A parameter with one rate or with a rate for each step, or a cell that takes the step."""
    if isinstance(given, Cell):
        return given
    rates = given if isinstance(given, (int, float, Tensor)) else list(given)
    rate = Parameter(Tensor(rates, np.float32), name, requires_grad=False)
    if rate.ndim > 1 or not rate.size or (rate < 0).any():
        raise ValueError("a learning rate is a number, or a list of them, and is not negative")
    return rate


def _shared(array: Any, name: str) -> Any:
    is_array = isinstance(array, np.ndarray)
    parameter = Parameter.from_numpy(array) if is_array else array.as_subclass(Parameter)
    parameter.name, parameter.requires_grad = name, False
    return parameter


class Optimizer(Cell):
    """Each parameter is a group of Refluent's optimizer, so any order of them can be kept."""

    def __init__(
        self,
        learning_rate: Any,
        parameters: Any,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(auto_prefix=False)
        if not loss_scale > 0:
            raise ValueError("`loss_scale` must be positive")
        given, self._scale = list(parameters), None if loss_scale == 1 else loss_scale
        self.global_step = Parameter(Tensor([0], np.int32), "global_step", requires_grad=False)
        self.learning_rate = _rate(learning_rate, "learning_rate")
        if given and isinstance(given[0], dict):
            members = self._grouped(given, weight_decay)
        else:
            members = [(p, 0, weight_decay if self._decays(p) else 0.0) for p in given]
            self._group_rates: tuple[Any, ...] = ()
        if not members or not all(isinstance(member[0], Parameter) for member in members):
            raise ValueError("an optimizer needs a list of parameters that is not empty")
        self.parameters = ParameterTuple(parameter for parameter, _, _ in members)
        self._rate_of = tuple(rate for _, rate, _ in members)
        self._groups = [{"params": [p], "weight_decay": decay} for p, _, decay in members]

    @staticmethod
    def _decays(parameter: Any) -> bool:
        name = getattr(parameter, "name", "")
        return "gamma" not in name and "beta" not in name

    def _grouped(self, groups: list[Any], weight_decay: float) -> list[tuple[Any, int, float]]:
        """Each parameter, the position of its rate, and its decay."""
        rates: list[Any] = []
        members, order = [], None
        for group in groups:
            if "order_params" in group:
                order = {id(p): position for position, p in enumerate(group["order_params"])}
                continue
            if unknown := group.keys() - {"params", "lr", "weight_decay"}:
                raise NotImplementedError(not_supported(f"{{{min(unknown)!r}: ...}}"))
            if "lr" in group:
                rates.append(_rate(group["lr"], f"learning_rate_group_{len(rates)}"))
            own = len(rates) if "lr" in group else 0, group.get("weight_decay", weight_decay)
            members += [(parameter, *own) for parameter in group["params"]]
        self._group_rates = tuple(rates)
        if order is None:
            return members
        if order.keys() != {id(member[0]) for member in members}:
            raise ValueError("`order_params` must list the parameters of all the groups")
        return sorted(members, key=lambda member: order[id(member[0])])

    def _use(self, method: Any, **prefixes: str) -> None:
        """Shows the state of `method` as parameters, so that a checkpoint has it."""
        self._method = method
        self._state = ParameterTuple(
            _shared(array, f"{prefixes.get(key, key)}.{parameter.name}")
            for parameter, state in zip(self.parameters, method.state, strict=True)
            for key, array in state.items()
        )

    def _current(self, rate: Any) -> Any:
        if isinstance(rate, Cell):
            return rate(self.global_step).reshape(())
        return rate[self.global_step[0]] if rate.ndim else rate

    def get_lr(self) -> Any:
        return self._current(self.learning_rate)

    def construct(self, gradients: Any) -> Any:
        rates = [self._current(rate).item() for rate in (self.learning_rate, *self._group_rates)]
        for group, position in zip(self._method.param_groups, self._rate_of, strict=True):
            group["lr"] = rates[position]
        scale = self._scale
        self._method.step([g if scale is None else g / scale for g in gradients])
        assign(self.global_step, self.global_step + 1)
        return True


class SGD(Optimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 0.1,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
        loss_scale: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        method = optim.SGD(self._groups, 0.0, momentum, dampening, nesterov=nesterov)
        self._use(method, momentum_buffer="accum")


class Momentum(Optimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any,
        momentum: float,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        method = optim.SGD(self._groups, 0.0, momentum, nesterov=use_nesterov and momentum > 0)
        self._use(method, momentum_buffer="moments")


class Adam(Optimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-8,
        use_locking: bool = False,
        use_nesterov: bool = False,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        use_amsgrad: bool = False,
    ) -> None:
        require_default("Adam", "use_locking", use_locking, False)
        require_default("Adam", "use_nesterov", use_nesterov, False)
        super().__init__(learning_rate, params, weight_decay, loss_scale)
        method = optim.Adam(
            self._groups, 0.0, (beta1, beta2), eps, amsgrad=use_amsgrad, eps_before_correction=True
        )
        self._use(method, exp_avg="moment1", exp_avg_sq="moment2", max_exp_avg_sq="vhat")


class AdamWeightDecay(Optimizer):
    def __init__(
        self,
        params: Any,
        learning_rate: Any = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        eps: float = 1e-6,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(learning_rate, params, weight_decay)
        method = optim.AdamW(self._groups, 0.0, (beta1, beta2), eps, bias_correction=False)
        self._use(method, exp_avg="adam_m", exp_avg_sq="adam_v")
