"""The pytest plugin, `-p refluent.compat`."""

from __future__ import annotations

from collections.abc import Generator, Iterator

import pytest

from refluent.compat.importing import install
from refluent.runtime import tally

_COMPILED = "refluent_compiled"
_TALLY = pytest.StashKey[tally.Tally]()
# MindSpore's tests say with these where its own CI runs them.
_MARKERS = [f"level{number}" for number in range(5)]
_MARKERS += ["env_onecard", "env_single", "platform_x86_cpu", "platform_arm_cpu"]
_MARKERS += [f"platform_{name}_training" for name in ("x86_gpu", "x86_ascend", "arm_ascend")]


def pytest_addoption(parser: pytest.Parser) -> None:
    # This is the first hook, and a conftest.py may import a framework.
    install()
    parser.addoption(
        "--refluent-strict",
        action="store_true",
        help="fail a test if a compiled function falls back to Python, and count compilations",
    )


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", f"{marker}: a label from MindSpore's tests")
    if config.getoption("refluent_strict"):
        config.pluginmanager.register(_Strict(), "refluent-strict")


class _Strict:
    def __init__(self) -> None:
        self._compiled = 0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        with tally.counting() as item.stash[_TALLY]:
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        seen = item.stash[_TALLY]
        if report.when == "setup" and report.passed:
            return report
        if seen.fallbacks and report.passed:
            report.outcome = "failed"
            report.longrepr = "\n".join(_explain(seen))
        # Reports carry the count, so that it also arrives from the workers of pytest-xdist.
        report.user_properties.append((_COMPILED, seen.compiled))
        seen.compiled, seen.fallbacks = 0, {}
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, count in report.user_properties:
            if name == _COMPILED and isinstance(count, int):
                self._compiled += count

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.write_line(f"refluent: {_functions(self._compiled)} compiled")


def _functions(count: int) -> str:
    return f"{count} function{'s' * (count != 1)}"


def _explain(seen: tally.Tally) -> Iterator[str]:
    yield f"--refluent-strict: fell back to Python ({_functions(seen.compiled)} compiled)"
    yield from seen.fallbacks
