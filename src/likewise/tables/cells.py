"""A column's cells are a list, a range, a pandas column or an Arrow array. The last two are converted only if read."""

from collections.abc import Collection, Sequence
from typing import Any


def is_pandas_missing(value: object) -> bool:
    return type(value).__name__ in ("NAType", "NaTType")


def plain(value: Any) -> Any:
    """A NumPy or pandas value as Python's own."""
    if is_pandas_missing(value):
        return None
    return value.tolist() if hasattr(value, "tolist") else value


class PandasCells:
    def __init__(self, series: Any) -> None:
        self.series = series

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, rows: slice | list[int]) -> "PandasCells":
        return PandasCells(self.series.iloc[rows])


def values_of(cells: Any) -> list[Any]:
    if isinstance(cells, list):
        return cells
    if isinstance(cells, range):
        return list(cells)
    if isinstance(cells, PandasCells):
        pairs = zip(cells.series.tolist(), cells.series.isna().tolist(), strict=True)
        return [None if missing else plain(cell) for cell, missing in pairs]
    try:
        return cells.to_pylist()
    except (ValueError, OverflowError):  # Python's times have no nanoseconds, and end with the year 9999
        return cells.cast(_with_times_as_text(cells.type)).to_pylist()


def _with_times_as_text(kind: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_times_as_text(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_with_times_as_text(kind.key_type), _with_times_as_text(kind.item_type))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(_with_times_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind


def take_cells(cells: Any, rows: Sequence[int]) -> Any:
    if isinstance(cells, list | range):
        return [cells[row] for row in rows]
    if isinstance(cells, PandasCells):
        return cells[list(rows)]
    import pyarrow as pa

    try:
        return cells.take(pa.array(rows, pa.int64()))
    except pa.ArrowNotImplementedError:  # as for string_view
        return pa.chunked_array([cells[row : row + 1] for row in rows], cells.type).combine_chunks()


def rows_holding(cells: Any, texts: Collection[str]) -> list[int]:
    """The rows whose cell is one of the texts."""
    if isinstance(cells, list | range):
        return [row for row, cell in enumerate(cells) if isinstance(cell, str) and cell in texts]
    if isinstance(cells, PandasCells):
        is_text = cells.series.dtype.kind in "OU"
        return cells.series.isin(texts).to_numpy(bool).nonzero()[0].tolist() if is_text else []
    import pyarrow as pa
    from pyarrow import compute

    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if kind not in (pa.string(), pa.large_string(), pa.string_view()) or not len(cells):
        return []
    cells = cells.cast(pa.large_string()) if kind == pa.string_view() else cells
    return compute.indices_nonzero(compute.is_in(cells, pa.array(list(texts)))).to_pylist()
