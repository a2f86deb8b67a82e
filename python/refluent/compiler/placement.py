"""What a module at the gpu stage leaves to the host, for `explain`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from mlir import ir

_LOOPS = ("scf.for", "scf.while")


def describe(module: ir.Module) -> list[str]:
    functions = [op for op in module.body if op.operation.name == "func.func"]
    ops = [op for function in functions for op in _within(function.operation)]
    launches = sum(op.name == "gpu.launch_func" for op in ops)
    products = sum(_callee(op).startswith("device.product") for op in ops)
    work = dict.fromkeys(f"  {_line_of(op)}: {text}" for op in ops if (text := _host_work(op)))
    return [
        f"Kernels: {len(module.operation.attributes['rf.kernels'])}",
        f"Places that launch one: {launches - products}",
        f"Products for cuBLAS: {products}",
        f"On the host:{'' if work else ' nothing but sizes and launches'}",
        *work,
    ]


def _within(op: Any) -> Iterator[Any]:
    for region in op.regions:
        for block in region:
            for inner in block:
                yield inner.operation
                yield from _within(inner.operation)


def _callee(op: Any) -> str:
    return str(op.attributes["callee"].value) if op.name == "func.call" else ""


def _host_work(op: Any) -> str | None:
    kind, _, name = _callee(op).partition(".")
    name = name.partition(".")[0]
    if kind == "routine":
        return f"`{name}` runs on copies of its arrays"
    if (kind, name) == ("device", "read"):
        count = len(op.results)
        return f"waits for {'a scalar' if count == 1 else f'{count} scalars'} from the device"
    if (kind, name) == ("rt", "host"):
        return "calls back into Python"
    if op.name not in _LOOPS:
        return None
    if any(inner.name == "gpu.launch_func" for inner in _within(op)):
        has_reason = "rf.obstacle" in op.attributes
        reason = op.attributes["rf.obstacle"].value if has_reason else "holds work for a whole grid"
        is_batch = "rf.lanes" in op.attributes
        subject = "a batch runs lane by lane" if is_batch else "a loop launches kernels"
        return f"{subject}, because it {reason}"
    return "a loop works only on scalars that the host has"


def _line_of(op: Any) -> str:
    place = re.search(r'"([^"]+)":(\d+):\d+', str(op.location))
    return f"{place[1]}:{place[2]}" if place else "(no line)"
