"""What Python callers pass in, as a `Table`; and the way back to the same kind of object."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from likewise.errors import InputError, listing
from likewise.tables.cells import PandasCells, plain, take_cells
from likewise.tables.files import read_table
from likewise.tables.records import from_records, to_records
from likewise.tables.table import Column, Table, make_room


def library_of(data: object) -> str:
    """Tells pandas, polars and pyarrow objects apart without importing any of them."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow") if name in libraries), "")


def as_frame(data: Any) -> Any:
    """A series or array becomes a frame of its own library; anything else stays as it is."""
    if library_of(data) == "polars" and hasattr(data, "collect"):
        return data.collect()
    if not library_of(data) or hasattr(data, "columns"):
        return data
    if library_of(data) == "pyarrow":
        import pyarrow as pa

        return pa.table({"text": data})
    if hasattr(data, "to_frame"):
        return data.to_frame(name=data.name or "text")
    import pandas as pd

    return pd.DataFrame({"text": data})  # such as a Categorical


def to_table(
    data: Any, title: str, expected: Collection[str] = (), sheet: str | None = None, encoding: str | None = None
) -> Table:
    data = as_frame(data)
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return read_table(Path(data).expanduser(), expected, sheet, encoding)
    if library_of(data) == "pandas":
        return with_index(data, Table([Column(str(name), PandasCells(cells)) for name, cells in data.items()], title))
    if library_of(data):
        from likewise.tables.arrow import from_arrow

        return from_arrow(data.to_arrow() if library_of(data) == "polars" else data, title)
    if isinstance(data, Mapping):
        return _from_mapping(data, title)
    if not isinstance(data, Iterable) or isinstance(data, bytes | set):
        raise InputError(f"Cannot read {title} from a {type(data).__name__}. Pass a list, a data frame or a path.")
    return from_records(plain_list(data), title)


def plain_list(values: Any) -> list[Any]:
    """Any sequence, or a frame's only column, as a list of Python's own values. What pandas calls missing is None."""
    if library_of(values):
        table = to_table(values, "the frame")
        if len(table.columns) != 1:
            raise InputError(f"One column of values is needed, but the frame has {listing(table.names)}. Pass one.")
        return table.columns[0].values()
    if getattr(values, "shape", ())[1:] == (1,):
        values = values[:, 0]
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            values = getattr(values, method)()
            break
    return [plain(value) for value in values]


def _from_mapping(data: Mapping[Any, Any], title: str) -> Table:
    """Either {column: values} or {text: label}."""
    if not any(isinstance(value, Iterable) and not isinstance(value, str) for value in data.values()):
        return Table([Column("text", list(data)), Column("label", plain_list(data.values()))], title)
    columns = [Column(str(name), plain_list(values)) for name, values in data.items()]
    if len({len(column.cells) for column in columns}) > 1:
        sizes = ", ".join(f"{column.name} has {len(column.cells):,}" for column in columns)
        raise InputError(f"The columns of {title} differ in length: {sizes}. Give each a value for every row.")
    return Table(columns, title)


def extend_like(data: Any, table: Table, added: Sequence[Column]) -> Any:
    """`data`, which `table` was made from, with more columns. Frames keep their kind; the rest give dictionaries."""
    data = as_frame(data)
    if not library_of(data):
        return list(to_records(table.extended(added)))
    new_names = make_room(table.names, [column.name for column in added])
    if library_of(data) == "pandas":
        return data.rename(columns=new_names).assign(**{column.name: _to_pandas(column) for column in added})
    from likewise.tables.arrow import to_array, to_arrow

    if library_of(data) == "pyarrow":
        return to_arrow(table.extended(added), unique=False)
    import polars as pl

    extended = data.rename(new_names)
    return extended.with_columns(pl.Series(column.name, to_array(column)) for column in added)


def with_index(data: Any, table: Table) -> Table:
    """With the named levels of a pandas index, which a file gets as its first columns."""
    if library_of(data) != "pandas":
        return table
    levels = [data.index.get_level_values(place) for place, name in enumerate(data.index.names) if name]
    return replace(table, index=[Column(str(level.name), PandasCells(level.to_series())) for level in levels])


def _to_pandas(column: Column) -> Any:
    import pandas as pd

    kinds = {type(cell) for cell in column.cells} - {type(None)} or {column.kind}
    types = {int: "Int64", bool: "boolean", float: "float64", str: None}
    return pd.Series(column.cells, dtype=types.get(kinds.pop(), object) if len(kinds) == 1 else object).values


def take_like(data: Any, rows: list[int], names: Sequence[str] | None = None) -> Any:
    """Some rows of a frame or a list. Of a frame, `names` keeps only some columns."""
    data = as_frame(data)
    match library_of(data):
        case "pandas":
            return data.iloc[rows, [i for i, name in enumerate(data.columns) if names is None or str(name) in names]]
        case "polars":
            return data.select(data.columns if names is None else names)[rows]
        case "pyarrow":
            import pyarrow as pa

            some = data.select([i for i, name in enumerate(data.column_names) if names is None or name in names])
            return pa.Table.from_arrays([take_cells(cells, rows) for cells in some.columns], schema=some.schema)
    return [data[row] for row in rows]
