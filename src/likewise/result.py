"""A labelled table, as the Python API returns it."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from likewise.tables.files import check_writable, write_table
from likewise.tables.frames import extend_like, take_like, with_index
from likewise.tables.table import Column, Table
from likewise.task import GIVEN


@dataclass(frozen=True)
class Result:
    """A labelled table, and figures on how it was made."""

    stats: dict[str, Any]
    _data: Any = field(repr=False)
    _table: Table = field(repr=False)
    _added: list[Column] = field(repr=False)

    @cached_property
    def table(self) -> Any:
        """The input with five more columns: a frame of the same library, or else a list of dictionaries."""
        return extend_like(self._data, self._table, self._added)

    @property
    def predicted(self) -> list[Any]:
        return self._added[0].values()

    def least_sure(self, n: int = 20) -> Any:
        """The rows most worth a second look, the least sure first."""
        confidence, decided_by = self._added[1].values(), self._added[3].values()
        rows = [row for row, value in enumerate(confidence) if value is not None and decided_by[row] != GIVEN]
        return take_like(self.table, sorted(rows, key=confidence.__getitem__)[:n])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table, whole or not at all, in the format that the extension names."""
        check_writable(Path(path), [Path(self._data)] if isinstance(self._data, str | os.PathLike) else [])
        write_table(with_index(self._data, self._table.extended(self._added)), Path(path))
