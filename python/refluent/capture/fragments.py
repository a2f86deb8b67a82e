"""Capturing a run of statements from the middle of a function that Python is running."""

from __future__ import annotations

import ast
import dataclasses
import types
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from refluent.capture import functions, statements
from refluent.capture.context import LoopExits, Namespace, capture
from refluent.capture.exits import Exporter
from refluent.capture.flow import Target
from refluent.capture.objects import UNBOUND
from refluent.capture.outside import Source
from refluent.capture.scopes import Definition

# How a fragment is left, other than by reaching its end.
BREAK, CONTINUE, RETURN = -1, -2, -3


@dataclass(frozen=True)
class Interface:
    """How a fragment is called, which its caller fixes before knowing where it will end.

    The arguments are the values of `inputs` (`MISSING` where unbound) and then, if there are
    `cells`, a tuple of those. The result is `(exit, returned value, *outputs)`, in which `UNBOUND`
    means that a variable keeps its value.
    """

    inputs: tuple[str, ...]
    cells: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(eq=False)
class Fragment:
    """Statements that capture takes in place of a function. They need no source of their own."""

    definition: Definition
    # Those of the function that the statements are in.
    __code__: types.CodeType
    __globals__: dict[str, Any]
    interface: Interface
    # The part of the interface that these statements use. The rest is not even guarded.
    reads: Collection[str]
    writes: Collection[str]
    # The exit to report on reaching the end.
    end: int

    def __post_init__(self) -> None:
        self.__name__ = self.definition.name

    def __call__(self, *args: Any) -> None:
        """Declines, which tells the caller to run the statements itself."""


def run(fragment: Fragment, args: Sequence[Any]) -> tuple[Any, ...]:
    flow, definition, interface = capture(), fragment.definition, fragment.interface
    outside = flow.outside
    bound = {
        name: outside.value(_variable(fragment, position, args[position]))
        for position, name in enumerate(interface.inputs)
        if name in fragment.reads
    }
    function = functions.Function(definition, Namespace(fragment.__globals__), {}, tuple, dict)
    with functions.new_frame(function, bound) as frame:
        for position, name in enumerate(interface.cells):
            cells = outside.argument(len(interface.inputs), args[-1], "cells")
            frame.cells[name] = outside.cell(outside.item(cells, position, name), name)

        def leave(done: Target) -> None:
            def looping(on_return: Target) -> None:
                def breaking(on_break: Target) -> None:
                    def continuing(on_continue: Target) -> None:
                        frame.on_return = on_return
                        frame.enclosing.append(LoopExits(on_break, on_continue))
                        statements.run_block(definition.body)
                        flow.jump(done, (fragment.end, None))

                    flow.scope(continuing)
                    flow.jump(done, (CONTINUE, None))

                flow.scope(breaking)
                flow.jump(done, (BREAK, None))

            flow.jump(done, (RETURN, flow.scope(looping)))

        taken, value = flow.scope(leave)
        outputs: dict[str | None, Any] = {
            name: flow.read(frame.cells[name]) if name in fragment.writes else UNBOUND
            for name in interface.outputs
        }
        _check_exports(definition, {None: value, **outputs})
        flow.at(definition.body[-1])
    return taken, value, *outputs.values()


def _variable(fragment: Fragment, position: int, value: Any) -> Source:
    name, code = fragment.interface.inputs[position], fragment.__code__
    source = capture().outside.argument(position, value, name)
    # A local number is often a constant or a size, so like a global it is assumed to be steady.
    is_parameter = name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return source if is_parameter else dataclasses.replace(source, position=None)


def _check_exports(definition: Definition, values: dict[str | None, Any]) -> None:
    """Refuses a value that cannot leave compiled code at the statement that made it."""
    for statement in definition.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Return):
                name = None
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                name = node.id
            else:
                continue
            if name in values:
                capture().at(node)
                Exporter().plan(values.pop(name))
