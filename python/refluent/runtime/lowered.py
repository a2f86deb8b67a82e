"""A captured call, for looking at."""

from __future__ import annotations

import re

from refluent.capture.session import Captured
from refluent.compiler import stages
from refluent.compiler.emit import emit
from refluent.compiler.stack import with_room_for


class Lowered:
    def __init__(self, captured: Captured) -> None:
        self._captured = captured

    def ir(self, stage: str = "rf", *, locations: bool = False) -> str:
        """The text of a stage: `rf`, `core`, `linalg`, `buffers`, `llvm` or `asm`."""
        graph = self._captured.graph

        def render() -> str:
            module = emit(graph, stages.new_context())
            return stages.render(module, stage, graph.name, locations=locations)

        return with_room_for(graph, render)

    def summary(self) -> str:
        """What the call becomes, and what is guarded, in words."""
        text = self.ir("buffers")
        shared = text.count("scf.parallel") + text.count("rf.lanes =")
        routines = re.findall(r"call @routine\.(\w+)", text)
        return "\n".join(
            [
                f"`{self._captured.graph.name}` compiles whole.",
                f"Kernels: {text.count('linalg.generic')}",
                f"Loops shared among threads: {shared}",
                f"Library routines: {', '.join(sorted(set(routines))) or 'none'}",
                "Guards:",
                *(f"  {guard}" for guard in self._captured.outside.explanations if guard),
            ]
        )
