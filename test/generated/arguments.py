"""The calls that a generated program is given, as source text."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np

PARAMETERS = "a, b, c, m, order, n, x, flag"

_FLOATS = ["float64"] * 6 + ["float32"] * 3
_INTEGERS = ["int64"] * 5 + ["int32", "int32", "int16", "int8", "uint8", "uint32"]
_VECTOR_LAYOUTS = ["strided", "reversed", "same", "shifted", "interleaved", "row", "mirrored"]


def values(seed: int, shape: int | tuple[int, ...], dtype: str) -> np.ndarray:
    """Small whole numbers, whose sums are the same in any order, and now and then a NaN."""
    low = 0 if dtype.startswith("u") else -4
    rng = np.random.default_rng(seed)
    array = rng.integers(low, 6, shape).astype(dtype)
    if array.dtype.kind == "c":
        array.imag = rng.integers(-1, 2, shape)
    if array.dtype.kind == "f" and seed % 50 == 0:
        array.flat[rng.integers(array.size)] = np.nan
    return array


def points(seed: int, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """Real numbers among which there are no ties, not even with those of another argument."""
    return np.random.default_rng([seed, *shape]).uniform(-2, 2, shape).astype(dtype)


def positions(seed: int, length: int, shape: tuple[int, ...] | None = None) -> np.ndarray:
    return np.random.default_rng(seed).integers(-length, length, shape or length)


def spread(batch: np.ndarray, axis: int, count: int) -> np.ndarray:
    """A longer batch of the same lanes, in an irregular order."""
    return np.take(batch, np.random.default_rng(0).integers(batch.shape[axis], size=count), axis)


@dataclass(frozen=True)
class Signature:
    """`a`, `b`, `c` and `order` are vectors of one length, as are the rows of `m`."""

    length: int
    rows: int
    dtypes: tuple[str, str, str, str]
    layout: str
    is_fortran: bool

    @property
    def is_large(self) -> bool:
        return self.length * self.rows > 10_000


def random_signature(rng: Random) -> Signature:
    size = rng.random()
    if size < 0.5:
        length, rows = rng.randint(3, 8), rng.randint(2, 4)
    elif size < 0.96:
        length, rows = rng.randint(9, 70), rng.choice([2, 3, 5, 9, 17])
    else:
        length, rows = rng.choice([(rng.randint(60_000, 90_000), 2), (rng.randint(400, 600), 301)])
    pool = rng.choice([["float64"], _FLOATS, _FLOATS, _FLOATS + _INTEGERS, _INTEGERS])
    if rng.random() < 0.08:
        pool = [*pool[::3], rng.choice(["float16", "complex128", "complex64", "bool", "uint64"])]
    a, b, m = (rng.choice(pool) for _ in range(3))
    layout = rng.choice(_VECTOR_LAYOUTS) if rng.random() < 0.35 else "dense"
    return Signature(length, rows, (a, b, rng.choice(_INTEGERS), m), layout, rng.random() < 0.15)


def random_calls(rng: Random, signature: Signature) -> list[str]:
    """Two calls that can share their compiled code, and often a third that may not."""
    signatures = [signature, signature]
    variation = rng.random()
    if variation < 0.12:
        signatures.append(replace(signature, layout=rng.choice(_VECTOR_LAYOUTS)))
    elif variation < 0.18:
        signatures.append(replace(signature, length=signature.length + rng.randint(1, 9)))
    elif not signature.is_large:
        signatures.append(signature)
    return [_call(rng, each) for each in signatures]


def _call(rng: Random, signature: Signature) -> str:
    def array(shape: object, dtype: str) -> str:
        return f"values({rng.randrange(1000)}, {shape}, {dtype!r})"

    n, (first, second, third, fourth) = signature.length, signature.dtypes
    a, b = {
        "dense": (array(n, first), array(n, second)),
        "strided": (f"{array(2 * n, first)}[::2]", f"{array((n, 3), second)}[:, 1]"),
        "reversed": (f"{array(n, first)}[::-1]", array(n, second)),
        "same": (f"(base := {array(n, first)})", "base"),
        "mirrored": (f"(base := {array(n, first)})", "base[::-1]"),
        "shifted": (f"(base := {array(n + 1, first)})[1:]", "base[:-1]"),
        "interleaved": (f"(base := {array(2 * n, first)})[::2]", "base[1::2]"),
        "row": (f"(base := {array((signature.rows, n), fourth)})[1]", array(n, second)),
    }[signature.layout]
    if signature.layout == "row":
        m = "base"
    elif signature.is_fortran:
        m = f"{array((n, signature.rows), fourth)}.T"
    else:
        m = array((signature.rows, n), fourth)
    order = f"positions({rng.randrange(1000)}, {n})"
    scalars = f"{rng.randint(0, 4)}, {rng.randint(-3, 4)}.0, np.{rng.random() < 0.5}_"
    return f"lambda: ({a}, {b}, {array(n, third)}, {m}, {order}, {scalars})"
