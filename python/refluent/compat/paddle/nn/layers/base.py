"""`Layer` and its containers: Refluent's modules under Paddle's names."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from refluent.compat.paddle import framework
from refluent.compat.paddle._dtypes import dtype_or
from refluent.nn import module, state
from refluent.nn.layers import containers


class Layer(module.Module):
    def __init__(self, name_scope: str | None = None, dtype: Any = "float32") -> None:
        self._name_scope, self._dtype = name_scope, dtype_or(dtype)

    def full_name(self) -> str:
        return self._name_scope or type(self).__name__.lower()

    def create_parameter(
        self,
        shape: Any,
        attr: Any = None,
        dtype: Any = None,
        is_bias: bool = False,
        default_initializer: Any = None,
    ) -> Any:
        dtype = dtype_or(dtype, getattr(self, "_dtype", None))
        return framework.create_parameter(shape, dtype, None, attr, is_bias, default_initializer)

    def add_parameter(self, name: str, parameter: Any) -> Any:
        self.register_parameter(name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: Any) -> Any:
        self.add_module(name, sublayer)
        return sublayer

    def register_buffer(self, name: str, tensor: Any, persistable: bool = True) -> None:
        super().register_buffer(name, tensor, persistable)

    def parameters(self, include_sublayers: bool = True) -> list[Any]:
        return [member for _, member in self.named_parameters("", include_sublayers)]

    def named_parameters(self, prefix: str = "", include_sublayers: bool = True) -> list[Any]:
        return super().named_parameters(prefix, include_sublayers)

    def buffers(self, include_sublayers: bool = True) -> list[Any]:
        return super().buffers(include_sublayers)

    def named_sublayers(self, prefix: str = "", include_self: bool = False) -> list[Any]:
        return self.named_modules(prefix)[0 if include_self else 1 :]

    def sublayers(self, include_self: bool = False) -> list[Any]:
        return [layer for _, layer in self.named_sublayers("", include_self)]

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters():
            parameter.clear_gradient(set_to_zero)

    def state_dict(self, *, include_sublayers: bool = True) -> dict[str, Any]:
        """The parameters and the persistable buffers themselves."""
        return OrderedDict(self._gather((module._PARAMETER, module._BUFFER), "", include_sublayers))

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """Gives the missing and the unexpected names. Sets nothing if a value does not fit."""
        return state.assign(self.state_dict(), state_dict, type(self).__name__, strict=False)

    set_dict = load_dict = set_state_dict


class LayerList(Layer, containers.ModuleList):
    def __init__(self, sublayers: Any = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return dict(self._entries())[index]
        layers = [layer for _, layer in self._entries()]
        return self._like(layers[index]) if isinstance(index, slice) else layers[index]

    def _like(self, layers: list[Any]) -> Any:
        return LayerList(layers)


class Sequential(LayerList):
    """Of layers, of (name, layer) pairs, or of one dict."""

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        is_dict = len(layers) == 1 and isinstance(layers[0], dict)
        for entry in layers[0].items() if is_dict else layers:
            if isinstance(entry, (list, tuple)):
                self.add_sublayer(*entry)
            else:
                self.append(entry)

    def _like(self, layers: list[Any]) -> Any:
        return Sequential(*layers)

    forward = containers.Sequential.forward
