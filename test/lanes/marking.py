"""Compiles plain loops as lanes, so that tests reach the back end whatever `vmap` would choose."""

import contextlib
import re
from unittest import mock

from mlir import ir

from refluent.compiler import stages


def _mark(op, depth):
    for region in op.regions:
        for block in region:
            for inner in block:
                is_lanes = inner.operation.name == "scf.for" and not len(inner.results)
                if is_lanes:
                    inner.attributes["rf.lanes"] = ir.UnitAttr.get(op.context)
                if depth > is_lanes:
                    _mark(inner.operation, depth - is_lanes)


@contextlib.contextmanager
def loops_as_lanes(*, depth=1, registers=0):
    """Promises that the trips of the outer `depth` loops that carry nothing are independent.

    With `registers`, they are vectorised wherever that is possible. Gives a list of the width of
    each batch that is then compiled.
    """
    advance, pipeline, widths = stages.advance, stages.pipeline, []

    def marking(module, last, name="module"):
        advance(module, "core", name)
        _mark(module.operation, depth)
        module.context._clear_live_operations_inside(module.operation)
        advance(module, "buffers", name)
        widths.extend(map(int, re.findall(r"rf\.lanes = (\d+)", stages.text_of(module))))
        advance(module, last, name)

    def forcing(stage):
        return pipeline(stage).replace("-lanes{", f"-lanes{{registers={registers} ")

    with mock.patch.multiple(stages, advance=marking, pipeline=forcing):
        yield widths
