"""From the kernels of the nvvm stage to the text that the driver loads."""

from __future__ import annotations

import re

from mlir import ir
from mlir.passmanager import PassManager

from refluent.compiler import toolkit


def serialize(module: ir.Module) -> str:
    """Leaves the module as it is. Empty if it has no kernels."""
    kernels = [op for op in module.body if op.operation.name == "gpu.module"]
    if not kernels:
        return ""
    chip = module.operation.attributes["rf.target"].value
    with module.context, ir.Location.unknown():
        holder = ir.Module.create()
        copy = kernels[0].operation.clone(ip=ir.InsertionPoint(holder.body))
        names = (op.attributes["sym_name"].value for op in _symbols(copy))
        link = ""
        if any(name.startswith("__nv_") for name in names):
            link = f", link = [{ir.StringAttr.get(str(toolkit.libdevice()))}]"
        features = f"+ptx{toolkit.PTX_VERSIONS[chip]}"
        copy.attributes["targets"] = ir.Attribute.parse(
            f'[#nvvm.target<O = 3, chip = "{chip}", features = "{features}"{link}>]'
        )
        PassManager.parse("builtin.module(gpu-module-to-binary{format=isa})").run(holder.operation)
        binary = str(holder.body.operations[0].attributes["objects"][0])
        # The bindings give an object's bytes only in its printed form, where they come last.
        text = re.findall(r'"(?:[^"\\]|\\.)*"', binary)[-1]
        return str(ir.StringAttr(ir.Attribute.parse(text)).value).rstrip("\0")


def _symbols(kernels: ir.Operation) -> list[ir.OpView]:
    return [op for op in kernels.regions[0].blocks[0] if "sym_name" in op.attributes]
