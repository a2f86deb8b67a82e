"""Captures statements."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from refluent.capture import (
    attributes,
    calls,
    containers,
    exceptions,
    expressions,
    iteration,
    loops,
    operators,
    patterns,
    variables,
)
from refluent.capture.context import Cleanup, Detour, LoopExits, capture
from refluent.capture.flow import Target
from refluent.capture.objects import new_list
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.registry import registrar

_HANDLERS: dict[type, Callable[[Any], None]] = {}


def _handles[F: Callable[[Any], None]](*kinds: type) -> Callable[[F], F]:
    return registrar(_HANDLERS, kinds)


def run_block(body: Sequence[ast.stmt]) -> None:
    flow = capture()
    for statement in body:
        flow.at(statement)
        try:
            if type(statement) not in _HANDLERS:
                raise Unsupported(f"a `{type(statement).__name__}` statement is not compiled")
            _HANDLERS[type(statement)](statement)
        except Throw as thrown:
            flow.throw(thrown.exception)


def assign(target: ast.expr, value: Any) -> None:
    flow = capture()
    if isinstance(target, ast.Name):
        variables.store(target.id, value)
    elif isinstance(target, ast.Attribute):
        owner = expressions.evaluate(target.value)
        flow.at(target)
        attributes.set_attribute(owner, target.attr, value)
    elif isinstance(target, ast.Subscript):
        owner, index = expressions.evaluate(target.value), expressions.evaluate(target.slice)
        flow.at(target)
        containers.set_item(owner, index, value)
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(target, value)


def _unpack(target: ast.Tuple | ast.List, value: Any) -> None:
    capture().at(target)
    targets = list(target.elts)
    star = next((i for i, part in enumerate(targets) if isinstance(part, ast.Starred)), None)
    if star is None:
        items = list(iteration.unpack(value, len(targets)))
    else:
        items = list(iteration.collect(value))
        end = len(items) - (len(targets) - star - 1)
        if end < star:
            counts = f"expected at least {len(targets) - 1}, got {len(items)}"
            raise Throw(ValueError(f"not enough values to unpack ({counts})"))
        items[star:end] = [new_list(items[star:end])]
    for part, item in zip(targets, items, strict=True):
        assign(part.value if isinstance(part, ast.Starred) else part, item)


@_handles(ast.Pass, ast.Global, ast.Nonlocal)
def _nothing(node: ast.stmt) -> None:
    """Scope declarations have been read already."""


@_handles(ast.Expr)
def _expression(node: ast.Expr) -> None:
    expressions.evaluate(node.value)


@_handles(ast.Assign, ast.AnnAssign)
def _assignment(node: ast.Assign | ast.AnnAssign) -> None:
    if node.value:
        value = expressions.evaluate(node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(target, value)


@_handles(ast.AugAssign)
def _augmented(node: ast.AugAssign) -> None:
    flow, target = capture(), node.target

    def updated(old: Any) -> Any:
        operand = expressions.evaluate(node.value)
        flow.at(node)
        return operators.in_place(node.op, old, operand)

    if isinstance(target, ast.Name):
        variables.store(target.id, updated(variables.load(target.id)))
        return
    owner = expressions.evaluate(target.value)
    if isinstance(target, ast.Attribute):
        flow.at(target)
        attributes.set_attribute(
            owner, target.attr, updated(attributes.get_attribute(owner, target.attr))
        )
        return
    index = expressions.evaluate(target.slice)
    flow.at(target)
    old = containers.get_item(owner, index)
    new = updated(old)
    if not containers.is_view_of(owner, index, new) or new is not old:
        containers.set_item(owner, index, new)


@_handles(ast.Delete)
def _delete(node: ast.Delete) -> None:
    pending = list(node.targets)
    while pending:
        match pending.pop(0):
            case ast.Name(id=name):
                variables.delete(name)
            case ast.Attribute(value=owner, attr=name):
                attributes.delete_attribute(expressions.evaluate(owner), name)
            case ast.Subscript(value=owner, slice=index):
                containers.delete_item(expressions.evaluate(owner), expressions.evaluate(index))
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                pending[:0] = parts


@_handles(ast.If)
def _if(node: ast.If) -> None:
    flow = capture()
    flow.branch(
        expressions.condition(node.test),
        lambda: run_block(node.body),
        lambda: run_block(node.orelse),
        flow.frame.dead_after(node),
    )


def _run_trip(body: Sequence[ast.stmt], exits: LoopExits) -> None:
    enclosing = capture().frame.enclosing
    enclosing.append(exits)
    try:
        run_block(body)
    finally:
        enclosing.pop()


@_handles(ast.While)
def _while(node: ast.While) -> None:
    flow = capture()
    dead = flow.frame.dead_between_trips(node)

    def loop(on_break: Target, on_finish: Target) -> None:
        def trip(on_continue: Target, _: Any) -> None:
            holds = expressions.condition(node.test)
            flow.branch(holds, lambda: None, lambda: flow.jump(on_finish))
            _run_trip(node.body, LoopExits(on_break, on_continue))

        flow.at(node)
        loops.repeat(trip, dead)

    def run(on_break: Target) -> None:
        if not node.orelse:
            loop(on_break, on_break)
        flow.scope(lambda on_finish: loop(on_break, on_finish), dead)
        run_block(node.orelse)

    flow.scope(run, flow.frame.dead_after(node))


@_handles(ast.For)
def _for(node: ast.For) -> None:
    flow = capture()
    iterable = expressions.evaluate(node.iter)

    def run(on_break: Target) -> None:
        def trip(item: Any, on_continue: Target) -> None:
            assign(node.target, item)
            _run_trip(node.body, LoopExits(on_break, on_continue))

        flow.at(node.iter)
        iteration.iterate(iterable, trip, flow.frame.dead_between_trips(node))
        run_block(node.orelse)

    flow.scope(run, flow.frame.dead_after(node))


@_handles(ast.Break, ast.Continue, ast.Return)
def _jump(node: ast.Break | ast.Continue | ast.Return) -> NoReturn:
    returned = node.value if isinstance(node, ast.Return) else None
    leave(type(node), expressions.evaluate(returned) if returned else None)


def leave(kind: type, value: Any) -> NoReturn:
    """Makes a `break`, a `continue` or a `return`, by way of any clean-up code."""
    flow = capture()
    frame, handler = flow.frame, flow.handler
    enclosing = frame.enclosing
    frame.enclosing = list(enclosing)
    try:
        while frame.enclosing:
            entry = frame.enclosing.pop()
            if isinstance(entry, Cleanup):
                flow.handler = entry.handler
                entry.run()
            elif isinstance(entry, Detour):
                flow.jump(entry.target, (kind, value))
            elif kind is not ast.Return:
                flow.jump(entry.on_break if kind is ast.Break else entry.on_continue)
        assert frame.on_return
        flow.jump(frame.on_return, value)
    except Throw as thrown:
        flow.throw(thrown.exception)
    finally:
        frame.enclosing, flow.handler = enclosing, handler


@_handles(ast.FunctionDef)
def _function(node: ast.FunctionDef) -> None:
    decorators = [expressions.evaluate(decorator) for decorator in node.decorator_list]
    function: Any = expressions.define(node)
    for decorator in reversed(decorators):
        function = calls.call(decorator, [function])
    variables.store(node.name, function)


@_handles(ast.Import, ast.ImportFrom)
def _import(node: ast.Import | ast.ImportFrom) -> None:
    def loaded(name: str | None) -> Any:
        if name not in sys.modules or (isinstance(node, ast.ImportFrom) and node.level):
            raise Unsupported(
                "an import that runs a module is not compiled", "Import it at the top of the file."
            )
        return sys.modules[name]

    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = loaded(node.module)
            if not hasattr(module, alias.name):
                raise Unsupported(f"`{node.module}` has no `{alias.name}` yet")
            variables.store(
                alias.asname or alias.name, attributes.get_attribute(module, alias.name)
            )
        else:
            module, package = loaded(alias.name), alias.name.partition(".")[0]
            variables.store(alias.asname or package, module if alias.asname else loaded(package))


# Their modules import this one, so the functions are looked up late.
_handles(ast.Match)(lambda node: patterns.run_match(node))
_handles(ast.Try, ast.With, ast.Raise, ast.Assert)(lambda node: exceptions.run(node))
