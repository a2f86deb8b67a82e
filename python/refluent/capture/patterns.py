"""Captures `match`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from refluent.capture import (
    attributes,
    builtin_functions,
    containers,
    expressions,
    iteration,
    operators,
    statements,
    variables,
)
from refluent.capture.context import capture
from refluent.capture.flow import Target
from refluent.capture.objects import Opaque, Range, is_a, new_dict, new_list
from refluent.ops.builder import Unsupported

type Require = Callable[[Any], None]

# `case float(x)` binds the subject itself.
_SELF_MATCHING = (bool, int, float, str, bytes, tuple, list, dict)


def run_match(node: ast.Match) -> None:
    flow = capture()
    subject = expressions.evaluate(node.subject)

    def try_case(case: ast.match_case, done: Target, next_case: Target) -> None:
        def require(holds: Any) -> None:
            flow.branch(holds, lambda: None, lambda: flow.jump(next_case))

        bindings: dict[str, Any] = {}
        _match(case.pattern, subject, require, bindings)
        for name, value in bindings.items():
            variables.store(name, value)
        if case.guard:
            require(expressions.condition(case.guard))
        statements.run_block(case.body)
        flow.jump(done)

    def run(done: Target) -> None:
        for case in node.cases:
            flow.scope(lambda next_case: try_case(case, done, next_case))  # noqa: B023

    flow.scope(run, flow.frame.dead_after(node))


def _match(pattern: ast.pattern, subject: Any, require: Require, bindings: dict[str, Any]) -> None:
    """Goes on if the subject matches. Names are bound only once the whole pattern has."""
    flow = capture()
    flow.at(pattern)
    match pattern:
        case ast.MatchValue():
            equal = operators.compare(ast.Eq(), subject, expressions.evaluate(pattern.value))
            require(operators.truth(equal))
        case ast.MatchSingleton():
            require(operators.identical(subject, pattern.value))
        case ast.MatchAs():
            if pattern.pattern:
                _match(pattern.pattern, subject, require, bindings)
            if pattern.name:
                bindings[pattern.name] = flow.narrow(subject)
        case ast.MatchOr():
            bindings.update(_match_any(pattern, subject, require))
        case ast.MatchSequence():
            found = flow.split(subject, lambda s: _match_sequence(pattern, s, require))
            bindings.update(found)
        case ast.MatchClass():
            _match_class(pattern, subject, require, bindings)
        case ast.MatchMapping():
            bindings.update(flow.split(subject, lambda s: _match_mapping(pattern, s, require)))


def _match_any(pattern: ast.MatchOr, subject: Any, require: Require) -> Any:
    flow = capture()

    def try_option(option: ast.pattern, matched: Target, failed: Target) -> None:
        found: dict[str, Any] = {}
        _match(
            option,
            subject,
            lambda ok: flow.branch(ok, lambda: None, lambda: flow.jump(failed)),
            found,
        )
        flow.jump(matched, tuple(sorted(found.items())))

    def run(matched: Target) -> None:
        for option in pattern.patterns:
            flow.scope(lambda failed: try_option(option, matched, failed))  # noqa: B023
        require(False)

    return flow.scope(run)


def _match_sequence(pattern: ast.MatchSequence, subject: Any, require: Require) -> Any:
    if isinstance(subject, Opaque):
        raise Unsupported("this subject cannot be matched against a sequence in compiled code")
    require(isinstance(subject, tuple | Range) or is_a(subject, list))
    parts, items = pattern.patterns, list(iteration.collect(subject))
    star = next((i for i, part in enumerate(parts) if isinstance(part, ast.MatchStar)), None)
    require(len(items) == len(parts) if star is None else len(items) >= len(parts) - 1)
    if star is not None:
        end = len(items) - (len(parts) - star - 1)
        items[star:end] = [new_list(items[star:end])]
    found: dict[str, Any] = {}
    for part, item in zip(parts, items, strict=True):
        plain = (
            ast.copy_location(ast.MatchAs(None, part.name), part)
            if isinstance(part, ast.MatchStar)
            else part
        )
        _match(plain, item, require, found)
    return tuple(found.items())


def _match_mapping(pattern: ast.MatchMapping, subject: Any, require: Require) -> Any:
    if isinstance(subject, Opaque):
        raise Unsupported("this subject cannot be matched against a mapping in compiled code")
    require(is_a(subject, dict))
    entries = containers.static_entries(subject)
    keys = [containers.as_key(expressions.evaluate(key)) for key in pattern.keys]
    require(all(key in entries for key in keys))
    found: dict[str, Any] = {}
    for key, part in zip(keys, pattern.patterns, strict=True):
        _match(part, entries.pop(key), require, found)
    if pattern.rest:
        found[pattern.rest] = new_dict(entries)
    return tuple(found.items())


def _match_class(
    pattern: ast.MatchClass, subject: Any, require: Require, bindings: dict[str, Any]
) -> None:
    cls = expressions.evaluate(pattern.cls)
    require(builtin_functions.is_instance(subject, cls))
    if cls in _SELF_MATCHING and len(pattern.patterns) == 1 and not pattern.kwd_attrs:
        _match(pattern.patterns[0], subject, require, bindings)
        return
    positional = getattr(cls, "__match_args__", ())[: len(pattern.patterns)]
    if len(positional) < len(pattern.patterns):
        raise Unsupported(f"`{cls.__name__}` takes fewer positional patterns")
    parts = (*pattern.patterns, *pattern.kwd_patterns)
    for name, part in zip((*positional, *pattern.kwd_attrs), parts, strict=True):
        value = attributes.get_attribute(subject, name, missing=lambda: require(False))
        _match(part, value, require, bindings)
