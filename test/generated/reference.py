"""Decides whether a program has exactly one right answer.

The compiler may reorder sums and fuse multiply-adds. Neither changes a result while every float
is a small multiple of 1/16, so such programs are compared with no tolerance at all. A program
to differentiate cannot be kept to those, so it must give nearly the same with its rounding upset.
"""

import ast
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from conformance.compare import leaves
from generated import slopes
from generated.layers import plain
from generated.library import STAND_INS

_GRAIN = 16
_MOST_STEPS = 20_000
_LARGEST_INT = 2**31
_LARGEST_REAL = 1e4
# Besides the operators, the functions whose results are new and may be rounded differently.
_ROUNDING = {"sum", "cumsum", "trace", "mean", "var", "prod", "sin", "cos", "tanh", "exp"}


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
        name = getattr(node.func, "attr", "") if isinstance(node, ast.Call) else ""
        may_round = ast.Constant(isinstance(node, ast.BinOp) or name in _ROUNDING)
        return ast.Call(ast.Name("watch", ast.Load()), [node, may_round], [])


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


def _is_moderate(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return bool(np.abs(value).max(initial=0) < _LARGEST_REAL)
    return not isinstance(value, int | float | complex | np.number) or abs(value) < _LARGEST_REAL


def _jittered(value: Any, rng: np.random.Generator) -> Any:
    """As another order of evaluation might have rounded it."""
    if not isinstance(value, float | np.floating | np.ndarray) or np.result_type(value).kind != "f":
        return value
    noise = rng.uniform(-4, 4, np.shape(value)) * np.finfo(np.result_type(value)).eps
    noise = noise * (value * _GRAIN != np.rint(value * _GRAIN))
    value += type(value)(value * noise) if np.isscalar(value) else value * noise
    return value


def load(source: str | ast.Module, **names: Any) -> dict[str, Any]:
    """The module as plain Python, with no call of Refluent."""
    exec(compile(source, "<generated>", "exec"), names)
    names.update(STAND_INS)
    return {"LAYERS": [], **names}


def outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """The results and the arguments afterwards, or the class of the exception."""
    try:
        return (*leaves(function(*arguments)), *arguments)
    except Exception as error:
        return type(error)


def widened(source: str) -> str:
    return source.replace("float32", "float64")


def count_raising_calls(source: str) -> int | None:
    """How many of a module's calls raise, or None if one has no single answer or runs on."""
    steps, rng = 0, np.random.default_rng(0)

    def watch(value: Any, may_round: bool) -> Any:
        nonlocal steps
        steps += 1
        if steps >= _MOST_STEPS or not (_is_moderate(value) if is_smooth else _is_exact(value)):
            _reject()
        return _jittered(value, rng) if is_smooth and may_round else value

    tree = ast.parse(source)
    tree.body = [_Watch().visit(s) if isinstance(s, ast.FunctionDef) else s for s in tree.body]
    module = load(ast.fix_missing_locations(tree), watch=watch)
    layers = module["LAYERS"]
    is_smooth = slopes.order_of(layers) > 0
    unwatched, seen = load(source)["program"], set()

    def one_lane(*arguments: Any) -> Any:
        """Watching is slow, and a long batch repeats a few lanes."""
        nonlocal steps
        key = tuple(np.asarray(x).tobytes() for x in arguments)
        program = unwatched if key in seen else module["program"]
        seen.add(key)
        steps = 0
        return program(*arguments)

    watched = plain(one_lane, layers) if layers else module["program"]
    handling = np.errstate(invalid="ignore" if is_smooth else "call", call=_reject)
    with warnings.catch_warnings(action="ignore"), handling:
        try:
            found = [outcome(watched, make_arguments()) for make_arguments in module["CALLS"]]
        except _Unsuitable:
            return None
        if is_smooth and not _is_stable(source, found):
            return None
    return sum(isinstance(each, type) for each in found)


def _is_stable(source: str, jittered: list[Any]) -> bool:
    module = load(widened(source))
    function = plain(module["program"], module["LAYERS"])
    tolerance = slopes.NARROW_TOLERANCE / 30 if "float32" in source else 1e-10
    return all(
        slopes.is_close(found, outcome(function, make_arguments()), tolerance)
        for found, make_arguments in zip(jittered, module["CALLS"], strict=True)
    )
