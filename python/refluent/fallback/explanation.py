"""Says in words which statements of a refused function are compiled."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from refluent.fallback import syntax
from refluent.runtime import reports

if TYPE_CHECKING:
    from refluent.fallback.splitting import Fallback, Split

_UNTRIED = "compiled when first reached, if that is possible and worthwhile"
_TRIVIAL = "Python, with no loop or array work worth compiling"
_NEEDS_FRAME = "Python, since it needs the function's own frame"
_NEAR_EXCEPTION = "Python, since it handles an exception or expects an interrupt"


def explain(fallback: Fallback, guards: Sequence[str]) -> str:
    """The types after a refused statement are known only from calls that have been made."""
    reason = reports.describe_refusal(fallback.refusal)
    if fallback.root:
        lines = [f"`{fallback.name}` runs partly as Python: {reason}"]
    else:
        because = f", all of it since {fallback.obstacle}" if fallback.obstacle else ""
        lines = [f"Runs as Python{because}: {reason}"]
    for split in fallback:
        lines.append(f"In `{split.definition.name}`:")
        lines.extend(_block(split, split.definition.body, "  "))
    lines.append("Guards under which it is refused:")
    return "\n".join([*lines, *(f"  {guard}" for guard in guards if guard)])


def _block(split: Split, block: Sequence[ast.stmt], indent: str) -> Iterator[str]:
    index = 0
    while index < len(block):
        statement, region = block[index], split.regions.get(block[index])
        run: Sequence[ast.stmt] = [statement]
        if region and region.compiled:
            run = region.compiled
            yield f"{indent}{_lines(run)}: compiled, with these guards:"
            yield from (f"{indent}    {guard}" for guard in region.guards)
        elif statement in split.refusals or syntax.needs_frame(statement):
            yield from _python(split, statement, indent)
        else:
            rest = block[index:]
            run = list(
                itertools.takewhile(
                    lambda s: s not in split.refusals and not syntax.needs_frame(s), rest
                )
            )
            if not syntax.may_have_work(run) or (region and not region.is_open):
                verdict = _TRIVIAL
            else:
                verdict = _UNTRIED if region else _NEAR_EXCEPTION
            yield f"{indent}{_lines(run)}: {verdict}"
        index += len(run)


def _python(split: Split, statement: ast.stmt, indent: str) -> Iterator[str]:
    blocks, refusal = syntax.blocks_of(statement), split.refusals.get(statement)
    if refusal and split.statements_behind(refusal)[-1] is statement:
        verdict = f"Python, since {refusal.reason}"
    else:
        verdict = "Python, around what follows" if blocks else _NEEDS_FRAME
    yield f"{indent}{f'line {statement.lineno}' if blocks else _lines([statement])}: {verdict}"
    for block in blocks:
        yield from _block(split, block, indent + "  ")


def _lines(run: Sequence[ast.stmt]) -> str:
    first, last = run[0].lineno, run[-1].end_lineno
    return f"line {first}" if first == last else f"lines {first}-{last}"
