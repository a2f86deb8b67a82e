"""The page of supported functions follows the compiler's tables."""

import list_functions


def test_the_page_is_current():
    advice = "run `./dev exec python tools/list_functions.py`"
    assert list_functions.PAGE.read_text() == list_functions.page(), advice
