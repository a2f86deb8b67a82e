"""Datasets, and batches of them. Batches are made in the calling process."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from refluent import random
from refluent.compat.paddle.device import _require_current
from refluent.compat.paddle.tensor._core import Tensor
from refluent.compat.unsupported import missing_names, require_default

__getattr__ = missing_names(__name__)


class Dataset:
    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define `__getitem__`")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} does not define `__len__`")


class TensorDataset(Dataset):
    def __init__(self, tensors: Any) -> None:
        if len({len(tensor) for tensor in tensors}) != 1:
            raise ValueError("the tensors of a dataset must have one size along the first axis")
        self.tensors = tensors

    def __getitem__(self, idx: Any) -> Any:
        return tuple(tensor[idx] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


def default_collate_fn(batch: list[Any]) -> Any:
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Mapping):
        return {key: default_collate_fn([sample[key] for sample in batch]) for key in first}
    if isinstance(first, list | tuple):
        return [default_collate_fn(list(field)) for field in zip(*batch, strict=True)]
    return np.stack(batch)


def _as_tensors(batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {key: _as_tensors(field) for key, field in batch.items()}
    if isinstance(batch, list | tuple):
        return [_as_tensors(field) for field in batch]
    return Tensor(batch) if isinstance(batch, np.ndarray) else batch


class DataLoader:
    def __init__(
        self,
        dataset: Any,
        *,
        places: Any = None,
        return_list: bool = True,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Any = None,
        num_workers: int = 0,
    ) -> None:
        _require_current(places)
        require_default("DataLoader", "return_list", return_list, True)
        if not isinstance(batch_size, int) or batch_size < 1 or num_workers < 0:
            raise ValueError("batch_size must be positive, and num_workers cannot be negative")
        self.dataset, self.batch_size, self.shuffle = dataset, batch_size, shuffle
        self.drop_last, self.collate_fn = drop_last, collate_fn or default_collate_fn

    def __len__(self) -> int:
        return (math.floor if self.drop_last else math.ceil)(len(self.dataset) / self.batch_size)

    def __iter__(self) -> Iterator[Any]:
        count, size = len(self.dataset), self.batch_size
        order = random.permutation(count).tolist() if self.shuffle else range(count)
        for start in range(0, len(self) * size, size):
            yield _as_tensors(
                self.collate_fn([self.dataset[i] for i in order[start : start + size]])
            )

    __call__ = __iter__
