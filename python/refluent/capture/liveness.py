"""Which variables may still be read, so that branches and loops carry only those."""

from __future__ import annotations

import ast
from typing import NamedTuple

type Names = frozenset[str]

_NONE: Names = frozenset()


class _Jumps(NamedTuple):
    on_break: Names = _NONE
    on_continue: Names = _NONE


class Liveness:
    """It does not follow exceptions, so it does not hold for a function with `try` or `with`."""

    def __init__(self, body: list[ast.stmt]) -> None:
        self.after: dict[ast.AST, Names] = {}
        self.between_trips: dict[ast.AST, Names] = {}
        self._exposed: dict[ast.AST, Names] = {}
        self._block(body, _NONE, _Jumps(), record=True)

    def _block(self, body: list[ast.stmt], live: Names, jumps: _Jumps, *, record: bool) -> Names:
        for statement in reversed(body):
            if record:
                self.after[statement] = live
            live = self._statement(statement, live, jumps, record=record)
        return live

    def _statement(self, node: ast.stmt, live: Names, jumps: _Jumps, *, record: bool) -> Names:
        match node:
            case ast.If():
                sides = [
                    self._block(s, live, jumps, record=record) for s in (node.body, node.orelse)
                ]
                return _reads(node.test).union(*sides)
            case ast.Match():
                sides = [self._block(c.body, live, jumps, record=record) for c in node.cases]
                return live.union(_reads(node), *sides)
            case ast.While() | ast.For():
                between = self._read_by_trip(node) | self._block(
                    node.orelse, live, jumps, record=record
                )
                between |= live
                if record:
                    self.between_trips[node] = between
                    self._block(node.body, between, _Jumps(live, between), record=True)
                return between | _reads(node.iter) if isinstance(node, ast.For) else between
            case ast.Break():
                return jumps.on_break
            case ast.Continue():
                return jumps.on_continue
            case ast.Return() | ast.Raise():
                return _reads(node)
            case ast.Assign():
                return live.difference(*map(_assigned, node.targets)) | _reads(node)
        return live | _reads(node)

    def _read_by_trip(self, loop: ast.While | ast.For) -> Names:
        """What a trip may read before it writes. Kept, or nested loops would cost 2^depth."""
        if loop not in self._exposed:
            names = self._block(loop.body, _NONE, _Jumps(), record=False)
            if isinstance(loop, ast.For):
                self._exposed[loop] = (names - _assigned(loop.target)) | _reads(loop.target)
            else:
                self._exposed[loop] = names | _reads(loop.test)
        return self._exposed[loop]


def _reads(root: ast.AST) -> Names:
    names = set()
    for node in ast.walk(root):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names.add(node.target.id)
    return frozenset(names)


def _assigned(target: ast.expr) -> Names:
    if isinstance(target, ast.Tuple | ast.List):
        return _NONE.union(*map(_assigned, target.elts))
    return frozenset([target.id]) if isinstance(target, ast.Name) else _NONE
