"""From a captured graph to machine code, one compilation at a time."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator

from refluent import _native
from refluent.capture import depth
from refluent.compiler import stages
from refluent.compiler.emit import emit, symbol_of
from refluent.compiler.stack import with_room_for
from refluent.ops.builder import Unsupported, internal_fault
from refluent.ops.graph import Graph
from refluent.runtime import reports

_compiling = threading.RLock()


@contextlib.contextmanager
def room_to_capture() -> Iterator[None]:
    with _compiling, depth.raised_limit():
        yield


def _reset_lock() -> None:
    """A thread that was compiling when the process forked does not exist in the child."""
    global _compiling
    _compiling = threading.RLock()


os.register_at_fork(after_in_child=_reset_lock)


def load(graph: Graph) -> _native.Executable:
    """Any failure is raised as `Unsupported`."""

    def lower_and_load() -> _native.Executable:
        module = emit(graph, stages.shared_context())
        stages.advance(module, "llvm", graph.name)
        return _native.Executable(module, symbol_of(graph))

    try:
        return with_room_for(graph, lower_and_load)
    except Exception as error:
        refusal = error if isinstance(error, Unsupported) else internal_fault(error)
        refusal.location = reports.as_captured(refusal.location, graph)
        raise refusal from refusal.__cause__
