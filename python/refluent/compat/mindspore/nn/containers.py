"""Cells that hold other cells."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from refluent.compat.mindspore.nn.cell import Cell


class _Sequence(Cell):
    def __init__(self, auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.cell_list: list[Any] = []

    def _add(self, name: str, cell: Any) -> None:
        if not isinstance(cell, Cell):
            raise TypeError("each item must be a Cell")
        self.cell_list.append(cell)
        setattr(self, name, cell)

    def _renumber(self, cells: list[Any]) -> None:
        for name in self._members:
            delattr(self, name)
        self._members, self.cell_list = (), []
        self.extend(cells)

    def append(self, cell: Any) -> None:
        self._add(str(len(self.cell_list)), cell)

    def extend(self, cells: Iterable[Any]) -> None:
        for cell in cells:
            self.append(cell)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            part = object.__new__(type(self))
            _Sequence.__init__(part, auto_prefix=False)
            part.extend(self.cell_list[index])
            return part
        return self.cell_list[index]

    def __setitem__(self, index: int, cell: Any) -> None:
        if not isinstance(cell, Cell):
            raise TypeError("each item must be a Cell")
        self.cell_list[index] = cell
        setattr(self, self._members[index], cell)

    def __len__(self) -> int:
        return len(self.cell_list)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.cell_list)


class CellList(_Sequence):
    def __init__(self, cells: Iterable[Any] = (), auto_prefix: bool = True) -> None:
        super().__init__(auto_prefix)
        self.extend(cells)

    def insert(self, index: int, cell: Any) -> None:
        self._renumber([*self.cell_list[:index], cell, *self.cell_list[index:]])


class SequentialCell(_Sequence):
    def __init__(self, *args: Any) -> None:
        super().__init__()
        cells = args[0] if len(args) == 1 and not isinstance(args[0], Cell) else args
        if isinstance(cells, dict):
            for name, cell in cells.items():
                self._add(name, cell)
        else:
            self.extend(cells)

    def construct(self, input_data: Any) -> Any:
        for cell in self.cell_list:
            input_data = cell(input_data)
        return input_data
