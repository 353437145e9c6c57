"""A Parquet file or folder that need not fit in memory, as pieces that any machine which sees it can read."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import dataset

from likewise.errors import InputError
from likewise.tables.arrow import from_arrow
from likewise.tables.files import reading
from likewise.tables.table import Table


@dataclass(frozen=True)
class Piece:
    group: int  # a row group, counted over all files
    offset: int  # within it
    start: int  # within the table
    rows: int


def _partitioning(path: Path) -> Any:
    """Folders inside the table that are called NAME=VALUE give columns of text, so that 007 stays 007."""
    names = dict.fromkeys(one.name.partition("=")[0] for one in sorted(path.rglob("*=*")) if one.is_dir())
    return dataset.partitioning(pa.schema(dict.fromkeys(names, pa.string())), flavor="hive") if names else None


class Pieces:
    """The files of a folder follow each other by name. At most one row group is held at a time."""

    def __init__(self, path: Path) -> None:
        self.title, self._held = str(path), dict[tuple, pa.Table]()
        with reading(path), self._as_parquet():
            found = dataset.dataset(path.resolve(), format="parquet", partitioning=_partitioning(path))
            files = sorted(found.get_fragments(), key=lambda file: file.path)
            schemas = [found.schema, *(file.physical_schema for file in files)]
            self.schema = pa.unify_schemas(schemas, promote_options="permissive")
            self.groups = [group for file in files for group in file.split_by_row_group()]
        self.sizes = [group.row_groups[0].num_rows for group in self.groups]
        if not sum(self.sizes):
            raise InputError(f"There are no rows in {path}. Give a Parquet file or folder with texts in it.")

    def __len__(self) -> int:
        return sum(self.sizes)

    def __getstate__(self) -> dict:
        return vars(self) | {"_held": {}}

    @property
    def header(self) -> Table:
        return from_arrow(self.schema.empty_table(), self.title)

    def split(self, rows: int) -> list[Piece]:
        pieces, start = [], 0
        for group, size in enumerate(self.sizes):
            pieces += [Piece(group, at, start + at, min(rows, size - at)) for at in range(0, size, rows)]
            start += size
        return pieces

    def read(self, piece: Piece, columns: Sequence[str] | None = None) -> Table:
        numbers = range(piece.start, piece.start + piece.rows)
        return replace(from_arrow(self._arrow(piece, columns), self.title), numbers=numbers)

    def take(self, rows: Sequence[int], columns: Sequence[str]) -> Table:
        """`rows` are in rising order."""
        parts = []
        for piece in self.split(len(self)):
            if some := rows[bisect_left(rows, piece.start) : bisect_left(rows, piece.start + piece.rows)]:
                parts.append(self._arrow(piece, columns).take([row - piece.start for row in some]))
        return replace(from_arrow(pa.concat_tables(parts), self.title), numbers=rows)

    def _arrow(self, piece: Piece, columns: Sequence[str] | None) -> pa.Table:
        key = piece.group, columns and tuple(columns)
        if key not in self._held:
            self._held.clear()
            with self._as_parquet():
                self._held[key] = self.groups[piece.group].to_table(self.schema, columns and list(columns))
        return self._held[key].slice(piece.offset, piece.rows)

    @contextmanager
    def _as_parquet(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"Cannot read {self.title} in pieces: {error}. It must be a Parquet file, or a folder of nothing but "
                "Parquet files whose columns agree."
            ) from error
