"""What a gradient stores. Memory is measured in a process of its own."""

import subprocess
import sys
import textwrap

import numpy as np

import refluent as rf

PROLOGUE = """
import resource
import numpy as np
import refluent as rf

def diffuse(u, steps):
    u, done = u.copy(), 0
    while done < steps:
        u[1:] += 1e-3 * u[:-1] * (1 - u[1:])
        done += 1
    return (u * u).sum()

def peak():
    with open("/proc/self/status") as status:
        sizes = dict(line.split(":") for line in status)
    return int(sizes["VmSize"].split()[0]) << 10

def allow(extra):
    resource.setrlimit(resource.RLIMIT_AS, (peak() + extra, resource.RLIM_INFINITY))
"""


def run(tmp_path, body):
    script = tmp_path / "script.py"
    script.write_text(PROLOGUE + textwrap.dedent(body))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_checkpoint_fits_where_the_tape_is_a_memory_error(tmp_path):
    # The tape would take 50,000 x 2 x 8 kB.
    assert run(
        tmp_path,
        """
        u = np.linspace(0.1, 0.9, 1000)
        plain, saving = (rf.jit(rf.grad(f), strict=True) for f in (diffuse, rf.checkpoint(diffuse)))
        print(np.allclose(plain(u, 500), saving(u, 500)))
        allow(100 << 20)
        try:
            plain(u, 50_000)
        except MemoryError:
            print("MemoryError")
        print(np.isfinite(saving(u, 50_000)).all(), np.allclose(plain(u, 9), saving(u, 9)))
        """,
    ) == ["True", "MemoryError", "True", "True"]


def test_forward_mode_and_repeated_gradients_keep_nothing(tmp_path):
    assert run(
        tmp_path,
        """
        @rf.jit(strict=True)
        def often(u, rounds):
            total = rf.jvp(lambda v: diffuse(v, 50 * rounds), (u,), (u,))[1]
            for n in range(rounds):
                total += rf.grad(diffuse)(u[: 500 + n % 500], 50).sum()
            return total

        u = np.linspace(0.1, 0.9, 1000)
        often(u, 2)
        allow(100 << 20)
        print(np.isfinite(often(u, 1000)))
        """,
    ) == ["True"]


def test_the_gradient_of_an_element_loop_has_no_array_op_in_a_loop():
    def recurrence(x):
        y = x.copy()
        for i in range(1, len(x)):
            y[i] = np.sin(y[i - 1]) * x[i]
        return y.sum()

    text = rf.jit(rf.grad(recurrence)).lower(np.ones(1000)).ir("linalg")
    lines = text.splitlines()
    loops = [line for line in lines if "scf.for" in line]
    depth = min(line.index("scf.for") for line in loops)
    assert len(loops) == 2
    assert all(line.index("linalg.generic") <= depth for line in lines if "linalg.generic" in line)


def test_recursion_too_deep_for_the_backward_pass_is_an_error(tmp_path):
    assert run(
        tmp_path,
        """
        import sys
        sys.setrecursionlimit(10**7)

        def power(x, n):
            return 1.0 if n == 0 else np.sin(x * power(x, n - 1)) + np.cos(x) * x

        gradient, depth = rf.jit(rf.grad(power), strict=True), 1000
        try:
            while np.isfinite(gradient(0.5, depth)):
                depth += depth // 8
        except RecursionError:
            print("RecursionError")
        """,
    ) == ["RecursionError"]
