"""The page of supported functions follows the compiler's tables."""

import subprocess
import sys

import list_functions


def test_the_page_is_current():
    # In a new process, since classes that other tests define can add to the tables.
    script = "import list_functions; print(list_functions.page(), end='')"
    folder = list_functions.PAGE.parents[1] / "tools"
    page = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True)
    advice = "run `./dev exec python tools/list_functions.py`"
    assert list_functions.PAGE.read_text() == page, advice
