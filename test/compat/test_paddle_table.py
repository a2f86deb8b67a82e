"""Each supported Paddle name gives Paddle's values, dtypes and nesting, eager and compiled."""

import json

import paddle
import pytest

from compat import paddle_table as table
from compat.test_mindspore_table import agrees
from refluent.runtime import tally

RECORDED = json.loads(table.RECORD.read_text())


@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("name", table.TABLES)
def test_values(name, mode):
    function = table.TABLES[name]()
    with tally.counting() as seen:
        got = table.evaluated(paddle.jit.to_static(function) if mode == "compiled" else function)
    assert not seen.fallbacks
    assert seen.compiled or mode == "eager"
    want = RECORDED[name]
    assert list(got) == list(want)
    wrong = [f"{key}:\n{got[key]}\n{want[key]}" for key in want if not agrees(got[key], want[key])]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("layer", table.LAYERS)
def test_parameters_have_paddles_names_shapes_and_order(layer):
    assert table.described(layer()) == RECORDED["parameters"][layer.__name__]
