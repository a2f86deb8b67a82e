"""Compare what a compiled function did with what NumPy did."""

from collections.abc import Iterator
from typing import Any

import numpy as np

TOLERANCE = {"float16": 4e-3, "float32": 1e-4, "complex64": 1e-4}


def leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, (list, tuple)):
        for item in tree:
            yield from leaves(item)
    else:
        yield tree


def is_numeric(value: Any) -> bool:
    return isinstance(value, (bool, int, float, complex)) or hasattr(value, "__array__")


def assert_same(got: Any, want: Any, where: str, tolerance: float | None = None) -> None:
    """The same structure, dtypes and shapes, and values that differ at most by rounding."""
    if isinstance(want, dict):
        assert isinstance(got, dict) and list(got) == list(want), f"{where}: keys differ"
        for key in want:
            assert_same(got[key], want[key], f"{where}[{key!r}]", tolerance)
    elif isinstance(want, (list, tuple)):
        assert type(got) is type(want), f"{where}: {type(got).__name__} for {type(want).__name__}"
        assert len(got) == len(want), f"{where}: length {len(got)} for {len(want)}"
        for i, (g, w) in enumerate(zip(got, want, strict=True)):
            assert_same(g, w, f"{where}[{i}]", tolerance)
    elif is_numeric(want):
        assert is_numeric(got), f"{where}: {type(got).__name__} for {type(want).__name__}"
        g, w = np.asarray(got), np.asarray(want)
        assert g.shape == w.shape, f"{where}: shape {g.shape} for {w.shape}"
        assert g.dtype == w.dtype, f"{where}: dtype {g.dtype} for {w.dtype}"
        if w.dtype.kind in "fc":
            tol = tolerance or TOLERANCE.get(w.dtype.name, 1e-9)
            equal = np.allclose(g, w, rtol=tol, atol=tol * 0.1, equal_nan=True)
        else:
            equal = np.array_equal(g, w)
        assert equal, f"{where}: {g.ravel()[:6]} for {w.ravel()[:6]}"
    elif want is None or isinstance(want, (str, bytes, set, frozenset)):
        assert got == want, f"{where}: {got!r} for {want!r}"
    elif hasattr(want, "__dict__") and not callable(want):
        assert_same(vars(got), vars(want), f"{where}.__dict__", tolerance)


def sharing(result: Any, args: tuple[Any, ...]) -> list[bool]:
    """For each result, whether it shares memory with each argument and each earlier result."""
    outputs = list(leaves(result))
    return [
        all(isinstance(x, np.ndarray) for x in (out, other)) and bool(np.shares_memory(out, other))
        for i, out in enumerate(outputs)
        for other in [*leaves(args), *outputs[:i]]
    ]
