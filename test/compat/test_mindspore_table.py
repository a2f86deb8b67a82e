"""Each supported MindSpore name gives MindSpore's values, dtypes and nesting, in both modes."""

import json

import mindspore as ms
import numpy as np
import pytest

from compat import mindspore_table as table

RECORDED = json.loads(table.RECORD.read_text())


def agrees(got, want):
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(agrees, got, want))
    if not isinstance(want, dict) or not isinstance(got, dict):
        return type(got) is type(want) and got == want
    if (got["dtype"], got["shape"]) != (want["dtype"], want["shape"]):
        return False
    tolerance = {"float16": 2e-3, "float32": 2e-5, "float64": 1e-6}.get(want["dtype"], 0)
    return np.allclose(got["values"], want["values"], tolerance, tolerance, equal_nan=True)


@pytest.mark.parametrize("mode", ["eager", "compiled"])
@pytest.mark.parametrize("name", table.TABLES)
def test_values(name, mode):
    function = table.TABLES[name]()
    if mode == "compiled":
        function = ms.jit(function, fullgraph=True)
    got, want = table.evaluated(function), RECORDED[name]
    assert list(got) == list(want)
    wrong = [f"{key}:\n{got[key]}\n{want[key]}" for key in want if not agrees(got[key], want[key])]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("cell", table.LAYERS)
def test_parameters_have_mindspores_names_shapes_and_order(cell):
    assert table.described(cell()) == RECORDED["parameters"][cell.__name__]
