"""Rewrites a function so that it offers each run of its statements to compiled code.

The driver is the function itself, in one frame, with an entry before each statement:

    if position <= 2:
        if region.is_open and (result := region(a, b)) is not None:
            position, b = ...result...
    if position <= 2:
        <statement 2, with its own blocks rewritten in the same way>

A region runs as many of the statements that follow as it can and says where it stopped, or else
declines without having done anything. So the driver need not change as refusals are found.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import copy
import types
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from refluent._native import MISSING
from refluent.capture.fragments import BREAK, CONTINUE, RETURN, Interface
from refluent.capture.objects import UNBOUND
from refluent.capture.scopes import Definition
from refluent.fallback import syntax
from refluent.fallback.variables import Variables, no_parameters

# The driver's own names start with this in templates, and with a dot in its code.
_OWN = "__own_"

type NewRegion = Callable[[Sequence[ast.stmt], int, int, Interface], object]


class _Context(NamedTuple):
    bound: frozenset[str]
    depth: int = 0
    is_in_loop: bool = False
    # Whether this frame goes on after an exception from here.
    is_protected: bool = False
    allows_regions: bool = True


class Driver:
    """The rewritten code of a function. `code` is None if it cannot stand in for the original."""

    def __init__(
        self,
        definition: Definition,
        original: types.CodeType,
        variables: Variables,
        new_region: NewRegion,
        enter: Callable[[Any], Any],
    ) -> None:
        self._definition, self._variables, self._new_region = definition, variables, new_region
        self._own = {"missing": MISSING, "unbound": UNBOUND, "NameError": NameError, "enter": enter}
        self._declarations: list[ast.stmt] = []
        body = self._block(definition.body, _Context(frozenset(variables.parameters)))
        self.code = self._compile([*self._declarations, *body], original)
        self._cells = {f".{name}": types.CellType(value) for name, value in self._own.items()}

    def standing_in_for(self, function: types.FunctionType) -> types.FunctionType:
        """The driver with the function's own globals, cells and defaults."""
        assert self.code
        cells = self._cells
        if function.__closure__:
            names = function.__code__.co_freevars
            cells = cells | dict(zip(names, function.__closure__, strict=True))
        closure = tuple([cells[name] for name in self.code.co_freevars])
        driver = types.FunctionType(
            self.code, function.__globals__, None, function.__defaults__, closure
        )
        driver.__kwdefaults__ = function.__kwdefaults__
        return driver

    def _block(self, block: Sequence[ast.stmt], context: _Context) -> list[ast.stmt]:
        position, rewritten = f"{_OWN}position{context.depth}", []
        has_entry = False
        for index, statement in enumerate(block):
            stop = next((i for i in range(index, len(block)) if syntax.needs_frame(block[i])), None)
            stop = len(block) if stop is None else stop
            parts = [[self._statement(statement, context)]]
            if context.allows_regions and syntax.may_have_work(block[index:stop]):
                if not has_entry:
                    rewritten += _template(f"{position} = 0", statement)
                has_entry = True
                parts.insert(0, self._entry(block, index, stop, context))
            for part in parts:
                if has_entry:
                    (guard,) = _template(f"if {position} <= {index}: pass", statement)
                    assert isinstance(guard, ast.If)
                    guard.body = part
                    rewritten.append(guard)
                else:
                    rewritten += part
            if isinstance(statement, ast.Assign):
                bound = context.bound.union(*map(syntax.bound_by, statement.targets))
                context = context._replace(bound=bound)
        return rewritten

    def _entry(
        self, block: Sequence[ast.stmt], start: int, stop: int, context: _Context
    ) -> list[ast.stmt]:
        interface = self._variables.interface(block[start:stop], is_protected=context.is_protected)
        name = f"region{len(self._own)}"
        self._own[name] = self._new_region(block, start, stop, interface)
        region, result = f"{_OWN}{name}", f"{_OWN}result"
        position = f"{_OWN}position{context.depth}"
        lines, arguments = [], []
        held: list[str] = []
        for variable in interface.inputs:
            if variable in context.bound and not self._variables.may_be_deleted(variable):
                arguments.append(variable)
                continue
            held.append(f"{_OWN}input{len(held)}")
            arguments.append(held[-1])
            lines += [f"try: {held[-1]} = {variable}"]
            lines += [f"except {_OWN}NameError: {held[-1]} = {_OWN}missing"]
        if interface.cells:
            # A closure lists its cells in the order of their names, as the interface does.
            arguments.append(f"(lambda {_OWN}cells: ({', '.join(interface.cells)},)).__closure__")
        lines += [f"{result} = {region}({', '.join(arguments)})"]
        # Nothing is held for longer than the function would hold it.
        lines += [f"del {temporary}" for temporary in held]
        lines += [f"if {result} is not None:", f" {position} = {result}[0]"]
        for index, variable in enumerate(interface.outputs, start=2):
            item = f"{result}[{index}]"
            lines += [f" if {item} is not {_OWN}unbound: {variable} = {item}"]
        lines += [f" if {position} == {RETURN}: return {result}[1]", f" {result} = None"]
        if context.is_in_loop:
            lines += [f" if {position} == {BREAK}: break"]
            lines += [f" if {position} == {CONTINUE}: continue"]
        return _template("\n ".join([f"if {region}.is_open:", *lines]), block[start])

    def _statement(self, statement: ast.stmt, context: _Context) -> ast.stmt:
        if isinstance(statement, ast.Global | ast.Nonlocal):
            # An entry may name the variable before this.
            self._declarations.append(statement)
            return ast.copy_location(ast.Pass(), statement)
        blocks = {
            id(block): self._block(block, _inside(statement, block, context))
            for block in syntax.blocks_of(statement)
        }
        rewritten: ast.stmt = self._copy(statement, blocks)
        return rewritten

    def _copy(self, node: Any, blocks: dict[int, list[ast.stmt]]) -> Any:
        """A copy with these blocks replaced, in which calls go through `enter`."""
        if isinstance(node, list):
            return blocks.get(id(node)) or [self._copy(item, blocks) for item in node]
        if not isinstance(node, ast.AST) or isinstance(node, syntax.LAZY_SCOPES):
            return node
        twin = copy.copy(node)
        for field, value in ast.iter_fields(node):
            setattr(twin, field, self._copy(value, blocks))
        if isinstance(twin, ast.Call) and not self._is_builtin(twin.func):
            enter = ast.copy_location(ast.Name(".enter", ast.Load()), twin.func)
            twin.func = ast.copy_location(ast.Call(enter, [twin.func], []), twin.func)
        return twin

    def _is_builtin(self, callee: ast.expr) -> bool:
        name = callee.id if isinstance(callee, ast.Name) else ""
        return name in vars(builtins) and name not in self._definition.local_names

    def _compile(self, body: list[ast.stmt], original: types.CodeType) -> types.CodeType | None:
        node = self._definition.node
        assert isinstance(node, ast.FunctionDef | ast.Lambda)
        parameters = copy.deepcopy(node.args)
        parameters.defaults, parameters.kw_defaults = [], [None] * len(parameters.kwonlyargs)
        for parameter in ast.walk(parameters):
            if isinstance(parameter, ast.arg):
                parameter.annotation = None
        free = no_parameters()
        free.args = [ast.arg(n) for n in (*original.co_freevars, *(f".{n}" for n in self._own))]
        inner = ast.copy_location(
            ast.FunctionDef(".driver", parameters, body, [], None, None, []), node
        )
        outer = ast.copy_location(
            ast.FunctionDef(".outer", free, [inner], [], None, None, []), node
        )
        for parameter in free.args:
            ast.copy_location(parameter, node)
        flags = original.co_flags & __future__.annotations.compiler_flag
        try:
            with warnings.catch_warnings(action="ignore"):
                code = compile(
                    ast.Module([outer], []), original.co_filename, "exec", flags, dont_inherit=True
                )
        except SyntaxError:
            # As when the entries take it past Python's limit on nested blocks.
            return None
        (code,) = _inner_code(*_inner_code(code))
        constants = _with_original_inner_code(code, original)
        # These differ if a private name of a class is bound where the tree does not mangle it.
        if constants is None or _variable_names(code) != _variable_names(original):
            return None
        return code.replace(
            co_name=original.co_name, co_qualname=original.co_qualname, co_consts=constants
        )


def _inside(statement: ast.stmt, block: list[ast.stmt], context: _Context) -> _Context:
    context = context._replace(depth=context.depth + 1)
    if isinstance(statement, syntax.LOOPS) and block is statement.body:
        targets = syntax.bound_by(statement.target) if isinstance(statement, ast.For) else set()
        return context._replace(is_in_loop=True, bound=context.bound | targets)
    if isinstance(statement, ast.Try | ast.TryStar):
        # Compiled code knows of no exception that is being handled, and it does not hand its
        # variables back when it is interrupted.
        is_ordinary = block is statement.body or block is statement.orelse
        allows = is_ordinary and not syntax.catches_interrupts(statement)
        return context._replace(is_protected=True, allows_regions=context.allows_regions and allows)
    return context._replace(is_protected=True) if isinstance(statement, ast.With) else context


def _template(text: str, place: ast.stmt) -> list[ast.stmt]:
    """Statements that tracebacks show at the first line of `place`."""
    statements = ast.parse(text).body
    for node in syntax.walk(statements):
        if "lineno" in node._attributes:
            for attribute in ("lineno", "end_lineno"):
                setattr(node, attribute, place.lineno)
            for attribute in ("col_offset", "end_col_offset"):
                setattr(node, attribute, -1)
        field = "arg" if isinstance(node, ast.arg) else "id"
        if getattr(node, field, "").startswith(_OWN):
            setattr(node, field, "." + getattr(node, field).removeprefix(_OWN))
    return statements


def _inner_code(code: types.CodeType) -> list[types.CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]


def _variable_names(code: types.CodeType) -> set[str]:
    names = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
    return {name for name in names if name.isidentifier()}


def _with_original_inner_code(
    code: types.CodeType, original: types.CodeType
) -> tuple[Any, ...] | None:
    """The driver's constants, such that the functions and classes it defines are the very same."""

    def key(inner: types.CodeType) -> tuple[Any, ...]:
        return inner.co_name, inner.co_firstlineno, inner.co_freevars

    originals = defaultdict(list)
    for inner in _inner_code(original):
        originals[key(inner)].append(inner)
    constants = list(code.co_consts)
    for index, inner in enumerate(constants):
        if isinstance(inner, types.CodeType) and inner.co_varnames != (".cells",):
            if not originals[key(inner)]:
                return None
            constants[index] = originals[key(inner)].pop(0)
    return None if any(originals.values()) else tuple(constants)
