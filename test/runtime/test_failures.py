"""Failures name the user's line, and nothing is lost or done twice."""

import traceback
import warnings
import zlib

import numpy as np
import pytest

import refluent as rf

X = np.arange(3.0)


def line_of(function, offset):
    return function.__code__.co_firstlineno + offset


def element(x, i):
    return x[i]


def doubled_element(x, i):
    y = x * 2
    return element(y, i)


def checksum(x):
    y = x + 1
    return zlib.crc32(y)


def factorial(n, out):
    product = 1
    for k in range(2, n + 1):
        if out is not None:
            out[0] += 1
        product *= k
    return product


def test_a_run_time_failure_has_numpys_message_and_the_users_traceback():
    with pytest.raises(IndexError) as raised:
        rf.jit(doubled_element, strict=True)(X, 7)
    assert str(raised.value) == "index 7 is out of bounds for axis 0 with size 3"
    frames = traceback.extract_tb(raised.tb)[-2:]
    assert [(frame.filename, frame.name, frame.lineno) for frame in frames] == [
        (__file__, "doubled_element", line_of(doubled_element, 2)),
        (__file__, "element", line_of(element, 1)),
    ]


def test_a_refusal_shows_the_line_the_reason_and_what_to_do():
    with pytest.raises(rf.CaptureError) as raised:
        rf.jit(checksum, strict=True)(X)
    assert str(raised.value).splitlines() == [
        "`zlib.crc32` is not among the functions that compile",
        f"  {__file__}:{line_of(checksum, 2)}, in checksum",
        "      return zlib.crc32(y)",
        "             ^^^^^^^^^^^^^",
        "  Call it outside the compiled function and pass its result in.",
    ]


def test_by_default_a_refusal_warns_once_at_the_callers_line():
    f = rf.jit(checksum)
    with warnings.catch_warnings(record=True, action="always") as seen:
        assert [f(X), f(X), f(X[:2])] == [checksum(X), checksum(X), checksum(X[:2])]
    assert [(w.category, w.filename) for w in seen] == [(rf.FallbackWarning, __file__)]


def test_an_integer_that_outgrows_64_bits_reruns_in_python():
    f = rf.jit(factorial)
    assert f(20, None) == factorial(20, None)
    with pytest.warns(rf.FallbackWarning, match="product \\*= k"):
        assert f(30, None) == factorial(30, None)


def test_it_raises_instead_once_the_call_has_had_an_effect():
    out = np.zeros(1)
    with pytest.raises(OverflowError):
        rf.jit(factorial)(30, out)
    assert out[0] == 20


def test_an_allocation_that_is_too_large_is_a_memory_error():
    with pytest.raises(MemoryError):
        rf.jit(lambda n: np.ones(n), strict=True)(2**50)


@pytest.mark.parametrize(
    "array",
    [X.astype(">f8"), X.astype(object), np.zeros(25, np.uint8)[1:].view(np.float64)],
    ids=["byte-swapped", "object", "misaligned"],
)
def test_an_unusual_array_runs_as_python_and_others_still_compile(array):
    f = rf.jit(lambda x: x * 2)
    with pytest.warns(rf.FallbackWarning):
        assert f(array).tolist() == (array * 2).tolist()
    assert f(X).tolist() == [0, 2, 4]
    assert f.cache_info().compilations == 1


def test_bad_options_are_named():
    with pytest.raises(TypeError, match="needs a function"):
        rf.jit(3)
    with pytest.raises(ValueError, match="REFLUENT_DEVICE"):
        rf.jit(checksum, device="abacus")


def test_a_fault_in_the_compiler_is_a_refusal_and_not_the_users_exception(monkeypatch):
    monkeypatch.setattr("refluent.compiler.stages.pipeline", lambda stage: "rf-verify-stage")
    with pytest.raises(rf.CaptureError, match="fault in Refluent"):
        rf.jit(element, strict=True)(X, 1)
    with pytest.warns(rf.FallbackWarning, match="fault in Refluent"):
        assert rf.jit(element)(X, 1) == 1

    monkeypatch.setattr("refluent.capture.containers.get_item", None)
    with pytest.raises(rf.CaptureError, match="fault in Refluent"):
        rf.jit(element, strict=True)(X, 1)
