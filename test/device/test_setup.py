"""Choosing a device, and what is said when one cannot be used."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import refluent as rf
from refluent import _native, devices

HEADER = Path(__file__).parents[2] / "lib" / "Runtime" / "Gpu" / "Driver.h"
COMPILER = shutil.which("clang++") or shutil.which("c++")
needs_sources = pytest.mark.skipif(
    not (HEADER.exists() and COMPILER), reason="it needs the C++ sources and a compiler"
)


def double(x):
    return np.exp(x) * 2


@needs_sources
def test_the_tables_agree_with_nvidias_headers():
    root = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    folders = [root / "include", root / "targets" / "x86_64-linux" / "include"]
    found = [folder for folder in folders if (folder / "cublas_v2.h").exists()]
    if not found:
        pytest.skip("CUDA_HOME has no headers for the driver and cuBLAS")
    source = Path(__file__).with_name("abi.cpp")
    options = ["-std=c++20", "-fsyntax-only", "-I", HEADER.parents[2], "-isystem", found[0]]
    done = subprocess.run([COMPILER, *options, source], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@needs_sources
@pytest.mark.parametrize(
    ("version", "started", "capability", "message"),
    [
        (11020, 0, 8, "is for CUDA 11.2, and 11.8 or newer is needed"),
        (12000, 100, 8, "found no GPU"),
        (12000, 34, 8, "the toolkit's stub"),
        (12000, 803, 8, "starting the NVIDIA driver failed with CUDA error 803"),
        (12000, 0, 6, "compute capability 6.6, and 7.0 or newer is needed"),
    ],
)
def test_a_driver_that_will_not_do(tmp_path, version, started, capability, message):
    bodies = dict.fromkeys(
        re.findall(r"X\(\w+, (cu[A-Z]\w+)", HEADER.read_text()), "() {return 0;}"
    )
    bodies["cuDriverGetVersion"] = f"(int *version) {{ *version = {version}; return 0; }}"
    bodies["cuInit"] = f"() {{ return {started}; }}"
    bodies["cuGetErrorName"] = "() { return 1; }"
    bodies["cuDeviceGetAttribute"] = f"(int *value) {{ *value = {capability}; return 0; }}"
    source = "".join(f'extern "C" int {name}{body}\n' for name, body in bodies.items())
    library = tmp_path / "driver.so"
    command = [COMPILER, "-shared", "-fPIC", "-nostdlib", "-xc++", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    with pytest.raises(rf.DeviceError, match=message):
        _native.Device.open(str(library), [])


def test_an_absent_gpu_is_an_error_that_names_the_variable(monkeypatch, tmp_path):
    monkeypatch.delenv("REFLUENT_DEVICE", raising=False)
    monkeypatch.setattr(devices, "_opened", {})
    monkeypatch.setattr(devices, "_DRIVER", str(tmp_path / "libcuda.so.1"))
    expected = r"'cuda' is not available: no NVIDIA driver was found.*REFLUENT_DEVICE=cpu"
    for use in (
        lambda: rf.jit(double, device="cuda"),
        lambda: rf.Tensor([1.0], device="cuda"),
        lambda: rf.Tensor([1.0]).to("cuda"),
    ):
        with pytest.raises(rf.DeviceError, match=expected):
            use()
    monkeypatch.setenv("REFLUENT_DEVICE", "cpu")
    assert rf.jit(double, device="cuda")(0.0) == 2
    assert rf.Tensor([1.0], device="cuda").device == "cpu"


def test_no_libdevice_is_an_error_and_not_a_fallback(gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("REFLUENT_LIBDEVICE", str(tmp_path / "absent.bc"))
    with pytest.raises(rf.DeviceError, match="REFLUENT_LIBDEVICE"):
        rf.jit(double, device=gpu)(np.ones(3))


def partly_python(x):
    y = np.sin(x) * 2 + x * x - 1
    os.getpid()
    return np.cos(y) * 3 + y * y - 1


def test_the_variable_reaches_transforms_and_fallback_regions(gpu, counted, monkeypatch):
    monkeypatch.setenv("REFLUENT_DEVICE", gpu)
    x = np.linspace(0, 1, 7)
    for function, expected in [
        (rf.jit(double, device="cpu"), double(x)),
        (rf.grad(lambda x: double(x).sum()), double(x)),
        (rf.vmap(double), double(x)),
    ]:
        with counted() as counts:
            np.testing.assert_allclose(function(x), expected)
        assert counts["launches"] >= 1
    with counted() as counts, pytest.warns(rf.FallbackWarning):
        got = rf.jit(partly_python)(x)
    np.testing.assert_allclose(got, partly_python(x))
    assert counts["launches"] == 2


def test_a_transform_keeps_the_device_of_its_function(gpu, counted):
    with counted() as counts:
        rf.vmap(rf.grad(rf.jit(double, device=gpu)))(np.ones(3))
    assert counts["launches"] >= 1


def test_the_doctor_reports_the_gpu(gpu):
    command = [sys.executable, "-c", "from refluent_tools.driver import main; main(['doctor'])"]
    variables = {**os.environ, "REFLUENT_DEVICE": gpu}
    report = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert f"{devices.get(gpu).model}, compute capability" in report.stdout
    assert "libdevice.10.bc" in report.stdout and "Self check  passed" in report.stdout
