"""What differs between Refluent and its peers: how to compile, convert arrays and wait."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy as np

from spec import Array, Fn, Jit, Tensor, Variant, Workload, device


def _peers_device() -> str:
    """They have no simulator."""
    return "cuda" if device() == "cuda" else "cpu"


class Implementation:
    name: str
    package: str
    # Whether the caller's arrays must end up exactly as the plain function leaves them.
    keeps_numpy_effects = False

    def variants(self, workload: Workload) -> list[Variant]:
        return workload.variants.get(self.name, [])

    def jit(self, fn: Fn, **options: Any) -> Fn:
        return fn

    def synchronous(self, fn: Fn) -> Fn:
        return fn

    def wait(self, result: Any) -> None:
        """On a GPU, calls only queue their work, and this comes after the last of them."""

    def mode(self, workload: Workload) -> AbstractContextManager[Any]:
        return nullcontext()

    def from_numpy(self, array: Array, differentiated: bool = False) -> Tensor:
        return array.copy()

    def to_numpy(self, tensor: Tensor) -> Array:
        return np.asarray(tensor)


class Refluent(Implementation):
    name = package = "refluent"
    keeps_numpy_effects = True

    def __init__(self) -> None:
        import refluent

        self.refluent: ModuleType = refluent

    def variants(self, workload: Workload) -> list[Variant]:
        def unchanged(jit: Jit) -> Fn:
            return jit(self._transformed(workload))

        return [Variant(unchanged)]

    def jit(self, fn: Fn, **options: Any) -> Fn:
        compiled: Fn = self.refluent.jit(fn, strict=True)
        return compiled

    def to_numpy(self, tensor: Tensor) -> Array:
        # A lazy array would do its work here, outside the timed region.
        if not isinstance(tensor, (np.ndarray, np.generic, int, float)):
            raise TypeError(f"returned {type(tensor).__name__}, not a NumPy value")
        return np.asarray(tensor)

    def _transformed(self, workload: Workload) -> Fn:
        function = workload.function
        if workload.argnums:
            gradient = self.refluent.value_and_grad if workload.with_value else self.refluent.grad
            function = gradient(function, argnums=workload.argnums)
        return self.refluent.vmap(function, in_axes=0) if workload.vmapped else function


class RefluentOnGpu(Refluent):
    """Its arrays are tensors, so that they stay on the device as the peers' do."""

    keeps_numpy_effects = False

    def _transformed(self, workload: Workload) -> Fn:
        job, as_tensor = super()._transformed(workload), self.refluent.Tensor.from_numpy

        def on_device(*args: Tensor) -> Any:
            # An array that is not computed from tensors, such as a count, would go to the host.
            result = job(*args)
            return as_tensor(result) if isinstance(result, np.ndarray) else result

        return on_device

    def wait(self, result: Any) -> None:
        self.refluent.devices.get(device()).synchronize()

    def from_numpy(self, array: Array, differentiated: bool = False) -> Tensor:
        return self.refluent.Tensor(array, device=device())

    def to_numpy(self, tensor: Tensor) -> Array:
        if getattr(tensor, "device", None) != device():
            raise TypeError(f"returned {type(tensor).__name__}, not a tensor on {device()}")
        return np.array(tensor)


class NumPy(Implementation):
    name = package = "numpy"

    def variants(self, workload: Workload) -> list[Variant]:
        def unchanged(jit: Jit) -> Fn:
            return workload.function

        if workload.argnums or workload.vmapped:
            return super().variants(workload)
        return [Variant(unchanged), *super().variants(workload)]


class Numba(Implementation):
    name = package = "numba"

    def __init__(self) -> None:
        import numba

        self.numba = numba

    def jit(self, fn: Fn, **options: Any) -> Fn:
        # Python's error model tests every divisor for zero, which stops vectorisation.
        compiled: Fn = self.numba.njit(fn, error_model="numpy", **options)
        return compiled


class Jax(Implementation):
    name = package = "jax"

    def __init__(self) -> None:
        import jax

        jax.config.update("jax_platforms", _peers_device())
        # Its default on a GPU keeps only 10 bits of each factor.
        jax.config.update("jax_default_matmul_precision", "highest")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_enable_compilation_cache", False)
        self.jax = jax

    def jit(self, fn: Fn, **options: Any) -> Fn:
        compiled: Fn = self.jax.jit(fn, **options)
        return compiled

    def synchronous(self, fn: Fn) -> Fn:
        wait_for_all = self.jax.block_until_ready

        def call(*args: Tensor) -> Any:
            result = fn(*args)
            return wait_for_all(result) if type(result) is tuple else result.block_until_ready()

        return call if device() == "cpu" else fn

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)

    def from_numpy(self, array: Array, differentiated: bool = False) -> Tensor:
        return self.jax.numpy.array(array, copy=True).block_until_ready()


class Torch(Implementation):
    name = package = "torch"

    def __init__(self) -> None:
        import torch

        self.torch = torch

    def mode(self, workload: Workload) -> AbstractContextManager[Any]:
        mode: AbstractContextManager[Any] = self.torch.inference_mode(not workload.argnums)
        return mode

    def from_numpy(self, array: Array, differentiated: bool = False) -> Tensor:
        return self.torch.tensor(array, requires_grad=differentiated, device=_peers_device())

    def wait(self, result: Any) -> None:
        if device() == "cuda":
            self.torch.cuda.synchronize()

    def to_numpy(self, tensor: Tensor) -> Array:
        return np.asarray(tensor.detach().cpu().numpy())


class TorchCompile(Torch):
    name = "torch.compile"

    def jit(self, fn: Fn, **options: Any) -> Fn:
        compiled: Fn = self.torch.compile(fn, fullgraph=True, dynamic=False, **options)
        return compiled

    def mode(self, workload: Workload) -> AbstractContextManager[Any]:
        mode: AbstractContextManager[Any] = self.torch.set_grad_enabled(bool(workload.argnums))
        return mode


IMPLEMENTATIONS: dict[str, type[Implementation]] = {
    cls.name: cls for cls in (NumPy, Numba, Jax, Torch, TorchCompile, Refluent)
}


def implementations_here() -> list[str]:
    """Those that can use the device."""
    return [name for name in IMPLEMENTATIONS if device() == "cpu" or name not in ("numpy", "numba")]
