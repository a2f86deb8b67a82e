import contextlib

import pytest

import refluent as rf
from refluent import devices


def pytest_runtest_setup(item):
    """Skipping here, and not in the fixtures, gives each reason one line in the summary."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    name = parameters.get("device") or parameters.get("gpu")
    required = item.config.getoption("--devices")
    if name and required and name not in required.split(","):
        pytest.skip(f"--devices leaves out {name}")
    if name == "cuda" and not required:
        try:
            devices.get(name)
        except rf.DeviceError as error:
            pytest.skip(str(error).partition(";")[0])


def _present(request, monkeypatch):
    monkeypatch.delenv("REFLUENT_DEVICE", raising=False)
    return devices.choose(request.param)


@pytest.fixture(params=devices.NAMES)
def device(request, monkeypatch):
    """The name of each device in turn."""
    return _present(request, monkeypatch)


@pytest.fixture(params=devices.NAMES[1:])
def gpu(request, monkeypatch):
    """Likewise without the CPU."""
    return _present(request, monkeypatch)


@pytest.fixture
def counted(gpu):
    """`with counted() as counts:` fills in what the GPU did during the block."""

    @contextlib.contextmanager
    def counting():
        counts, before = {}, devices.get(gpu).counters()
        yield counts
        counts.update({k: n - before[k] for k, n in devices.get(gpu).counters().items()})

    return counting
