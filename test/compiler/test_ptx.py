"""NVIDIA's assembler takes the PTX, and the PTX has the instructions that speed depends on."""

import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import refluent as rf
from device import test_control_flow as control
from device.kernel_programs import PROGRAMS
from refluent.compiler import toolkit
from refluent.nn import functional

PTXAS = shutil.which("ptxas", path=Path(sys.prefix, "bin")) or shutil.which("ptxas")
VECTOR = np.ones(300)

JOBS = {name: (program.function, program.args) for name, program in PROGRAMS.items()} | {
    "element_loop": (control.recurrence, (VECTOR,)),
    "loop_of_small_kernels": (control.relax, (VECTOR, 1e-3)),
    "loop_of_large_kernels": (control.shrink, (np.ones(20000), 1.0)),
    "batched_while": (rf.vmap(control.root), (VECTOR, VECTOR)),
    "batched_gradient": (rf.vmap(rf.grad(control.root)), (VECTOR, VECTOR)),
    "convolution": (
        rf.grad(lambda x, w: (functional.conv2d(x, w, padding=1) ** 2).sum(), argnums=(0, 1)),
        (np.ones((8, 4, 32, 32), np.float32), np.ones((6, 4, 3, 3), np.float32)),
    ),
}


@functools.cache
def lowered(name):
    function, args = JOBS[name]
    return rf.jit(function, strict=True).lower(*args)


@functools.cache
def ptx_of(name, chip="sm_80"):
    return lowered(name).ir("ptx", target=chip)


def assemble(ptx, chip, folder):
    """Gives the assembler's report."""
    (folder / "kernels.ptx").write_text(ptx)
    command = [PTXAS, "-v", f"-arch={chip}", "-o", "kernels.cubin", "kernels.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("chip", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", JOBS)
def test_assembles_without_spills(name, chip, tmp_path):
    report = assemble(ptx_of(name, chip), chip, tmp_path)
    assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}


@pytest.mark.parametrize("chip", toolkit.PTX_VERSIONS)
def test_every_target(chip, tmp_path):
    ptx = ptx_of("halves_bytes_and_booleans", chip)
    assert f".target {chip}" in ptx
    assemble(ptx, chip, tmp_path)


def test_the_oldest_target_has_the_atomics_and_shuffles(tmp_path):
    for name in ("scatter_sums", "softmax", "batched_gradient"):
        assemble(ptx_of(name, "sm_70"), "sm_70", tmp_path)


@pytest.mark.parametrize(
    ("capability", "chip"), [((7, 0), "sm_70"), ((8, 8), "sm_87"), ((12, 0), "sm_90")]
)
def test_a_card_gets_the_newest_target_that_it_can_run(capability, chip):
    assert toolkit.chip_for(*capability) == chip


def test_an_old_card_is_refused():
    with pytest.raises(rf.DeviceError, match=r"capability 6\.1"):
        toolkit.chip_for(6, 1)


@pytest.mark.parametrize(
    ("name", "instructions"),
    [
        ("elementwise_with_a_tail", ["ld.global.v4.f32", "st.global.v4.f32", "sqrt.rn.f32"]),
        ("full_reductions", ["ld.global.v2.f64", "shfl.sync.bfly", "st.shared", "bar.sync"]),
        ("softmax", ["ld.global.v4.f32", "shfl.sync.bfly", "ld.shared", "div.rn.f32"]),
        ("scatter_sums", ["atom.global.add.f64"]),
        ("scatter_maxima", ["atom.global.cas.b32"]),
        ("stack_of_products", ["ld.shared.f32", "fma.rn.f32"]),
    ],
)
def test_instructions(name, instructions):
    assert [each for each in instructions if each not in ptx_of(name)] == []


def test_a_product_and_a_sum_are_rounded_separately():
    ptx = ptx_of("broadcasts")
    assert "mul.rn.f32" in ptx and "fma" not in ptx


@pytest.mark.parametrize("name", ["many_short_rows", "batched_while", "softmax"])
def test_temporaries_stay_out_of_local_memory(name):
    assert ".local" not in ptx_of(name)


def test_libdevice_is_needed_only_for_math(monkeypatch, tmp_path):
    monkeypatch.setenv("REFLUENT_LIBDEVICE", str(tmp_path / "absent.bc"))
    assert ".entry" in lowered("broadcasts").ir("ptx")
    with pytest.raises(rf.DeviceError, match="REFLUENT_LIBDEVICE"):
        lowered("softmax").ir("ptx")
