"""Questions about statements that their syntax answers."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

from refluent.ops.graph import Location

# Scopes whose code may run at any later time.
LAZY_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.GeneratorExp)
LOOPS = (ast.For, ast.While)

_WORK = (*LOOPS, ast.BinOp, ast.AugAssign, ast.Call, ast.Compare, ast.Subscript)
_FRAME_BOUND = (ast.Yield, ast.YieldFrom, ast.Await)
_FRAME_READERS = {"eval", "exec", "locals", "breakpoint"}
_FRAME_READING_ATTRIBUTES = {"_getframe", "currentframe", "f_locals", "set_trace"}


def walk(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for root in roots for node in ast.walk(root))


def walk_frame(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that run in one frame. Lazy scopes are among them, but not their contents."""
    pending = list(roots)
    for node in pending:
        yield node
        if not isinstance(node, LAZY_SCOPES):
            pending.extend(ast.iter_child_nodes(node))


def names_in(roots: Iterable[ast.AST]) -> set[str]:
    return {node.id for node in walk(roots) if isinstance(node, ast.Name)}


def blocks_of(statement: ast.stmt) -> list[list[ast.stmt]]:
    """The blocks directly under a statement that run in its frame."""
    if isinstance(statement, LAZY_SCOPES):
        return []
    parts = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    blocks = (
        getattr(part, field, []) for part in parts for field in ("body", "orelse", "finalbody")
    )
    return [block for block in blocks if block]


def statements_at(block: Sequence[ast.stmt], location: Location) -> list[ast.stmt]:
    """The statements that hold a location, outermost first."""
    for statement in block:
        end = statement.end_lineno or 0, statement.end_col_offset or 0
        if (statement.lineno, statement.col_offset) <= (location.line, location.column) < end:
            inner = [part for inner in blocks_of(statement) for part in inner]
            return [statement, *statements_at(inner, location)]
    return []


def may_have_work(block: Sequence[ast.stmt]) -> bool:
    return any(isinstance(node, _WORK) for node in walk_frame(block))


def needs_frame(statement: ast.stmt) -> bool:
    """Whether only the function's own frame can run it, whatever the types."""
    if isinstance(statement, LAZY_SCOPES):
        return True
    if isinstance(statement, ast.Assign | ast.Return) and isinstance(statement.value, LAZY_SCOPES):
        return True
    if "super" in names_in([statement]):
        return True
    return any(isinstance(node, _FRAME_BOUND) for node in walk_frame([statement]))


def frame_reader(body: Sequence[ast.stmt]) -> str | None:
    """The name of something in the body that can read variables without naming them."""
    for node in walk(body):
        match node:
            case ast.Name(id=name, ctx=ast.Load()) if name in _FRAME_READERS:
                return name
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in _FRAME_READING_ATTRIBUTES:
                return name
            case ast.Call(func=ast.Name(id="vars" | "dir" as name), args=[]):
                return name
    return None


def catches_interrupts(statement: ast.stmt) -> bool:
    return any(
        handler.type is None or names_in([handler.type]) & {"BaseException", "KeyboardInterrupt"}
        for handler in getattr(statement, "handlers", ())
    )


def bound_by(target: ast.expr) -> set[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return set().union(*map(bound_by, target.elts))
    return {target.id} if isinstance(target, ast.Name) else set()
