import contextlib

import pytest

import refluent as rf
from refluent import devices


def _present(request, monkeypatch):
    name, required = request.param, request.config.getoption("--devices")
    if required and name not in required.split(","):
        pytest.skip(f"--devices leaves out {name}")
    monkeypatch.delenv("REFLUENT_DEVICE", raising=False)
    try:
        return devices.choose(name)
    except rf.DeviceError as error:
        if required:
            raise
        pytest.skip(str(error).partition(";")[0])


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
