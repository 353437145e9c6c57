"""What a CSV's cells become, so that no spreadsheet runs them and entity spans still slice back."""

import json
from typing import Any

from likewise.tables.table import Table, as_text, would_run


def csv_columns(table: Table) -> list[list[str]]:
    """Each column's name and cells."""
    texts = table.find(table.spans_in) if table.spans_in else None
    moved = []
    if texts and not texts.from_csv:
        moved = [row for row, cell in enumerate(texts.values(), 1) if would_run(as_text(cell))]
    columns = []
    for column in table.columns:
        cells = [column.name, *column.values()]
        if column is not texts:
            for row in moved:
                cells[row] = _moved_spans(cells[row])
        columns.append([as_text(cell) if column.from_csv else _inert(as_text(cell)) for cell in cells])
    return columns


def _inert(text: str) -> str:
    return f"'{text}" if would_run(text) else text


def _moved_spans(cell: Any) -> Any:
    """A list of spans, one character on. Any other cell stays as it is."""
    try:
        spans = json.loads(cell) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        return cell
    if not isinstance(spans, list | tuple) or not spans:
        return cell
    moved: list[Any] = []
    for span in spans:
        match span:
            case {"start": int(start), "end": int(end)}:
                moved.append({**span, "start": start + 1, "end": end + 1})
            case [int(start), int(end), str(kind)]:
                moved.append([start + 1, end + 1, kind])
            case _:
                return cell
    return moved
