"""The README's example runs, and prints what the README says."""

import re
import runpy
from pathlib import Path

import pytest

README = Path(__file__).parents[1] / "README.md"


@pytest.mark.filterwarnings("error::refluent.FallbackWarning")
def test_the_example(tmp_path, capsys):
    script = tmp_path / "rod.py"
    script.write_text(re.search(r"```python\n(.*?)```", README.read_text(), re.DOTALL).group(1))
    names = runpy.run_path(script)
    printed = capsys.readouterr().out
    assert float(printed.splitlines()[0]) == names["rod"].max() == pytest.approx(1.25, abs=1e-4)
    assert "`u` is float64[101]" in printed
    assert "linalg.generic" in printed
    assert names["slopes"] == pytest.approx([1250] * 8, rel=1e-2)
