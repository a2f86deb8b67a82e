"""Generated programs do what Python does, wherever an opaque call divides them."""

import ast
import random

import pytest

import refluent as rf
from generated import comparison
from generated.programs import generate
from refluent.fallback import syntax


def with_opaque_calls(source, seed):
    tree, chance = ast.parse(source), random.Random(seed)
    program = next(node for node in tree.body if getattr(node, "name", "") == "program")
    statements = [node for node in syntax.walk_frame(program.body) if isinstance(node, ast.stmt)]
    blocks = [block for statement in statements for block in syntax.blocks_of(statement)]
    for block in (program.body, *chance.sample(blocks, min(2, len(blocks)))):
        block.insert(chance.randrange(len(block)), ast.parse("zlib.crc32(b'')").body[0])
    return f"import zlib\n{ast.unparse(tree)}\n"


@pytest.mark.parametrize("seed", range(8))
def test_generated_program(seed, monkeypatch):
    jit = rf.jit
    monkeypatch.setattr(rf, "jit", lambda function, **_: jit(function))
    assert comparison.compare(with_opaque_calls(generate(seed), seed))[:2] == ("same", "")
