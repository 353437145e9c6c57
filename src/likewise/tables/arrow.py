"""Parquet files and Arrow tables. Columns that came as Arrow arrays are never converted."""

import datetime
import json
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from likewise.errors import InputError
from likewise.tables.cells import PandasCells, plain
from likewise.tables.table import ABSENT, Column, Table, as_text, unique_names


def read_parquet(path: Path) -> Table:
    try:
        return from_arrow(parquet.ParquetFile(path).read(), str(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file ({error}). Export it again.") from error


def write_parquet(table: Table, file: BinaryIO) -> None:
    parquet.write_table(to_arrow(table), file)


def named_ranges(schema: pa.Schema) -> dict[str, range]:
    """A named pandas RangeIndex, which is stored as a description and not as a column."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    return {
        str(i["name"]): range(i["start"], i["stop"], i["step"]) for i in indexes if isinstance(i, dict) and i["name"]
    }


def from_arrow(data: pa.Table, title: str) -> Table:
    columns = [Column(name, cells) for name, cells in zip(data.column_names, data.columns, strict=True)]
    index = [Column(name, ids) for name, ids in named_ranges(data.schema).items() if len(ids) == len(data)]
    return Table(columns, title, metadata=data.schema.metadata, index=index)


def to_arrow(table: Table, *, unique: bool = True) -> pa.Table:
    """Readers of Parquet need `unique` names."""
    stored = [c.name for c in table.index if not isinstance(c.cells, range) and c.name not in table.names]
    if stored:  # a whole range stays a description
        table = table.flattened()
    names = unique_names(table) if unique else table.names
    data = pa.table([to_array(column) for column in table.columns], names, metadata=table.metadata)
    if not (described := data.schema.pandas_metadata):
        return data
    described["index_columns"] = stored or described["index_columns"]
    # pandas reads whole numbers with gaps as floats, unless it is told their type.
    known = {column.get("field_name") for column in described["columns"]}
    described["columns"] += [
        {"name": name, "field_name": name, "pandas_type": "int64", "numpy_type": "Int64", "metadata": None}
        for name, kind in zip(data.column_names, data.schema.types, strict=True)
        if kind == pa.int64() and name not in known
    ]
    return data.replace_schema_metadata({**table.metadata, b"pandas": json.dumps(described)})


def to_array(column: Column) -> pa.Array | pa.ChunkedArray:
    """A column whose values no one Arrow type can hold becomes text."""
    if isinstance(column.cells, pa.Array | pa.ChunkedArray):
        return column.cells
    if isinstance(column.cells, PandasCells) and column.cells.series.dtype.kind in "mM":
        return pa.array(column.cells.series)  # with its nanoseconds
    cells = [None if cell is ABSENT else cell for cell in column.values()]
    kinds = set(map(type, cells)) - {type(None)}
    if not kinds:
        return pa.nulls(len(cells), pa.float64() if column.kind is float else pa.string())
    if kinds == {datetime.date, datetime.datetime}:
        cells = [datetime.datetime.combine(c, datetime.time()) if type(c) is datetime.date else c for c in cells]
    try:
        array = pa.array(cells)
        is_simple = len(kinds) == 1 and kinds <= {str, int, float, bool}
        # Parquet has no place for an object without keys.
        if is_simple or ("struct<>" not in str(array.type) and _is_kept(cells, array.to_pylist())):
            return array
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    return pa.array([None if c is None else as_text(c).encode(errors="backslashreplace") for c in cells], pa.string())


def _is_kept(given: Any, back: Any) -> bool:
    """Arrow converts some mixed values in silence. An object may gain the others' keys, as nulls."""
    given = plain(given)
    if isinstance(given, dict):
        return isinstance(back, dict) and all(key in back and _is_kept(given[key], back[key]) for key in given)
    if isinstance(given, list | tuple):
        return isinstance(back, list) and len(given) == len(back) and all(map(_is_kept, given, back))
    if isinstance(given, int):  # as text, True differs from 1, and so does an id with leading zeros
        return given == back and as_text(given) == as_text(int(back) if isinstance(back, float) else back)
    return given == back or (given != given and back != back)
