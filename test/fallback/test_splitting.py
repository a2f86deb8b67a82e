"""The code around what is refused stays compiled, and the whole does what Python does."""

import contextlib
import io
import struct
import sys
import threading
import traceback
import warnings
import zlib

import numpy as np
import pytest

import refluent as rf
from fallback.watching import check_split, python_lines

X = np.linspace(0.0, 1.0, 6)
calls = 0


def opaque(x):
    return zlib.crc32(np.round(x, 6).tobytes()) % 5


def test_loops_before_and_after_an_opaque_call():
    def f(x, n):
        for i in range(n):
            x[i % 6] += i  # compiled
        k = zlib.crc32(x.tobytes()) % 7
        total = 0.0
        for i in range(n):
            total += x[i % 6] * k  # compiled
        return total, x

    compiled, (message,) = check_split(f, X, 50)
    compiled(X.copy(), 70)
    assert compiled.cache_info().compilations == 2
    line = f.__code__.co_firstlineno + 3
    assert message.startswith(f"line {line} of `f` runs as Python; the rest of `f` is compiled")


def test_effects_keep_their_order_and_count(capsys):
    def f(x, log, n):
        for i in range(n):
            x[i] -= 1  # compiled
            log.append(i)  # compiled
            print("before", i)  # compiled
        sys.stdout.write("between\n")
        log.append(zlib.crc32(x.tobytes()))
        for i in range(2):
            x += 1  # compiled
            print("after", i)  # compiled
            log.append(-i)  # compiled

    check_split(f, X, [], 3)
    once = "before 0\nbefore 1\nbefore 2\nbetween\nafter 0\nafter 1\n"
    assert capsys.readouterr().out == once * 5


@pytest.mark.parametrize("text", ["1\n2\n3\n", "1\n-1\n2\n", "1\n9\n2\n", "1\n20\n2\n", ""])
def test_body_of_a_loop_over_a_python_iterator(text):
    def f(x, text):
        total = 0.0
        for _ in range(2):
            x[0] += 1  # compiled
        for line in io.StringIO(text):
            k = struct.unpack("i", struct.pack("i", int(line)))[0]
            for i in range(6):
                x[i] += k  # compiled
            if k < 0:
                continue
            if k == 9:
                break
            if k > 9:
                return "large", total
            total += x.sum()  # compiled
        else:
            total = -total
        return total

    _, messages = check_split(f, X, text)
    assert "drives the loop" in messages[0]


def test_opaque_call_inside_nested_loops():
    def f(x):
        seen = []
        for step in range(3):
            while x[0] < 3 * step:
                x = x * 1.5 + 1  # compiled
            if step != 1:
                seen.append(zlib.crc32(bytes(step)))
            for i in range(1, 6):
                x[i] -= x[i - 1] / 2  # compiled
        return x, seen, i

    check_split(f, X)


def test_callees_are_split_too():
    def inner(x, scale=2.0):
        for i in range(6):
            x[i] *= scale  # compiled
        return opaque(x)

    def argument(x):
        for i in range(6):
            x[i] += i  # compiled
        return x.round().astype(np.int64)

    def f(x):
        return inner(x) + zlib.crc32(argument(x))

    check_split(f, X)


class Base:
    def scale(self):
        return 2.0


class Model(Base):
    def __init__(self):
        self.__steps = 0

    def run(self, x, *, n=4):
        scale = super().scale() + zlib.crc32(b"a") % 2
        for _ in range(n):
            x = x * scale  # compiled
            self.__steps += 1  # compiled
        return x, self.__steps, Model.run.__qualname__


def test_methods_with_super_and_private_names():
    def f(x):
        zlib.crc32(b"")
        return Model().run(x)

    check_split(f, X)


@pytest.mark.parametrize("n", [0, 2])
def test_variables_that_may_be_unbound(n):
    def f(x, n):
        for i in range(n):
            last = x * i
        for i in range(6):
            x[i] += 1  # compiled
        zlib.crc32(b"")
        for i in range(6):
            x[i] += last[i]
        return x

    check_split(f, X, n)


def test_a_loop_that_does_not_run_keeps_the_old_value():
    def f(x, n):
        best = io.StringIO("none")
        for i in range(6):
            x[i] += 1  # compiled
        for i in range(n):
            best = x[i]
        return best.read() if isinstance(best, io.StringIO) else best

    check_split(f, X, 0)
    check_split(f, X, 3)


def test_deleted_variable():
    def f(x):
        y = zlib.crc32(b"a")
        for i in range(6):
            x[i] += y  # compiled
        del y
        zlib.crc32(b"")
        return y  # noqa: F821

    check_split(f, X)


def test_globals_and_cells_are_the_real_ones():
    count = 0

    def bump():
        nonlocal count
        count += 10

    def f(x):
        global calls
        nonlocal count
        count = calls = 0
        for i in range(3):
            count += i  # compiled
            calls += 1  # compiled
            bump()
        seen = struct.pack("ii", count, calls)
        for _ in range(2):
            count += 1  # compiled
        return seen, count, calls

    check_split(f, X)
    assert (count, calls) == (35, 3)


def test_variables_shared_with_inner_functions():
    def f(x):
        def current():
            return scale

        scale = zlib.crc32(b"a") % 3
        later = (scale * k for k in (1, 2))
        for i in range(6):
            scale += 1  # compiled
            x[i] += current()  # compiled
        zlib.crc32(b"")
        return x, current(), list(later), current.__qualname__

    check_split(f, X)


def test_exception_in_a_region_leaves_writes_and_variables():
    def f(x, n):
        total, events = 0.0, [zlib.crc32(b"a")]
        try:
            for i in range(n):
                total += 1  # compiled
                x[i] = total  # compiled
            events.append(zlib.crc32(b"b"))
        except IndexError:
            events.append(("caught", i, total))
        finally:
            events.append("finally")
        with contextlib.suppress(IndexError), io.StringIO():
            for j in range(n):
                total += x[j]  # compiled
        return events, total

    check_split(f, X, 4)
    check_split(f, X, 9)


def test_bare_raise_in_a_handler():
    def f(x):
        for i in range(6):
            x[i] += 1  # compiled
        try:
            struct.pack("b", 1000)
        except struct.error:
            x *= x + 2
            raise

    check_split(f, X)


@pytest.mark.parametrize(("n", "text"), [(3, "struct.pack"), (9, "x[i] += 1")])
def test_tracebacks_end_at_the_users_line(n, text):
    def failing(x, n):
        for i in range(n):
            x[i] += 1
        return struct.pack("b", 1000)

    with pytest.warns(rf.FallbackWarning), pytest.raises((struct.error, IndexError)) as raised:
        rf.jit(failing)(X.copy(), n)
    last = traceback.extract_tb(raised.tb)[-1]
    assert (last.filename, last.name) == (__file__, "failing")
    assert text in last.line


def test_generator_callee():
    def steps(x):
        for k in range(3):
            for i in range(6):
                x[i] += k  # compiled
            yield opaque(x)

    def f(x):
        return [(k, x.copy()) for k in steps(x)]

    check_split(f, X)


def test_recursion_and_threads_have_their_own_variables():
    def f(x, depth):
        for _ in range(3):
            x = x + depth  # compiled
        return opaque(x) + (f(x, depth - 1) if depth else 0) + x

    compiled, _ = check_split(f, X, 3)
    results = {}
    threads = [
        threading.Thread(target=lambda d=d: results.update({d: compiled(X, d)})) for d in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for depth in range(4):
        np.testing.assert_allclose(results[depth], f(X, depth))


def test_code_that_reads_the_frame_by_name_is_not_split():
    def f(x):
        for i in range(3):
            t = x * i
            x = x + t
        return eval("t + i")

    _, (message,) = check_split(f, X, compiles=False)
    assert "all of it since `eval` can read any of its variables" in message


def test_a_callee_sees_its_callers_variables():
    def lookup(name):
        return sys._getframe(1).f_locals[name]

    def f(x, name):
        doubled = x * 2 + 1  # noqa: F841
        for i in range(3):
            t = x * i  # compiled
            x = x + t  # compiled
        return lookup(name) + lookup("t")

    check_split(f, X, "doubled")


def test_objects_are_released_when_python_would():
    events = []

    class Resource(io.StringIO):
        def __del__(self):
            events.append("released")

    def f(x):
        events.clear()
        resource = Resource()
        for i in range(6):
            x[i] += 1  # compiled
        resource = None  # noqa: F841
        events.append(zlib.crc32(b""))
        return list(events)

    check_split(f, X)


def test_an_iterator_that_cannot_leave_compiled_code():
    def f(x):
        for i in range(6):
            x[i] += 1  # compiled
        pairs = zip(x, x, strict=True)
        zlib.crc32(b"")
        return list(pairs)

    check_split(f, X)


def test_overflow_in_a_region_is_run_again_by_python():
    def f(x, n):
        product = zlib.crc32(b"a")
        for k in range(2, n):
            product *= k
        zlib.crc32(b"")
        for i in range(6):
            x[i] += 1
            product += 1
        return str(product)

    check_split(f, X, 30, compiles=False)


def test_errstate_around_a_region():
    def f(x):
        zlib.crc32(b"")
        with np.errstate(divide="raise"):
            return 1 / (x * 2)

    check_split(f, X, compiles=False)


def test_trivial_code_is_not_compiled():
    def f(x, n):
        m = n * 2 + 1
        zlib.crc32(b"")
        return x[m]

    compiled, _ = check_split(f, X, 1, compiles=False)
    assert compiled.cache_info().compilations == 0


def test_a_guard_that_keeps_failing_leaves_its_statement_to_python():
    def f(x, text):
        for line in io.StringIO(text):
            for i in range(6):
                x[i] += 1  # compiled
            x[0] += len(line)
        return x

    _, messages = check_split(f, X, "".join(f"{i}\n" for i in range(30)))
    assert "this guard keeps failing: `line`" in messages[-1]


def test_other_types_do_not_spoil_a_region():
    def f(x):
        zlib.crc32(b"")
        for _ in range(3):
            x = x * 2  # compiled
        return x

    compiled, _ = check_split(f, X)
    with pytest.warns(rf.FallbackWarning):
        assert compiled(np.ma.array(X, mask=X > 0.5)).count() == 3
    with python_lines(__file__) as ran:
        compiled(X)
    assert not any(line.endswith("# compiled") for line in ran)


def test_explain_runs_nothing_and_says_what_is_compiled():
    def f(x):
        for i in range(6):
            x[i] += 1
        k = zlib.crc32(x.tobytes())
        return np.sin(x) * k + 1

    compiled, x, first = rf.jit(f), X.copy(), f.__code__.co_firstlineno
    with warnings.catch_warnings(action="error"):
        before = compiled.explain(x)
    assert (x == X).all()
    assert f"lines {first + 1}-{first + 2}: compiled when first reached" in before
    assert f"line {first + 3}: Python, since" in before
    assert "`x` is float64[6]" in before
    with pytest.warns(rf.FallbackWarning) as caught:
        compiled(x)
    assert [warning.filename for warning in caught] == [__file__]
    after = compiled.explain(x)
    assert f"line {first + 4}: compiled, with these guards:" in after
    assert "`k` is a int" in after
