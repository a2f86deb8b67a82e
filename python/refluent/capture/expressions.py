"""Captures expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from refluent.capture import (
    attributes,
    calls,
    comprehensions,
    containers,
    functions,
    iteration,
    operators,
    text,
    variables,
)
from refluent.capture.context import capture
from refluent.capture.objects import Closure, Super, new_dict, new_list
from refluent.ops.builder import Throw, Unsupported
from refluent.ops.registry import registrar
from refluent.ops.values import Scalar

_HANDLERS: dict[type, Callable[[Any], Any]] = {}


def _handles[F: Callable[[Any], Any]](*kinds: type) -> Callable[[F], F]:
    return registrar(_HANDLERS, kinds)


def evaluate(node: ast.expr) -> Any:
    if type(node) not in _HANDLERS:
        capture().at(node)
        raise Unsupported(f"a `{type(node).__name__}` expression is not compiled")
    return _HANDLERS[type(node)](node)


def condition(node: ast.expr) -> Any:
    """The truth of an expression as a Python bool, without making the expression's own value."""
    flow = capture()
    if isinstance(node, ast.BoolOp):
        return _short_circuit(node.op, node.values, condition)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return flow.negate(condition(node.operand))
    value = evaluate(node)
    flow.at(node)
    return operators.truth(value)


def _short_circuit(
    op: ast.boolop, operands: Sequence[ast.expr], value_of: Callable[[ast.expr], Any]
) -> Any:
    first = value_of(operands[0])
    if len(operands) == 1:
        return first
    return _and_or(op, first, lambda: _short_circuit(op, operands[1:], value_of))


def _and_or(op: ast.boolop, first: Any, rest: Callable[[], Any]) -> Any:
    flow, is_or = capture(), isinstance(op, ast.Or)
    is_bool = isinstance(first, Scalar) and first.kind is bool

    def stop() -> Any:
        return is_or if is_bool else flow.narrow(first)

    return flow.branch(operators.truth(first), *((stop, rest) if is_or else (rest, stop)))


@_handles(ast.Constant)
def _constant(node: ast.Constant) -> Any:
    return node.value


@_handles(ast.Name)
def _name(node: ast.Name) -> Any:
    capture().at(node)
    return variables.load(node.id)


@_handles(ast.NamedExpr)
def _walrus(node: ast.NamedExpr) -> Any:
    value = evaluate(node.value)
    variables.store(node.target.id, value)
    return value


@_handles(ast.BoolOp)
def _boolean(node: ast.BoolOp) -> Any:
    return _short_circuit(node.op, node.values, evaluate)


@_handles(ast.IfExp)
def _conditional(node: ast.IfExp) -> Any:
    holds = condition(node.test)
    return capture().branch(holds, lambda: evaluate(node.body), lambda: evaluate(node.orelse))


@_handles(ast.UnaryOp)
def _unary(node: ast.UnaryOp) -> Any:
    if isinstance(node.op, ast.Not):
        return condition(node)
    operand = evaluate(node.operand)
    capture().at(node)
    return operators.unary(node.op, operand)


@_handles(ast.BinOp)
def _binary(node: ast.BinOp) -> Any:
    left, right = evaluate(node.left), evaluate(node.right)
    capture().at(node)
    return operators.binary(node.op, left, right)


@_handles(ast.Compare)
def _comparison(node: ast.Compare) -> Any:
    def chain(left: Any, position: int) -> Any:
        op, operand = node.ops[position], node.comparators[position]
        # A set that is only searched need not exist.
        is_search = isinstance(operand, ast.Set) and isinstance(op, ast.In | ast.NotIn)
        right = (
            _items(operand.elts)
            if is_search and isinstance(operand, ast.Set)
            else evaluate(operand)
        )
        capture().at(node)
        result = operators.compare(op, left, right)
        if position + 1 == len(node.ops):
            return result
        return _and_or(ast.And(), result, lambda: chain(right, position + 1))

    return chain(evaluate(node.left), 0)


@_handles(ast.Attribute)
def _attribute(node: ast.Attribute) -> Any:
    owner = evaluate(node.value)
    capture().at(node)
    return attributes.get_attribute(owner, node.attr)


@_handles(ast.Subscript)
def _subscript(node: ast.Subscript) -> Any:
    owner, index = evaluate(node.value), evaluate(node.slice)
    capture().at(node)
    return containers.get_item(owner, index)


@_handles(ast.Slice)
def _slice(node: ast.Slice) -> slice:
    return slice(
        *(evaluate(part) if part else None for part in (node.lower, node.upper, node.step))
    )


def _items(nodes: Sequence[ast.expr]) -> tuple[Any, ...]:
    items: list[Any] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items.extend(iteration.collect(evaluate(node.value)))
        else:
            items.append(evaluate(node))
    return tuple(items)


@_handles(ast.Tuple, ast.List)
def _sequence(node: ast.Tuple | ast.List) -> Any:
    items = _items(node.elts)
    return items if isinstance(node, ast.Tuple) else new_list(items)


@_handles(ast.Dict)
def _dict(node: ast.Dict) -> Any:
    entries = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            entries.update(containers.static_entries(evaluate(value)))
        else:
            name = containers.as_key(evaluate(key))
            entries[name] = evaluate(value)
    return new_dict(entries)


@_handles(ast.ListComp, ast.DictComp, ast.GeneratorExp)
def _comprehension(node: ast.ListComp | ast.DictComp | ast.GeneratorExp) -> Any:
    return comprehensions.evaluate(node)


@_handles(ast.Lambda)
def define(node: ast.Lambda | ast.FunctionDef) -> Closure:
    signature = node.args
    defaults = _items(signature.defaults)
    pairs = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    keyword_defaults = {name.arg: evaluate(default) for name, default in pairs if default}
    return functions.close_over(capture().frame.definition.nested(node), defaults, keyword_defaults)


@_handles(ast.Call)
def _call(node: ast.Call) -> Any:
    callee, args = evaluate(node.func), _items(node.args)
    kwargs: dict[str, Any] = {}
    for keyword in node.keywords:
        value = evaluate(keyword.value)
        given = {keyword.arg: value} if keyword.arg else containers.static_entries(value)
        if repeated := kwargs.keys() & given.keys():
            raise Throw(TypeError(f"got multiple values for keyword argument {repeated.pop()!r}"))
        kwargs.update(given)
    capture().at(node)
    if callee is super:
        return _super(args)
    return calls.call(callee, args, kwargs)


def _super(args: Sequence[Any]) -> Super:
    if not args:
        node = capture().frame.definition.node
        parameters = (
            [*node.args.posonlyargs, *node.args.args] if isinstance(node, ast.FunctionDef) else []
        )
        if not parameters:
            raise Unsupported("`super()` is used outside a method")
        args = variables.load("__class__"), variables.load(parameters[0].arg)
    return Super(args[0], (args[1],))


@_handles(ast.JoinedStr)
def _formatted(node: ast.JoinedStr) -> Any:
    return text.concatenate([evaluate(part) for part in node.values] or [""])


@_handles(ast.FormattedValue)
def _field(node: ast.FormattedValue) -> Any:
    value = evaluate(node.value)
    return text.format_field(node, value, evaluate(node.format_spec) if node.format_spec else "")


@_handles(ast.Yield, ast.YieldFrom)
def _yield(node: ast.Yield | ast.YieldFrom) -> None:
    frame = capture().frame
    on_yield, value = frame.on_yield, evaluate(node.value) if node.value else None
    assert on_yield
    # A loop that stops early would have to close the generator, which could run its handlers.
    is_protected = capture().handler is not frame.outer_handler or capture().handled
    if is_protected and frame.definition.has_handlers and not frame.is_manager:
        raise Unsupported("a `yield` inside `try` or `with` is not compiled")
    if isinstance(node, ast.Yield):
        on_yield(value)
    else:
        iteration.iterate(value, lambda item, _: on_yield(item))
