"""float16 has too little range for sums and exponentials, so it is computed in float32."""

from __future__ import annotations

from typing import Any

import numpy as np


def widened(x: Any) -> Any:
    """A float array of at least 32 bits."""
    array = np.asarray(x)
    if array.dtype.kind == "c":
        raise TypeError("this function needs real numbers, not complex ones")
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)


def narrowed(result: Any, *inputs: Any) -> Any:
    """The result in float16, if that is what the inputs that are given promote to."""
    dtypes = [np.asarray(x).dtype for x in inputs if x is not None]
    return result.astype(np.float16) if np.result_type(*dtypes) == np.float16 else result
