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
from likewise.tables.arrow import from_arrow, named_ranges
from likewise.tables.files import reading
from likewise.tables.frames import take_like
from likewise.tables.table import Table

IGNORED = [".", "_", "README", "LICENSE"]  # beginnings of names
TABLE_LOGS = {"Delta Lake": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}


@dataclass(frozen=True)
class Piece:
    group: int  # a row group, counted over all files
    offset: int  # within it
    start: int  # within the table
    rows: int


def _check_plain_folder(path: Path) -> None:
    """Only a lake table's log knows which of its files still count."""
    for kind, log in TABLE_LOGS.items():
        if any(path.rglob(log)) or any(any(above.glob(log)) for above in path.resolve().parents):
            raise InputError(
                f"{path} holds files of a table in {kind} format, and some may be of rows that were changed or "
                "removed. Export the table as plain Parquet, and name that file or folder."
            )


def _partitioning(path: Path) -> Any:
    """Folders inside the table that are called NAME=VALUE give columns of text, so that 007 stays 007."""
    names = dict.fromkeys(one.name.partition("=")[0] for one in sorted(path.rglob("*=*")) if one.is_dir())
    return dataset.partitioning(pa.schema(dict.fromkeys(names, pa.string())), flavor="hive") if names else None


def _ids(file: Any) -> Iterator[dict[str, range]]:
    """For each row group, its part of a named pandas index that the file holds as a mere range."""
    ranges, start = named_ranges(file.physical_schema), 0
    for group in file.row_groups:
        yield {name: ids[start : start + group.num_rows] for name, ids in ranges.items()}
        start += group.num_rows


class Pieces:
    """The files of a folder follow each other by name. At most one row group is held at a time."""

    def __init__(self, path: Path) -> None:
        self.title, self._held = str(path), dict[tuple, pa.Table]()
        with reading(path), self._as_parquet():
            if path.is_dir():
                _check_plain_folder(path)
            found = dataset.dataset(
                path.resolve(), format="parquet", partitioning=_partitioning(path), ignore_prefixes=IGNORED
            )
            files = sorted(found.get_fragments(), key=lambda file: file.path)
            self.schema = pa.unify_schemas(
                [found.schema, *(f.physical_schema for f in files)], promote_options="permissive"
            )
            self.groups = [group for file in files for group in file.split_by_row_group()]
            self.sizes = [group.row_groups[0].num_rows for group in self.groups]
            self.ids = [ids for file in files for ids in _ids(file)] if len(files) > 1 else []
        for name in dict.fromkeys(name for ids in self.ids for name in ids if name not in self.schema.names):
            self.schema = self.schema.append(pa.field(name, pa.int64()))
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
                parts.append(take_like(self._arrow(piece, columns), [row - piece.start for row in some]))
        return replace(from_arrow(pa.concat_tables(parts), self.title), numbers=rows)

    def _arrow(self, piece: Piece, columns: Sequence[str] | None) -> pa.Table:
        key = piece.group, columns and tuple(columns)
        if key not in self._held:
            self._held.clear()
            with self._as_parquet():
                table = self.groups[piece.group].to_table(self.schema, columns and list(columns))
            for name, ids in (self.ids[piece.group] if self.ids else {}).items():
                if name in table.column_names and table[name].null_count == len(table) == len(ids):
                    table = table.set_column(table.column_names.index(name), name, pa.array(ids, table[name].type))
            self._held[key] = table
        return self._held[key].slice(piece.offset, piece.rows)

    @contextmanager
    def _as_parquet(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise InputError(
                f"Cannot read {self.title}: {str(error).rpartition('?: ')[2].rstrip('.')}. Every file in it must be "
                "whole Parquet, and each column must have one type in all. Mend or move the one that is not."
            ) from error
