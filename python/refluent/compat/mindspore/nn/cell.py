"""`Cell`. In graph mode, the outermost one that is called is compiled whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Self

from refluent.compat.devices import OnDevice
from refluent.compat.mindspore import context
from refluent.compat.mindspore.common.parameter import UNNAMED, Parameter, assign
from refluent.compat.mindspore.common.tensor import Tensor
from refluent.compat.unsupported import missing_names, require_default
from refluent.nn.staging import distinct
from refluent.tensor.mode import is_compiling

__getattr__ = missing_names(__name__)


def _parameters_in(value: Any) -> list[Any]:
    items = value if isinstance(value, (tuple, list)) else (value,)
    return [item for item in items if isinstance(item, Parameter)]


def _joined(path: str, name: str) -> str:
    return path + "." + name if path else name


class Cell:
    training = False
    auto_prefix = True
    # What outer cells have put before the names of its parameters.
    _prefix = ""
    # The attributes that hold parameters and cells, in order. Compiled code cannot read `vars`.
    _members: tuple[str, ...] = ()

    def __init__(self, auto_prefix: bool = True, flags: Any = None) -> None:
        require_default("Cell", "flags", flags, None)
        self.auto_prefix = auto_prefix

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("a Cell must define `construct`")

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return self.construct(*args, **kwargs)
        if context.get_context("mode") == context.GRAPH_MODE:
            return self._compiled(self.construct)(*args, **kwargs)
        context.require_device()
        return self.construct(*args, **kwargs)

    def _compiled(self, function: Callable[..., Any]) -> OnDevice:
        """What is compiled for a cell lasts as long as the cell does."""
        callers: dict[object, OnDevice] = vars(self).setdefault("_callers", {})
        if function not in callers:
            callers[function] = OnDevice(function, context.DEVICE)
        return callers[function]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_callers"}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._members and isinstance(current := getattr(self, name, None), Parameter):
            is_data = isinstance(value, (Tensor, int, float))
            # A parameter replaces another only outside `construct`.
            if is_data and (is_compiling() or not isinstance(value, Parameter)):
                assign(current, value)
                return
        object.__setattr__(self, name, value)
        if name not in self._members and (isinstance(value, Cell) or _parameters_in(value)):
            object.__setattr__(self, "_members", (*self._members, name))
        if not is_compiling():
            self._give_names(name, value)

    def _give_names(self, name: str, value: Any) -> None:
        if isinstance(value, Cell) and self.auto_prefix:
            value.update_parameters_name(f"{self._prefix}{name}.")
        for position, parameter in enumerate(_parameters_in(value)):
            if parameter.name == UNNAMED:
                parameter.name = name if parameter is value else f"{name}.{position}"
        if isinstance(value, (tuple, list)) and (parameters := _parameters_in(value)):
            # Their names within this cell, before any outer cell adds its prefix.
            object.__setattr__(self, f"_names_in_{name}", tuple(p.name for p in parameters))

    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        for name, parameter in self.parameters_and_names(expand=recurse):
            parameter.name = prefix + name
        for path, cell in self._descendants() if recurse else ():
            cell._prefix = f"{prefix}{path}." if path else prefix

    def insert_child_to_cell(self, child_name: str, child_cell: Cell) -> None:
        setattr(self, child_name, child_cell)

    def insert_param_to_cell(self, param_name: str, param: Parameter) -> None:
        setattr(self, param_name, param)

    def name_cells(self) -> dict[str, Any]:
        members = [(name, getattr(self, name, None)) for name in self._members]
        return {name: member for name, member in members if isinstance(member, Cell)}

    def cells(self) -> list[Any]:
        return [cell for _, cell in distinct(list(self.name_cells().items()))]

    def cells_and_names(self, name_prefix: str = "") -> Iterator[tuple[str, Any]]:
        return iter(distinct(self._descendants(name_prefix)))

    def _descendants(self, path: str = "") -> list[tuple[str, Any]]:
        found = [(path, self)]
        for name, cell in self.name_cells().items():
            found += cell._descendants(_joined(path, name))
        return found

    def parameters_and_names(
        self, name_prefix: str = "", expand: bool = True
    ) -> Iterator[tuple[str, Any]]:
        found = []
        for path, cell in self._descendants(name_prefix) if expand else [(name_prefix, self)]:
            for name in cell._members:
                member = getattr(cell, name, None)
                is_single = isinstance(member, Parameter)
                names = (name,) if is_single else getattr(cell, "_names_in_" + name, ())
                for position, parameter in enumerate(_parameters_in(member)):
                    own = names[position] if position < len(names) else parameter.name
                    found.append((_joined(path, own), parameter))
        return iter(distinct(found))

    def get_parameters(self, expand: bool = True) -> Iterator[Any]:
        return iter([parameter for _, parameter in self.parameters_and_names(expand=expand)])

    def trainable_params(self, recurse: bool = True) -> list[Any]:
        return [parameter for parameter in self.get_parameters(recurse) if parameter.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Any]:
        return [p for p in self.get_parameters(recurse) if not p.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> dict[str, Any]:
        return {parameter.name: parameter for parameter in self.get_parameters(recurse)}

    def set_train(self, mode: bool = True) -> Self:
        for _, cell in self._descendants():
            cell.training = mode
        return self

    def set_grad(self, requires_grad: bool = True) -> Self:
        """In MindSpore this saves a forward pass, and changes no result."""
        return self

    def __repr__(self) -> str:
        children = "".join(f"\n({name}): {cell!r}" for name, cell in self.name_cells().items())
        return f"{type(self).__name__}({children.replace('\n', '\n  ')}{'\n' * bool(children)})"
