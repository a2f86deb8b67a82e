"""Tells which lines of a function Python itself ran."""

import contextlib
import inspect
import linecache
import re
import sys
import warnings

import refluent as rf
from conformance.compare import assert_same
from support import duplicate


@contextlib.contextmanager
def python_lines(file):
    """Collects the text of each line of the file at which Python runs an instruction.

    The driver's own instructions have no columns, and are left out.
    """
    lines = set()

    def trace(frame, event, _):
        code = frame.f_code
        # The frames that stand for compiled code in a traceback are not those of functions.
        if code.co_filename != file or not code.co_flags & inspect.CO_NEWLOCALS:
            return None
        frame.f_trace_opcodes = True
        if event == "opcode":
            line, _, column, _ = positions.setdefault(code, list(code.co_positions()))[
                frame.f_lasti // 2
            ]
            if column is not None:
                lines.add(linecache.getline(file, line).strip())
        return trace

    positions, previous = {}, sys.gettrace()
    # Python 3.12 sends opcode events only if some frame asked for them before `settrace`.
    sys._getframe().f_trace_opcodes = True
    sys.settrace(trace)
    try:
        yield lines
    finally:
        sys.settrace(previous)


def outcome(function, args):
    try:
        return function(*args)
    except Exception as error:
        return type(error).__name__


def check_split(function, *args, compiles=True):
    """Asserts Python's outcome and writes, and that Python ran no line that ends `# compiled`.

    Returns the compiled function and the warnings' messages.
    """
    compiled, file = rf.jit(function), function.__code__.co_filename

    def compare(watch):
        ours, theirs = duplicate(args), duplicate(args)
        with watch as lines:
            got = outcome(compiled, ours)
        assert_same(got, outcome(function, theirs), "result")
        assert_same(ours, theirs, "arguments afterwards")
        return lines

    with warnings.catch_warnings(record=True, action="always") as caught:
        compare(contextlib.nullcontext())
        ran = compare(python_lines(file))
    with python_lines(file) as all_lines:
        outcome(function, duplicate(args))
    marked = {line for line in all_lines if line.endswith("# compiled")}
    assert bool(marked) == compiles
    assert not ran & marked, compiled.explain(*args)
    messages = [str(w.message) for w in caught if w.category is rf.FallbackWarning]
    places = [re.search(r"\.py:\d+", message)[0] for message in messages]
    assert messages and len(set(places)) == len(places), messages
    return compiled, messages
