"""Which of a function's variables cross the boundary of a run of its statements, and how."""

from __future__ import annotations

import ast
import re
import types
from collections import Counter
from collections.abc import Sequence

from refluent.capture.fragments import Fragment, Interface
from refluent.capture.liveness import Liveness
from refluent.capture.scopes import Definition
from refluent.fallback import syntax


class Variables:
    def __init__(self, definition: Definition, function: types.FunctionType) -> None:
        self._definition, self._globals = definition, function.__globals__
        self._code = function.__code__
        nodes = list(syntax.walk(definition.body))
        self._locals, self._free = set(definition.local_names), set(self._code.co_freevars)
        self._mentions = _mentions(definition.body)
        scopes = [node for node in nodes if isinstance(node, syntax.LAZY_SCOPES)]
        self._seen_later = syntax.names_in(scopes) & set(self._code.co_cellvars)
        self._changed_elsewhere = self._free.union(
            *(node.names for node in nodes if isinstance(node, ast.Nonlocal))
        )
        self._deleted = {
            node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Del
        }
        self._deleted |= {n.name for n in nodes if isinstance(n, ast.ExceptHandler) and n.name}
        assert isinstance(definition.node, ast.FunctionDef | ast.Lambda)
        arguments = definition.node.args
        parameters = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        self.parameters = {p.arg for p in (*parameters, arguments.vararg, arguments.kwarg) if p}
        # Libraries such as numexpr look up the words of a string in their caller's frame.
        texts = (n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str)
        self._quoted = {word for text in texts for word in re.findall(r"\w+", str(text))}
        self._counters = (
            _counters(definition.body, self._mentions) - self._seen_later - self._quoted
        )

    def may_be_deleted(self, name: str) -> bool:
        return name in self._deleted or name in self._changed_elsewhere

    def interface(self, block: Sequence[ast.stmt], *, is_protected: bool) -> Interface:
        """One that serves every run of statements that starts where the block does.

        A variable is passed as its cell where others may see it before the run ends normally:
        inner functions, and if `is_protected`, the code that follows an exception.
        """
        assigned = self._assigned(block)
        cells = self._changed_elsewhere & (syntax.names_in(block) | assigned)
        cells |= assigned & (self._seen_later | self._deleted)
        if is_protected:
            cells |= assigned - self._counters
        cells &= self._locals | self._free
        inputs = (_exposed(block) & self._locals) - cells
        outputs = assigned - cells - self._counters
        return Interface(tuple(sorted(inputs)), tuple(sorted(cells)), tuple(sorted(outputs)))

    def fragment(self, block: Sequence[ast.stmt], interface: Interface, end: int) -> Fragment:
        whole = self._definition
        definition = self._outline(block)
        reads, writes = _exposed(block), self._results(block) & set(interface.outputs)
        definition.local_names, definition.global_names = whole.local_names, whole.global_names
        definition.shared_names |= writes | set(interface.cells)
        return Fragment(definition, self._code, self._globals, interface, reads, writes, end)

    def _outline(self, block: Sequence[ast.stmt]) -> Definition:
        node = ast.FunctionDef(
            self._definition.name, no_parameters(), list(block), [], None, None, []
        )
        return Definition(node, self._definition.file)

    def _assigned(self, block: Sequence[ast.stmt]) -> set[str]:
        return set(self._outline(block).local_names) & (self._locals | self._free)

    def _results(self, block: Sequence[ast.stmt]) -> set[str]:
        """What the frame must be given back: all but the temporaries of the block's own loops."""
        nodes = list(syntax.walk_frame(block))
        if isinstance(block[-1], ast.Return) and not any(map(_leaves_loop, block)):
            return set()
        loops = [node for node in block if isinstance(node, syntax.LOOPS)]
        inside = _mentions(loops)
        read = {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Load}
        temporaries = {name for name in read if inside[name] == self._mentions[name]}
        temporaries -= _exposed(block) | self.parameters | self._quoted
        return self._assigned(block) - temporaries


def no_parameters() -> ast.arguments:
    return ast.arguments([], [], None, [], [], None, [])


def _leaves_loop(statement: ast.stmt) -> bool:
    """Whether it may break or continue a loop around it."""
    blocks = (
        [statement.orelse] if isinstance(statement, syntax.LOOPS) else syntax.blocks_of(statement)
    )
    return isinstance(statement, ast.Break | ast.Continue) or any(
        _leaves_loop(inner) for block in blocks for inner in block
    )


def _exposed(block: Sequence[ast.stmt]) -> set[str]:
    """The names that the block may read before it assigns them."""
    start = ast.Pass()
    return set(Liveness([start, *block]).after[start])


def _mentions(roots: Sequence[ast.AST]) -> Counter[str]:
    return Counter(node.id for node in syntax.walk(roots) if isinstance(node, ast.Name))


def _counters(body: Sequence[ast.stmt], mentions: Counter[str]) -> set[str]:
    """Names that only count the trips of loops, and are never looked at outside those."""
    covered: Counter[str] = Counter()
    reassigned = set()
    for node in syntax.walk_frame(body):
        match node:
            case ast.For(target=ast.Name(id=name), iter=ast.Call(func=ast.Name(id="range"))):
                covered[name] += 1 + _mentions(node.body)[name]
                for inner in syntax.walk(node.body):
                    if isinstance(inner, ast.Name) and type(inner.ctx) is not ast.Load:
                        reassigned.add((name, inner.id))
    return {n for n in covered if covered[n] == mentions[n] and (n, n) not in reassigned}
