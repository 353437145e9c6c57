"""Parquet files and Arrow tables. Columns that came as Arrow arrays are never converted."""

import json
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from likewise.errors import InputError
from likewise.tables.table import ABSENT, Column, Table, as_text, unique_names


def read_parquet(path: Path) -> Table:
    try:
        return from_arrow(parquet.ParquetFile(path).read(), str(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Export it again.") from error


def write_parquet(table: Table, path: Path) -> None:
    parquet.write_table(to_arrow(table), path)


def from_arrow(data: pa.Table, title: str) -> Table:
    columns = [Column(name, cells) for name, cells in zip(data.column_names, data.columns, strict=True)]
    return Table(columns, title, metadata=data.schema.metadata)


def to_arrow(table: Table) -> pa.Table:
    data = pa.table([to_array(column) for column in table.columns], unique_names(table), metadata=table.metadata)
    if not (described := data.schema.pandas_metadata):
        return data
    # pandas reads whole numbers with gaps as floats, unless it is told their type.
    known = {column.get("field_name") for column in described["columns"]}
    described["columns"] += [
        {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "Int64", "metadata": None}
        for name, kind in zip(data.column_names, data.schema.types, strict=True)
        if kind == pa.int64() and name not in known
    ]
    return data.replace_schema_metadata({**table.metadata, b"pandas": json.dumps(described)})


def to_array(column: Column) -> pa.Array | pa.ChunkedArray:
    """A column of mixed types, which Arrow cannot hold, becomes text."""
    if isinstance(column.cells, pa.Array | pa.ChunkedArray):
        return column.cells
    cells = [None if cell is ABSENT else cell for cell in column.values()]
    if all(cell is None for cell in cells):
        return pa.nulls(len(cells), pa.float64() if column.kind is float else pa.string())
    try:
        array = pa.array(cells)
        if "struct<>" not in str(array.type):  # Parquet has no place for an object without keys
            return array
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return pa.array([None if c is None else as_text(c).encode(errors="backslashreplace") for c in cells], pa.string())
