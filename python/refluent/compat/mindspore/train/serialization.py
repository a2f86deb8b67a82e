"""Checkpoints. Whatever their names end in, the files are safetensors."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from refluent.compat.mindspore.common.parameter import Parameter
from refluent.compat.mindspore.common.tensor import Tensor
from refluent.compat.mindspore.nn.cell import Cell
from refluent.compat.unsupported import missing_names, require_default
from refluent.nn import checkpoints

__getattr__ = missing_names(__name__)


def _path(name: Any, format: str) -> Path:
    require_default("a checkpoint", "format", format, "ckpt", "safetensors")
    return Path(name if str(name).endswith(f".{format}") else f"{name}.{format}")


def save_checkpoint(
    save_obj: Any,
    ckpt_file_name: Any,
    integrated_save: bool = True,
    async_save: bool = False,
    append_dict: Any = None,
    *,
    choice_func: Any = None,
    format: str = "ckpt",
) -> None:
    """With one device there is nothing to integrate, and the file is always complete on return."""
    if isinstance(save_obj, Cell):
        entries = [(parameter.name, parameter) for parameter in save_obj.get_parameters()]
    elif isinstance(save_obj, dict):
        entries = list(save_obj.items())
    elif isinstance(save_obj, list):
        entries = [(x["name"], x["data"]) if isinstance(x, dict) else (x.name, x) for x in save_obj]
    else:
        raise TypeError("`save_obj` must be a Cell, a list or a dict")
    entries = [entry for entry in entries if choice_func is None or choice_func(entry[0])]
    state = {}
    for name, value in [*entries, *(append_dict or {}).items()]:
        if name in state:
            raise ValueError(f"two parameters are named `{name}`")
        state[name] = Tensor(value).asnumpy()
    checkpoints.save(state, _path(ckpt_file_name, format))


def load_checkpoint(
    ckpt_file_name: Any,
    net: Any = None,
    strict_load: bool = False,
    *,
    choice_func: Any = None,
    format: str = "ckpt",
) -> dict[str, Any]:
    if not (path := _path(ckpt_file_name, format)).exists():
        raise ValueError(f"the checkpoint {path} does not exist")
    loaded = {
        name: Parameter(array, name)
        for name, array in checkpoints.load(path).items()
        if choice_func is None or choice_func(name)
    }
    if net is not None:
        load_param_into_net(net, loaded, strict_load)
    return loaded


def _source(name: str, saved: dict[str, Any], strict: bool) -> str | None:
    if name in saved or strict:
        return name if name in saved else None
    return min((key for key in saved if key.endswith(f".{name}")), key=len, default=None)


def load_param_into_net(
    net: Any, parameter_dict: dict[str, Any], strict_load: bool = False
) -> tuple[list[str], list[str]]:
    """Gives the names that the net and the dict have left over. If any misfits, none is loaded."""
    pairs = [(p, _source(p.name, parameter_dict, strict_load)) for p in net.get_parameters()]
    found = [(parameter, parameter_dict[key]) for parameter, key in pairs if key is not None]
    for parameter, value in found:
        same_kind = not strict_load and value.dtype.kind == parameter.dtype.kind
        if value.shape != parameter.shape or not (same_kind or value.dtype == parameter.dtype):
            raise RuntimeError(
                f"`{parameter.name}` is {parameter.dtype}{list(parameter.shape)} in the net,"
                f" but {value.dtype}{list(value.shape)} in the checkpoint"
            )
    for parameter, value in found:
        parameter.set_data(value)
    used = {key for _, key in pairs}
    missing = [parameter.name for parameter, key in pairs if key is None]
    return missing, [key for key in parameter_dict if key not in used]
