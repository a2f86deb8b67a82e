"""Every case, compiled, does what it does under CPython and NumPy."""

import contextlib
import functools
import sys

import pytest

import refluent as rf
from conformance.collection import arguments, collect_cases
from conformance.compare import assert_same, sharing

# Cases overflow and divide by zero on purpose, and some are allowed to fall back.
pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::refluent.FallbackWarning"
)


def check_call(compiled, case, index):
    """The same result or exception, the same aliasing, and the same writes to the arguments."""
    ours, theirs = arguments(case, index), arguments(case, index)
    try:
        want = case(*theirs)
    except Exception as expected:
        with pytest.raises(type(expected)) as raised:
            compiled(*ours)
        # A refusal must not pass for the expected error through a base class that they share.
        if isinstance(raised.value, rf.CaptureError):
            raise raised.value from None
    else:
        got = compiled(*ours)
        assert_same(got, want, f"call {index} result")
        assert sharing(got, ours) == sharing(want, theirs), f"call {index}: aliasing differs"
    assert_same(ours, theirs, f"call {index} arguments afterwards")


def check_stays_compiled(compiled, case):
    """A repeated call compiles nothing and does not enter the Python function."""
    args, entered = arguments(case, 0), set()
    compilations = compiled.cache_info().compilations
    profiler = sys.getprofile()
    sys.setprofile(lambda frame, *_: entered.add(frame.f_code))
    try:
        with contextlib.suppress(Exception):
            compiled(*args)
    finally:
        sys.setprofile(profiler)
    assert case.__code__ not in entered, "ran as Python"
    assert compiled.cache_info().compilations == compilations, "compiled again for the same call"


@pytest.mark.parametrize("case", collect_cases())
def test_matches_numpy(case):
    jit = functools.partial(rf.jit, strict=not case.spec.fallback)
    if case.spec.is_scenario:
        assert_same(case(jit), case(lambda function: function), "observed")
        return
    compiled = jit(case)
    for index in range(len(case.spec.calls)):
        check_call(compiled, case, index)
    if not case.spec.fallback:
        check_stays_compiled(compiled, case)
