"""Shrinks a failing program, by deleting statements and simplifying expressions."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

from generated import reference


def _replacements(node: Any) -> list[list[Any]]:
    """Shorter runs of nodes that could stand where this one does in a list."""
    if isinstance(node, ast.stmt):
        blocks = (getattr(node, name, None) for name in ("body", "orelse", "finalbody"))
        return [[], *filter(None, blocks)]
    return [[]] if isinstance(node, ast.expr) else []


def _edits(node: ast.AST) -> Iterator[None]:
    """Applies each edit in turn, and takes it back on resuming."""
    for name, value in ast.iter_fields(node):
        if isinstance(value, list) and isinstance(node, ast.stmt | ast.ExceptHandler | ast.Tuple):
            for i in reversed(range(len(value))):
                for replacement in _replacements(value[i]):
                    setattr(node, name, value[:i] + replacement + value[i + 1 :])
                    yield
        elif isinstance(value, ast.BinOp | ast.IfExp | ast.BoolOp | ast.Call | ast.Subscript):
            for child in ast.iter_child_nodes(value):
                if isinstance(child, ast.expr):
                    setattr(node, name, child)
                    yield
        setattr(node, name, value)


def _omissions(node: ast.expr) -> Iterator[None]:
    """Leaves out each call or layer in turn, but for the last, and the batches that calls fit."""
    if isinstance(node, ast.List) and len(items := node.elts) > 1:
        for item in items:
            if "'vmap'" not in ast.unparse(item):
                node.elts = [other for other in items if other is not item]
                yield
        node.elts = items


def _candidates(source: str) -> list[str]:
    tree = ast.parse(source)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    nodes = [node for function in reversed(functions) for node in ast.walk(function)]
    options = [node.value for node in tree.body if isinstance(node, ast.Assign)]
    edits = [*map(_omissions, options), *map(_edits, nodes)]
    return [ast.unparse(tree) + "\n" for each in edits for _ in each]


def _is_suitable(source: str, raising: int) -> bool:
    try:
        count = reference.count_raising_calls(source)
    except SyntaxError:
        return False
    return count is not None and count <= raising


def reduce(source: str, still_fails: Callable[[str], bool]) -> str:
    raising = reference.count_raising_calls(source) or 0
    previous = None
    while source != previous:
        previous, position, candidates = source, 0, _candidates(source)
        while position < len(candidates):
            if _is_suitable(candidates[position], raising) and still_fails(candidates[position]):
                source = candidates[position]
                candidates = _candidates(source)
            else:
                position += 1
    return source
