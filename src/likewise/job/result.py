"""A labelled table, as the Python API returns it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from likewise.job.output import OUTPUT_COLUMNS
from likewise.predictions import GIVEN
from likewise.remarks import collecting, remarks_so_far
from likewise.tables.files import check_output, read_table, write_table
from likewise.tables.frames import extend_like, take_like, with_index
from likewise.tables.table import Column, Table


@dataclass(frozen=True)
class Result:
    """A labelled table, and figures on how it was made."""

    stats: dict[str, Any]
    _data: Any = field(repr=False)
    # The input and its new columns; or the file that holds them, which is read only when rows are asked for.
    _rows: tuple[Table, list[Column]] | Path = field(repr=False)
    _inputs: Sequence[Path] = field(repr=False)  # the files that the job read
    remarks: list[str] = field(default_factory=remarks_so_far)  # what was skipped or assumed

    @cached_property
    def _parts(self) -> tuple[Table, list[Column]]:
        if not isinstance(self._rows, Path):
            return self._rows
        written = read_table(self._rows)
        return written.without(OUTPUT_COLUMNS), list(written.columns[-len(OUTPUT_COLUMNS) :])

    @cached_property
    def table(self) -> Any:
        """The input with five more columns: a frame of the same library, or else a list of dictionaries."""
        return extend_like(self._data, *self._parts)

    @property
    def predicted(self) -> list[Any]:
        return self._parts[1][0].values()

    def least_sure(self, n: int = 20) -> Any:
        """The rows most worth a second look, the least sure first."""
        confidence, decided_by = (self._parts[1][i].values() for i in (1, 3))
        rows = [row for row, value in enumerate(confidence) if value is not None and decided_by[row] != GIVEN]
        return take_like(self.table, sorted(rows, key=confidence.__getitem__)[:n])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table, whole or not at all, in the format that the extension names."""
        table, added = self._parts
        file = Path(path).expanduser()
        check_output(file, self._inputs)
        with collecting(self.remarks):
            write_table(with_index(self._data, table.extended(added)), file)
