"""Captures comprehensions and generator expressions, as the loops that they stand for."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from refluent.capture import containers, expressions, functions, iteration, lists, statements
from refluent.capture.context import capture
from refluent.capture.flow import Target
from refluent.capture.objects import Closure, new_dict, new_iterator, new_list
from refluent.ops.builder import Unsupported


def evaluate(node: ast.ListComp | ast.DictComp | ast.GeneratorExp) -> Any:
    if any(clause.is_async for clause in node.generators):
        raise Unsupported("an asynchronous comprehension is not compiled")
    iterable = expressions.evaluate(node.generators[0].iter)
    closure = functions.close_over(capture().frame.definition.nested(node), (), {})
    if isinstance(node, ast.GeneratorExp):
        return new_iterator("comprehension", closure, iterable)
    if isinstance(node, ast.ListComp):
        result = new_list()
        run(closure, iterable, lambda item: lists.append(result, item))
    else:
        result = new_dict({})
        run(closure, iterable, lambda pair: containers.set_item(result, *pair))
    return result


def run(closure: Closure, iterable: Any, on_item: Callable[[Any], None]) -> None:
    flow, function = capture(), functions.open_function(closure)
    node: Any = function.definition.node

    def run_clause(position: int, items: Any) -> None:
        clause = node.generators[position]

        def trip(item: Any, on_continue: Target) -> None:
            statements.assign(clause.target, item)
            for test in clause.ifs:
                flow.branch(
                    expressions.condition(test), lambda: None, lambda: flow.jump(on_continue)
                )
            if position + 1 < len(node.generators):
                run_clause(position + 1, expressions.evaluate(node.generators[position + 1].iter))
            elif isinstance(node, ast.DictComp):
                on_item((expressions.evaluate(node.key), expressions.evaluate(node.value)))
            else:
                on_item(expressions.evaluate(node.elt))

        flow.at(clause.iter)
        targets = (n.id for n in ast.walk(clause.target) if isinstance(n, ast.Name))
        # An inner function may keep a target alive, so those are dead only if there is none.
        has_inner = any(
            isinstance(n, ast.Lambda | ast.GeneratorExp) for n in ast.walk(node) if n is not node
        )
        iteration.iterate(items, trip, () if has_inner else {flow.frame.cells[n] for n in targets})

    with functions.new_frame(function, {}):
        run_clause(0, iterable)
