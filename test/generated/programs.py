"""Random statements, and the programs that are made of them."""

import copy
from collections.abc import Callable
from random import Random
from textwrap import indent
from typing import NamedTuple

from generated import reference
from generated.arguments import PARAMETERS, random_calls, random_signature
from generated.expressions import Choices, Expressions, Names

_HEADER = "import numpy as np\n\nfrom generated.arguments import positions, values\n"
_ATTEMPTS = 16

_WRITES = {
    "«view»[«index»] = «number»": 5,
    "«view»[«index»] «arithmetic»= «number»": 3,
    "«matrix_view»[«row», «index»] «update» «number»": 2,
    "«view»[«index»], «view»[«index»] = «view»[«index»], «view»[«index»]": 1,
    "«view»[:] «update» «vector»": 4,
    "«vector_name» «arithmetic»= «vector»": 3,
    "«vector_name» «arithmetic»= «number»": 1,
    "«vector_name» %= 5": 1,
    "«new_cut»«view»«cut» «update» «part»": 7,
    "«new_cut»«view»«cut» «update» «number»": 1.5,
    "«view»[«mask»] «update» «number»": 2,
    "chosen = «mask»\n«view»[chosen] «update» «vector»[chosen]": 1,
    "«view»[order] «update» «vector»": 1.5,
    "np.add.at(«view», order, «vector»)": 0.5,
    "np.add(«vector», «vector», out=«view»)": 0.7,
    "«view».fill(«number»)": 0.3,
    "«view».sort()": 0.3,
    "«matrix_view»[...] «update» «matrix»": 1.5,
    "«matrix_name» «arithmetic»= «vector»": 1,
    "«matrix_view»[:, «index»] «update» «matrix»[:, «index»]": 1,
    "«matrix_view»[1:, :-1] «update» «matrix»[:-1, 1:]": 1,
    "«matrix_view»[:2, :2] «update» «matrix_view»[:2, :2].T": 0.5,
    "«matrix_view»[:n, n:] «update» «matrix»[:n, n:]": 0.5,
    "«matrix_view»[[0, -1]] = «matrix_view»[[-1, 0]]": 0.4,
    "«matrix_view»[«matrix» > «constant»] = «number»": 0.5,
    "«piece»[:] «update» «number»": 1,
    "«piece»[1:] «update» «piece»[:-1]": 0.5,
    "«matrix_view»[«row», order] «update» «vector»": 0.4,
    "«matrix_view»[:, «mask»] = «number»": 0.3,
    "np.copyto(«view», «view», where=«mask»)": 0.3,
}
_BINDINGS = {
    "«set_number» = «number»": 6,
    "«number_name» «arithmetic»= «number»": 5,
    "«set_integer» = «integer»": 2,
    "«set_flag» = «condition»": 1,
    "«set_vector» = «vector»": 6,
    "«set_vector» = «view»": 2,
    "«set_matrix» = «matrix»": 2,
    "«new_cut»«set_piece» = «part»": 1.5,
    "«set_piece» = «view»[«mask»]": 0.5,
    "«set_piece» = «piece»[1:]": 0.5,
    "«set_piece» = np.append(«piece», «number»)": 0.5,
    "«set_optional» = «number»": 1.5,
    "«set_optional» = None": 0.5,
    "«number_name» += «optional»": 0.7,
    "«swap»": 3,
    "«set_vector», «set_vector» = «vector», «vector_name»": 2,
    "«set_number», «set_number» = «number», «number_name»": 1,
    "«set_matrix» = «matrix_view»": 0.5,
    "«set_piece» = «matrix»[:n].«reduction»(axis=1)": 0.3,
    "«set_piece» = np.zeros(n + 1)": 0.3,
    "«call»": 1,
}


class Container(NamedTuple):
    """What a program needs at its start to use a group of statements, and to show their effect."""

    start: str
    result: str
    score: str
    statements: Choices


_CONTAINERS = [
    Container(
        "pair = [a, b]",
        "pair",
        "weigh(pair[0])",
        {"pair[«integer_name» % 2][«index»] = «number»": 3, "pair.reverse()": 1},
    ),
    Container(
        "box = {'p': b, 'q': 0}",
        "box",
        "weigh(box['p']) + box['q']",
        {"box['q'] += «number»": 2, "box['p'] = «vector»": 2},
    ),
    Container(
        "log = []",
        "log",
        "sum(log)",
        {"log.append(«number»)": 6, "«set_number» = sum(log) + len(log)": 1},
    ),
    Container(
        "kept = [a]",
        "kept",
        "weigh(kept[len(kept) // 2])",
        {"kept.append(«vector»)": 4, "«set_vector» = kept[-1]": 1},
    ),
    Container(
        "rows = [b * 1]",
        "np.stack(rows)",
        "weigh(np.stack(rows))",
        {"rows.append(«vector»)": 4, "rows[-1][0] = «number»": 1},
    ),
    Container(
        "stack = [1.0]",
        "stack",
        "sum(stack)",
        {"stack.append(«number»)": 3, "if stack:\n    y = stack.pop()": 2},
    ),
    Container(
        "held = None",
        "held",
        "(0 if held is None else weigh(held))",
        {"held = «vector»": 2, "if held is not None:\n    held += «view»": 2},
    ),
    Container(
        "def bump(v):\n    nonlocal y\n    y = y + v[0]\n    v[-1] += 1\n    return v[::-1]",
        "y",
        "y",
        {"«set_vector» = bump(«vector»)": 4},
    ),
]
_BEST = Container("best = None", "best", "(best or 0)", {})
_ALIASES = {"pair": ["pair[0]", "pair[1]"], "box": ["box['p']"]}
_LOOPS = {
    "for {i} in range(n):": 5,
    "for {i} in range(3):": 2,
    "for {i} in range(«integer_name» % 3, 4):": 2,
    "for {i} in range(n, -1, -2):": 1,
    "for {i} in range(min(len(a), 20)):": 1,
    "for {i} in (2, 0):": 0.5,
    "for {i}, y in enumerate(«vector»[:4]):": 1.5,
    "for {i}, (y, x) in enumerate(zip(«view»[:n], «view»)):": 0.5,
    "for {i}, b in enumerate(«matrix_view»[:3]):": 1,
    "{i} = 0\nwhile {i} < 4 and «condition»:\n    {i} += 1": 3,
    "{i} = n\nwhile {i} > 0:\n    {i} -= 1": 2,
    "{i} = 0\nwhile True:\n    {i} += 1\n    if {i} > n:\n        break": 1,
}
_RISKS = [
    "«view»[«integer_name» * 3] = «number»",
    "y = «view»[«integer_name» * 3]",
    "y = 6 // («integer_name» % 2)",
    "y = «view»[n:3].max()",
    "«view»[:n] = «view»[:2]",
    "if «condition»:\n    raise ValueError('stop')",
    "assert «condition»",
]
_CAUGHT = ["IndexError", "ValueError", "(IndexError, ZeroDivisionError)", "Exception", "Exception"]


class Statements(Expressions):
    def __init__(self, rng: Random, helpers: list[str], *, deepest: int) -> None:
        names = Names(["a", "b", "a", "b", "c"], ["m"], ["n"], ["x", "y"], ["flag"])
        names.helpers = helpers
        super().__init__(rng, names)
        self.deepest = deepest
        self.simple: Choices = {**_WRITES, **_BINDINGS}
        self.loops = _LOOPS
        self.early_results = ["«number»"]
        self._bound: list[tuple[list[str], str]] = []

    def _set(self, group: list[str], *candidates: str) -> str:
        self._bound.append((group, name := self.rng.choice(candidates)))
        return name

    def set_number(self) -> str:
        return self._set(self.names.numbers, "x", "y", "z")

    def set_integer(self) -> str:
        return self._set(self.names.integers, "k", "k", "j")

    def set_flag(self) -> str:
        return self._set(self.names.flags, "flag", "done")

    def set_vector(self) -> str:
        return self._set(self.names.vectors, "a", "b", "u", "u", "v")

    def set_matrix(self) -> str:
        return self._set(self.names.matrices, "m", "g")

    def set_piece(self) -> str:
        return self._set(self.names.pieces, "piece")

    def set_optional(self) -> str:
        return self._set(self.names.optionals, "best", "last")

    def update(self) -> str:
        return self.rng.choice(["=", "=", "=", "+=", "-="])

    def swap(self) -> str:
        first, second = self.vector_name(), self.vector_name()
        return f"{first}, {second} = {second}, {first}"

    def _simple(self) -> str:
        text = self.expand(self.choose(self.simple))
        for group, name in self._bound:
            group += [name] * (name not in group)
        self._bound.clear()
        return text

    def _block(self, depth: int, *, in_loop: bool, first: str = "", counter: str = "") -> str:
        outer = self.names
        self.names = copy.deepcopy(outer)
        self.names.integers += [counter] * (3 if counter else 0)
        lines = [self.expand(first)] if first else []
        count = self.rng.choice([1, 1, 2, 2, 3])
        lines += [self.statement(depth + 1, in_loop=in_loop) for _ in range(count)]
        self.rng.shuffle(lines)
        # Optionals outlive the block that binds them, and so may be unbound where they are read.
        outer.optionals, self.names = self.names.optionals, outer
        return indent("\n".join(lines), "    ")

    def _exit(self, *, in_loop: bool) -> str:
        exits = {f"return {self.rng.choice(self.early_results)}": 1.0, "raise KeyError(n)": 0.1}
        if in_loop:
            exits |= {"break": 3, "continue": 2}
        action = indent(self._simple(), "    ") + "\n" if self.rng.random() < 0.3 else ""
        return f"if {self.condition()}:\n{action}    {self.expand(self.choose(exits))}"

    def statement(self, depth: int = 0, *, in_loop: bool = False) -> str:
        def clause(header: str, chance: float = 1, first: str = "") -> str:
            if self.rng.random() >= chance:
                return ""
            return f"\n{self.expand(header)}\n{self._block(depth, in_loop=in_loop, first=first)}"

        kinds = {"simple": 6.0 + 4 * depth, "exit": 3 if in_loop else 0.4}
        if depth < self.deepest:
            kinds |= {"if": 2, "loop": 3, "try": 0.6}
        match self.rng.choices(list(kinds), list(kinds.values()))[0]:
            case "simple":
                return self._simple()
            case "exit":
                return self._exit(in_loop=in_loop)
            case "if":
                text = clause("if «condition»:") + clause("elif «condition»:", 0.15)
                return (text + clause("else:", 0.4)).lstrip()
            case "loop":
                counter = f"i{depth}"
                header = self.expand(self.choose(self.loops).format(i=counter))
                body = self._block(depth, in_loop=True, counter=counter)
                return f"{header}\n{body}{clause('else:', 0.15)}"
            case _:
                text = clause("try:", first=self.rng.choice(_RISKS))
                text += clause(f"except {self.rng.choice(_CAUGHT)}:")
                return (text + clause("else:", 0.15) + clause("finally:", 0.15)).lstrip()

    def variables(self) -> list[str]:
        names = self.names
        groups = names.vectors, names.matrices, names.integers, names.numbers, names.flags
        return list(dict.fromkeys(name for group in (*groups, names.pieces) for name in group))


def function_source(name: str, lines: list[str]) -> str:
    return f"\n\ndef {name}({PARAMETERS}):\n" + indent("\n".join(lines), "    ") + "\n"


def _helper(rng: Random) -> str:
    writer = Statements(rng, [], deepest=1)
    lines = ["y = 0", *(writer.statement() for _ in range(rng.randint(1, 2)))]
    return function_source("helper", [*lines, f"return {writer.number()}"])


def start_containers(writer: Statements, lines: list[str]) -> list[Container]:
    """Adds a few to the lines, and lets the writer use them."""
    started = []
    if writer.rng.random() < 0.4:
        started.append(_BEST)
        writer.names.optionals.append("best")
    started += [container for container in _CONTAINERS if writer.rng.random() < 0.1]
    for container in started:
        lines.append(container.start)
        writer.simple |= {text: 2 * weight for text, weight in container.statements.items()}
        writer.names.vectors += _ALIASES.get(container.result, [])
    return started


def grow(
    writer: Statements, lines: list[str], count: int, module: Callable[[list[str]], str]
) -> None:
    """Adds a statement at a time, keeping those that have one right answer and seldom raise."""
    wanted = len(lines) + count
    for _ in range(_ATTEMPTS):
        before = copy.deepcopy(writer.names)
        statement = writer.statement()
        raised = reference.count_raising_calls(module([*lines, statement]))
        if raised is None or writer.rng.random() > (1, 0.3, 0.05, 0.02)[raised]:
            writer.names = before
            continue
        lines.append(statement)
        if len(lines) == wanted:
            break


def generate(seed: int) -> str:
    """The source of a module with a function, `program`, and makers of its arguments, `CALLS`."""
    rng = Random(seed)
    signature = random_signature(rng)
    calls = "".join(f"    {call},\n" for call in random_calls(rng, signature))
    helper = _helper(rng) if rng.random() < 0.3 else ""
    deepest = 1 if signature.is_large else rng.choice([1, 2, 2, 3])
    writer = Statements(rng, ["helper"] if helper else [], deepest=deepest)
    writer.early_results += ["«vector»", "None", "«view», «number»"]
    lines = [f"y = {rng.choice(['0', '0.0', 'a[0]'])}"]
    shown = [container.result for container in start_containers(writer, lines)]
    # A variable that is not returned dies early, which changes what can be fused and reused.
    hidden = {name for name in "abcmnxyzuvg" if rng.random() < 0.4}

    def module(body: list[str]) -> str:
        results = [name for name in writer.variables() if name not in hidden] + shown
        program = function_source("program", [*body, f"return {', '.join(results)},"])
        return f"{_HEADER}{helper}{program}\n\nCALLS = [\n{calls}]\n"

    grow(writer, lines, rng.choice([2, 3, 3, 4, 5, 8]), module)
    return module(lines)
