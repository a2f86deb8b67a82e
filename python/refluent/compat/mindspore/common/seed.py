"""The seed of initialisers, dropout and shuffling."""

from __future__ import annotations

import numpy as np

from refluent import random


def set_seed(seed: int) -> None:
    if not isinstance(seed, int) or isinstance(seed, bool):
        raise TypeError("the seed must be an int")
    # MindSpore does this too, and programs rely on it for their data.
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
