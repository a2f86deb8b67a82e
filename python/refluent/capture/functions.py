"""Entering Python functions: binding arguments, and running the body in a new frame."""

from __future__ import annotations

import ast
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from refluent.capture import containers, recursion, statements
from refluent.capture.context import Frame, Namespace, capture
from refluent.capture.objects import (
    Closure,
    Entries,
    ExternalFunction,
    Mutable,
    new_cell,
    new_dict,
    new_iterator,
)
from refluent.capture.scopes import Definition
from refluent.capture.source import definition_of
from refluent.ops.builder import Throw, Unsupported

MAXIMUM_CALL_DEPTH = 100


class Function(NamedTuple):
    definition: Definition
    namespace: Namespace
    cells: dict[str, Mutable]
    # Looked up only when needed, since that is guarded.
    defaults: Callable[[], Sequence[Any]]
    keyword_defaults: Callable[[], dict[str, Any]]


def close_over(
    definition: Definition, defaults: Sequence[Any], keyword_defaults: dict[str, Any]
) -> Closure:
    """The function that a `def`, a lambda or a comprehension makes in the current frame."""
    frame = capture().frame
    names = tuple(name for name in definition.free_names if name in frame.cells)
    parts = (tuple(defaults), Entries.of(keyword_defaults), *(frame.cells[name] for name in names))
    return Closure((definition, frame.namespace, names), parts)


def open_function(callee: Any) -> Function:
    if isinstance(callee, Closure):
        definition, namespace, names = callee.static
        defaults, keywords, *cells = callee.parts
        if not all(isinstance(cell, Mutable) for cell in cells):
            raise Unsupported(
                "a function that is carried through a loop closes over changing variables"
            )
        return Function(
            definition,
            namespace,
            dict(zip(names, cells, strict=True)),
            lambda: defaults,
            keywords.as_dict,
        )
    if isinstance(callee, ExternalFunction):
        return _open_external(callee)
    own: types.FunctionType = callee
    contents = [new_cell(cell.cell_contents) for cell in own.__closure__ or ()]
    return Function(
        definition_of(own),
        Namespace(own.__globals__),
        dict(zip(own.__code__.co_freevars, contents, strict=True)),
        lambda: own.__defaults__ or (),
        lambda: own.__kwdefaults__ or {},
    )


def _open_external(callee: ExternalFunction) -> Function:
    outside, source = capture().outside, callee.source
    code = outside.pin(outside.attribute(source, "__code__"), says="is unchanged")
    outside.pin(outside.attribute(source, "__globals__"), says="belongs to the same module")
    cells: dict[str, Mutable] = {
        name: outside.cell(outside.item(outside.attribute(source, "__closure__"), i), name)
        for i, name in enumerate(code.co_freevars)
    }

    def keyword_defaults() -> dict[str, Any]:
        given = outside.value(outside.attribute(source, "__kwdefaults__"))
        return containers.static_entries(given) if given else {}

    return Function(
        definition_of(source.value),
        Namespace(source.value.__globals__),
        cells,
        lambda: outside.value(outside.attribute(source, "__defaults__")) or (),
        keyword_defaults,
    )


def enter(callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    function = open_function(callee)
    bound = _bind(function, args, kwargs)
    if function.definition.is_generator:
        return new_iterator("generator", callee, Entries.of(bound))
    if function.namespace.is_library:
        return run_body(function, bound)
    return recursion.call(function, bound)


def run_body(
    function: Function,
    bound: dict[str, Any],
    on_yield: Callable[[Any], None] | None = None,
    *,
    is_manager: bool = False,
) -> Any:
    flow = capture()

    definition = function.definition
    private: list[Mutable] = []

    def run(target: Any) -> None:
        with new_frame(function, bound) as frame:
            frame.on_return, frame.on_yield = target, on_yield
            frame.is_manager, frame.outer_handler = is_manager, flow.handler
            private.extend(
                frame.cells[n] for n in definition.local_names if n not in definition.shared_names
            )
            statements.run_block(definition.body)

    result = flow.scope(run)
    # Forgetting the variables keeps the state, which every branch copies, small.
    for cell in private:
        flow.state.pop(cell, None)
    return result


@contextmanager
def new_frame(function: Function, bound: dict[str, Any]) -> Iterator[Frame]:
    flow, definition = capture(), function.definition
    if flow.call_depth >= MAXIMUM_CALL_DEPTH:
        raise Unsupported(
            f"calls nest more than {MAXIMUM_CALL_DEPTH} deep, as a generator that recurses does",
            "Write the recursion as a loop.",
        )
    outer, location = getattr(flow, "frame", None), flow.location
    with flow.visiting(location):
        cells = dict(function.cells)
        for name in definition.local_names:
            cells[name] = new_cell(name=(flow.path, name))
            if name in bound:
                cells[name].initial = bound[name]
        is_inline = not isinstance(definition.node, ast.FunctionDef | ast.Lambda)
        caller = None if outer is None else outer.caller if is_inline else location
        flow.frame = Frame(definition, function.namespace, cells, caller)
        flow.call_depth += 1
        try:
            yield flow.frame
        finally:
            flow.call_depth -= 1
            if outer:
                flow.frame = outer


def positional_arguments(callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """A call's arguments by position, with the defaults of those that it leaves out."""
    function = open_function(callee)
    bound, signature = _bind(function, args, kwargs), function.definition.node.args  # type: ignore[union-attr]
    names = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    if kwargs.keys() - names:
        raise Throw(
            TypeError(f"{function.definition.name}() cannot take keyword-only arguments here")
        )
    return [*(bound[name] for name in names), *args[len(names) :]]


def _bind(function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    node = function.definition.node
    assert isinstance(node, ast.FunctionDef | ast.Lambda)
    signature = node.args

    def error(problem: str) -> Throw:
        return Throw(TypeError(f"{function.definition.name}() {problem}"))

    positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
    keyword_only = [parameter.arg for parameter in signature.kwonlyargs]
    bound = dict(zip(positional, args, strict=False))
    if signature.vararg:
        bound[signature.vararg.arg] = tuple(args[len(positional) :])
    elif len(args) > len(positional):
        raise error(f"takes {len(positional)} positional arguments but {len(args)} were given")
    extra = {}
    for name, value in kwargs.items():
        if name in keyword_only or name in positional[len(signature.posonlyargs) :]:
            if name in bound:
                raise error(f"got multiple values for argument {name!r}")
            bound[name] = value
        elif signature.kwarg:
            extra[name] = value
        else:
            raise error(f"got an unexpected keyword argument {name!r}")
    if signature.kwarg:
        bound[signature.kwarg.arg] = new_dict(extra)
    if any(name not in bound for name in positional):
        bound = dict(zip(positional[::-1], function.defaults()[::-1], strict=False)) | bound
    if any(name not in bound for name in keyword_only):
        bound = function.keyword_defaults() | bound
    if missing := [name for name in (*positional, *keyword_only) if name not in bound]:
        raise error(f"missing required argument {missing[0]!r}")
    return bound
