"""Datasets. They are read in the calling thread, whatever `num_parallel_workers` is."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from refluent import random
from refluent.compat.mindspore.common.tensor import Tensor
from refluent.compat.unsupported import missing_names

__getattr__ = missing_names(__name__)

type Row = tuple[Any, ...]


def _names(given: Any) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _row(item: Any, width: int) -> Row:
    is_several = isinstance(item, tuple) or (isinstance(item, list) and width > 1)
    row = tuple(map(np.array, item if is_several else (item,)))
    if len(row) != width:
        raise RuntimeError(f"a row has {len(row)} columns, but {width} are named")
    return row


class _Epochs:
    """An iterator that starts again each time that a loop takes it up."""

    def __init__(self, start: Callable[[], Iterator[Any]]) -> None:
        self._start = start
        self._current: Iterator[Any] | None = None

    def __iter__(self) -> _Epochs:
        return self

    def __next__(self) -> Any:
        self._current = self._current or self._start()
        try:
            return next(self._current)
        except StopIteration:
            self._current = None
            raise


class Dataset:
    def __init__(
        self, rows: Callable[[], Iterable[Row]], columns: list[str], size: Callable[[], int]
    ) -> None:
        self._rows, self._columns, self._size, self._batch_size = rows, columns, size, 1

    def _derived(
        self,
        rows: Callable[[], Iterable[Row]],
        size: Callable[[], int] | None = None,
        columns: list[str] | None = None,
    ) -> Dataset:
        derived = Dataset(rows, columns or self._columns, size or self._size)
        derived._batch_size = self._batch_size
        return derived

    def get_dataset_size(self) -> int:
        return self._size()

    __len__ = get_dataset_size

    def get_col_names(self) -> list[str]:
        return list(self._columns)

    def get_batch_size(self) -> int:
        return self._batch_size

    def batch(
        self, batch_size: int, drop_remainder: bool = False, num_parallel_workers: Any = None
    ) -> Dataset:
        if batch_size < 1:
            raise ValueError("`batch_size` must be positive")

        def batches() -> Iterator[Row]:
            for rows in itertools.batched(self._rows(), batch_size):
                if len(rows) == batch_size or not drop_remainder:
                    yield tuple(map(np.stack, zip(*rows, strict=True)))

        rounding = 0 if drop_remainder else batch_size - 1
        batched = self._derived(batches, lambda: (self._size() + rounding) // batch_size)
        batched._batch_size = batch_size
        return batched

    def shuffle(self, buffer_size: int) -> Dataset:
        if buffer_size < 2:
            raise ValueError("`buffer_size` must be at least 2")

        def shuffled() -> Iterator[Row]:
            rows = iter(self._rows())
            held = list(itertools.islice(rows, buffer_size))
            for row in rows:
                position = int(random.integers(0, len(held)))
                yield held[position]
                held[position] = row
            yield from (held[position] for position in random.permutation(len(held)))

        return self._derived(shuffled)

    def repeat(self, count: int) -> Dataset:
        if count < 1:
            raise ValueError("`count` must be positive")
        return self._derived(
            lambda: (row for _ in range(count) for row in self._rows()),
            lambda: count * self._size(),
        )

    def take(self, count: int) -> Dataset:
        if count == -1:
            return self
        return self._derived(
            lambda: itertools.islice(self._rows(), count), lambda: min(count, self._size())
        )

    def map(
        self,
        operations: Any,
        input_columns: Any = None,
        output_columns: Any = None,
        num_parallel_workers: Any = None,
    ) -> Dataset:
        inputs = self._columns[:1] if input_columns is None else _names(input_columns)
        outputs = inputs if output_columns is None else _names(output_columns)
        if len(outputs) == len(inputs):
            columns = [dict(zip(inputs, outputs, strict=True)).get(c, c) for c in self._columns]
        else:
            columns = outputs + [column for column in self._columns if column not in inputs]
        positions = [self._columns.index(column) for column in inputs]

        def mapped(row: Row) -> Row:
            values = tuple(row[position] for position in positions)
            for operation in operations if isinstance(operations, list) else [operations]:
                result = operation(*values)
                values = result if isinstance(result, tuple) else (result,)
            named = dict(zip(self._columns, row, strict=True))
            named.update(zip(outputs, _row(values, len(outputs)), strict=True))
            return tuple(named[column] for column in columns)

        return self._derived(lambda: map(mapped, self._rows()), columns=columns)

    def create_tuple_iterator(
        self, columns: Any = None, num_epochs: int = -1, output_numpy: bool = False
    ) -> Iterator[Any]:
        positions = [self._columns.index(column) for column in _names(columns or self._columns)]
        convert: Any = np.asarray if output_numpy else Tensor
        epochs = itertools.count(1)

        def start() -> Iterator[Any]:
            if 0 < num_epochs < next(epochs):
                raise RuntimeError(f"this iterator was made with num_epochs={num_epochs}")
            return ([convert(row[position]) for position in positions] for row in self._rows())

        return _Epochs(start)

    def create_dict_iterator(self, num_epochs: int = -1, output_numpy: bool = False) -> Any:
        rows = self.create_tuple_iterator(None, num_epochs, output_numpy)
        return _Epochs(lambda: (dict(zip(self._columns, row, strict=True)) for row in rows))

    def __iter__(self) -> Iterator[Any]:
        return self.create_tuple_iterator(num_epochs=1)


class GeneratorDataset(Dataset):
    def __init__(
        self,
        source: Any,
        column_names: Any,
        *,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
    ) -> None:
        """A source that can be indexed is shuffled by default, and no other can be."""
        columns = _names(column_names)
        is_indexed = hasattr(source, "__getitem__") and hasattr(source, "__len__")
        if not is_indexed and not callable(source) and not isinstance(source, Iterable):
            raise TypeError("`source` must be callable, iterable or indexable")
        if isinstance(source, Iterator) and not is_indexed and not hasattr(source, "__len__"):
            # Counting its rows, or a first epoch, would use it up.
            source = list(source)

        def items() -> Iterable[Any]:
            if not is_indexed:
                return source() if callable(source) else source  # type: ignore[no-any-return]
            order = range(len(source)) if shuffle is False else random.permutation(len(source))
            return (source[int(position)] for position in order)

        def rows() -> Iterator[Row]:
            return (_row(x, len(columns)) for x in itertools.islice(items(), num_samples or None))

        def size() -> int:
            if not hasattr(source, "__len__"):
                return sum(1 for _ in rows())
            return min(len(source), num_samples or len(source))

        super().__init__(rows, columns, size)


class NumpySlicesDataset(GeneratorDataset):
    def __init__(
        self,
        data: Any,
        column_names: Any = None,
        num_samples: int | None = None,
        num_parallel_workers: int = 1,
        shuffle: bool | None = None,
    ) -> None:
        if isinstance(data, dict):
            column_names, data = column_names or list(data), tuple(data.values())
        arrays = [np.asarray(column) for column in (data if isinstance(data, tuple) else (data,))]
        if len({len(array) for array in arrays}) != 1:
            raise ValueError("the columns must have one length")
        names = column_names or [f"column_{position}" for position in range(len(arrays))]
        rows = list(zip(*arrays, strict=True))
        super().__init__(rows, names, num_samples=num_samples, shuffle=shuffle)
