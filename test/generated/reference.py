"""Decides whether a program has exactly one right answer.

The compiler may reorder sums and fuse multiply-adds. Neither changes a result while every float
is a small multiple of 1/16, so such programs are compared with no tolerance at all.
"""

import ast
import warnings
from typing import Any, NoReturn

import numpy as np

_GRAIN = 16
_MOST_STEPS = 20_000
_LARGEST_INT = 2**31


class _Unsuitable(BaseException):
    """Passes through the program's own handlers."""


class _Watch(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> Any:
        node = self.generic_visit(node)
        is_read = isinstance(node, ast.Name | ast.Subscript) and isinstance(node.ctx, ast.Load)
        if isinstance(node, ast.While):
            node.test = self._watched(node.test)
        elif isinstance(node, ast.expr) and (is_read or isinstance(node, ast.BinOp | ast.Call)):
            return self._watched(node)
        return node

    @staticmethod
    def _watched(node: ast.expr) -> ast.expr:
        function = ast.copy_location(ast.Name("watch", ast.Load()), node)
        return ast.copy_location(ast.Call(function, [node], []), node)


def _is_exact(value: Any) -> bool:
    if type(value) is int:
        return abs(value) < _LARGEST_INT
    if not isinstance(value, float | complex | np.generic | np.ndarray):
        return True
    array = np.asarray(value)
    if array.dtype.kind == "c":
        return _is_exact(np.stack([array.real, array.imag]))
    # Anything wider may yet be converted to float32.
    limit = 2**10 if array.dtype == np.float16 else 2**23
    sizes = np.abs(array[array == array].astype(np.float64))
    if (sizes != np.rint(sizes)).any():
        sizes *= _GRAIN
    return bool(sizes.sum() < limit and (sizes == np.rint(sizes)).all())


def _reject(*_: object) -> NoReturn:
    raise _Unsuitable


def count_raising_calls(source: str) -> int | None:
    """How many of a module's calls raise, or None if one may round, is undefined or runs on."""
    steps = raised = 0

    def watch(value: Any) -> Any:
        nonlocal steps
        steps += 1
        return value if steps < _MOST_STEPS and _is_exact(value) else _reject()

    tree = ast.parse(source)
    tree.body = [_Watch().visit(s) if isinstance(s, ast.FunctionDef) else s for s in tree.body]
    namespace: dict[str, Any] = {"watch": watch}
    with warnings.catch_warnings(action="ignore"), np.errstate(invalid="call", call=_reject):
        exec(compile(tree, "<generated>", "exec"), namespace)
        for make_arguments in namespace["CALLS"]:
            try:
                namespace["program"](*make_arguments())
            except _Unsuitable:
                return None
            except Exception:
                raised += 1
    return raised
