"""What the benchmark's workloads cost in launches and transfers. None computes on the host."""

import copy
import importlib
from pathlib import Path

import numpy as np
import pytest

import refluent as rf
from conformance.compare import assert_same

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"

# The most launches, and the calls of cuBLAS, uploads and downloads. The last two include the
# arguments and the results.
COSTS = {
    "add_one": (1, 0, 1, 1),
    "conjugate_gradient": (2, 0, 1, 1),
    "copy": (1, 0, 1, 1),
    "dtw": (2, 0, 2, 1),
    "escape_time": (1, 0, 2, 1),
    "fixed_point": (620, 2, 3, 3),
    "gauss_seidel": (1, 0, 2, 1),
    "gelu_chain": (1, 0, 2, 1),
    "heat": (1, 0, 3, 2),
    "jacobi": (51, 0, 2, 1),
    "kepler": (1, 0, 2, 2),
    "lu": (718, 0, 1, 2),
    "mlp_step": (5, 8, 8, 7),
    "rnn": (1016, 813, 5, 3),
    "row_norms": (1, 0, 1, 1),
    "runge_kutta": (1, 0, 1, 2),
    "sinkhorn": (1, 0, 3, 1),
    "soft_dtw": (3, 0, 2, 2),
    "softmax_layernorm": (1, 0, 3, 1),
    "transformer_block": (6, 6, 6, 1),
}


@pytest.fixture
def load(monkeypatch):
    """Gives a workload's job, inputs and tolerance, at the sizes that the simulator runs."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    spec = importlib.import_module("spec")
    monkeypatch.setattr(spec, "device", lambda: "cuda-sim")

    def job(name):
        (path,) = BENCHMARKS.glob(f"*workloads/{name}.py")
        workload = spec.load(path)
        function = workload.function
        if workload.argnums:
            gradient = rf.value_and_grad if workload.with_value else rf.grad
            function = gradient(function, argnums=workload.argnums)
        if workload.vmapped:
            function = rf.vmap(function)
        return function, workload.inputs(np.random.default_rng(0)), workload.tolerance

    return job


def test_every_workload_is_counted():
    assert {path.stem for path in BENCHMARKS.glob("*workloads/*.py")} == set(COSTS)


@pytest.mark.parametrize("name", COSTS)
def test_costs(name, load, gpu, counted):
    function, args, tolerance = load(name)
    ours = copy.deepcopy(args)
    want = rf.jit(function, device="cpu", strict=True)(*args)
    with counted() as counts:
        got = rf.jit(function, device=gpu, strict=True)(*ours)
    assert_same((got, ours), (want, args), name, 10 * tolerance)
    launches, products, uploads, downloads = COSTS[name]
    # Without cuBLAS, each product is a launch.
    assert counts["launches"] + counts["products"] <= launches + products
    assert counts["products"] in (products, 0)
    assert (counts["uploads"], counts["downloads"]) == (uploads, downloads)
    assert counts["host_routines"] == 0
