"""A labelled table, as the Python API returns it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from likewise.errors import InputError
from likewise.job.output import OUTPUT_COLUMNS, Output
from likewise.options import PathName
from likewise.predictions import GIVEN, keeps_probabilities
from likewise.remarks import collecting, remarks_so_far
from likewise.tables.files import check_output, read_table, write_table
from likewise.tables.frames import extend_like, take_like, with_index
from likewise.tables.table import Column, Table


@dataclass(frozen=True)
class Result:
    """A labelled table, and figures on how it was made."""

    stats: dict[str, Any]
    _data: Any = field(repr=False)
    _output: Output = field(repr=False)
    _inputs: Sequence[Path] = field(repr=False)  # the files that the job read
    _written: Path | None = field(default=None, repr=False)  # holds the rows, where `_output` has only a sample
    remarks: list[str] = field(default_factory=remarks_so_far)  # what was skipped or assumed

    @cached_property
    def _parts(self) -> tuple[Table, list[Column]]:
        columns = self._output.columns()
        if not self._written:
            return self._output.job.table, columns
        written = read_table(self._written)
        return written.without(column.name for column in columns), list(written.columns[-len(columns) :])

    @cached_property
    def table(self) -> Any:
        """The input with five more columns: a frame of the same library, or else a list of dictionaries."""
        return extend_like(self._data, *self._parts)

    @property
    def predicted(self) -> list[Any]:
        return self._parts[1][0].values()

    @property
    def labels(self) -> list[Any]:
        return self._output.job.labels.values

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Rows x `labels`, with NaN in a row that was not predicted."""
        if self._written and self._output.options.probabilities:
            return np.array([column.values() for column in self._parts[1][len(OUTPUT_COLUMNS) :]], np.float32).T
        wanted = self._output.options.probabilities
        if self._written or not keeps_probabilities(len(self._output.rows), len(self.labels), wanted=wanted):
            raise InputError("The probabilities of so large a table are kept only with probabilities=True.")
        return self._output.probabilities()

    def least_sure(self, n: int = 20) -> Any:
        """The rows most worth a second look, the least sure first."""
        confidence, decided_by = (self._parts[1][i].values() for i in (1, 3))
        rows = [row for row, value in enumerate(confidence) if value is not None and decided_by[row] != GIVEN]
        return take_like(self.table, sorted(rows, key=confidence.__getitem__)[:n])

    def save(self, path: PathName) -> None:
        """Write the table, whole or not at all, in the format that the extension names."""
        table, added = self._parts
        file = Path(path).expanduser()
        check_output(file, self._inputs)
        with collecting(self.remarks):
            write_table(with_index(self._data, table.extended(added)), file)
