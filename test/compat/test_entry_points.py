"""The import hook, `refluent run` and the pytest plugin."""

import importlib
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=100)


def write(path, text):
    path.write_text(textwrap.dedent(text))


@pytest.mark.parametrize(
    "path",
    [
        "context",
        "nn",
        "ops",
        "dtype",
        "common",
        "common.dtype",
        "common.parameter",
        "common.api",
        "common.initializer",
        "train",
        "dataset",
        "ops.composite",
        "ops.functional",
        "ops.operations",
        "ops.operations._grad_ops",
    ],
)
def test_a_submodule_is_one_module_under_both_names(path):
    ours = importlib.import_module(f"refluent.compat.mindspore.{path}")
    assert importlib.import_module(f"mindspore.{path}") is ours


def test_importing_an_unsupported_name_says_so():
    with pytest.raises(ImportError, match=r"`mindspore\.mint` is not supported"):
        import mindspore.mint  # noqa: F401
    with pytest.raises(ImportError, match=r"`mindspore\.context\.ParallelMode` is not supported"):
        from mindspore.context import ParallelMode  # noqa: F401


def test_an_installation_is_shadowed_only_on_request(tmp_path):
    write(tmp_path / "mindspore.py", "")
    write(
        tmp_path / "script.py",
        """
        import sys, refluent.compat.mindspore, mindspore
        print(mindspore.__name__)
        try:
            refluent.compat.install()
        except RuntimeError as error:
            print(error)
        del sys.modules["mindspore"]
        refluent.compat.install()
        import mindspore
        print(mindspore.__name__)
        """,
    )
    assert run(tmp_path, sys.executable, "script.py").stdout.splitlines() == [
        "mindspore",
        "`mindspore` is imported already; call `install()` before that",
        "refluent.compat.mindspore",
    ]


def test_run_acts_as_python_does(tmp_path):
    write(tmp_path / "sibling.py", "from mindspore import Tensor")
    write(
        tmp_path / "script.py",
        """
        import sys
        from sibling import Tensor
        print(__name__, sys.argv, Tensor([1, 2]) / 2)
        raise KeyError("its own")
        """,
    )
    done = run(tmp_path, "refluent", "run", "script.py", "--help", "x")
    assert (done.returncode, done.stdout) == (
        1,
        "__main__ ['script.py', '--help', 'x'] [0.5 1. ]\n",
    )
    assert done.stderr.splitlines()[1].startswith('  File "script.py", line 5')
    assert done.stderr.endswith("KeyError: 'its own'\n")
    missing = run(tmp_path, "refluent", "run", "missing.py")
    assert missing.stderr == "refluent: error: missing.py: No such file or directory\n"


def test_strict_plugin_fails_every_test_that_falls_back(tmp_path):
    write(
        tmp_path / "test_program.py",
        """
        import pytest, mindspore as ms

        opaque = ms.jit(lambda x: {id(x)})

        @pytest.mark.level0
        def test_compiled():
            assert ms.jit(lambda x: x + 1)(ms.Tensor(1)) == 2

        @pytest.mark.filterwarnings("ignore")
        @pytest.mark.parametrize("time", ["first", "second"])
        def test_opaque(time):
            assert opaque(ms.Tensor(1))
        """,
    )
    command = sys.executable, "-m", "pytest", "-p", "refluent.compat", "--strict-markers"
    assert "3 passed" in run(tmp_path, *command).stdout
    report = run(tmp_path, *command, "--refluent-strict").stdout
    assert "2 failed, 1 passed" in report and "refluent: 1 function compiled" in report
    assert "runs as Python" in report


def test_the_mindspore_example_runs():
    examples = Path(__file__).resolve().parents[2] / "examples"
    lines = run(examples, "refluent", "run", "mindspore_program.py").stdout.splitlines()
    assert lines[0] == "sqrt(16) = 4.000, with slope 0.125"
    assert float(lines[-1].split()[-1]) < 0.01
