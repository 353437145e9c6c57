"""Find the table in the rows of a CSV file or a worksheet."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from likewise.errors import InputError
from likewise.remarks import remark
from likewise.tables import limits
from likewise.tables.table import as_text, folded

ROWS_FOR_TITLES = 20


@dataclass(frozen=True)
class Grid:
    names: list[str]
    columns: list[list[Any]]
    header: int  # its index among the rows
    margin: int  # empty columns before the first


def split_grid(rows: list[list[Any]], title: str, expected: Collection[str], empty: Any) -> Grid:
    """`expected` are names that the header may hold. Short rows are filled with `empty`; unused margins are dropped."""
    header = find_header(rows, title, expected)
    if any(_filled(row) for row in rows[:header]):
        remark(f"The header of {title} is in row {header + 1}. The rows above it are taken for a title.")
    width = max(map(len, rows[header:]))
    if width > limits.COLUMNS:
        raise limits.past_limit(title, "columns", limits.COLUMNS, "Keep fewer columns.")
    names = [as_text(cell) for cell in rows[header]] + [""] * (width - len(rows[header]))
    body = rows[header + 1 :]
    columns = [[row[i] if i < len(row) else empty for row in body] for i in range(width)]
    used = [i for i in range(width) if names[i].strip() or _filled(columns[i])]
    return Grid(names[used[0] : used[-1] + 1], columns[used[0] : used[-1] + 1], header, used[0])


def find_header(rows: list[list[Any]], title: str, expected: Collection[str]) -> int:
    """The first row that holds an expected name and stands out from those above it; else the first with any cell."""
    first = next((i for i, row in enumerate(rows) if _filled(row)), None)
    if first is None:
        raise InputError(f"There is nothing in {title}. It needs a header row, then a row for each text.")
    wanted, fullest = {folded(name) for name in expected}, 0
    for i in range(first, min(len(rows), first + ROWS_FOR_TITLES)):
        filled = _filled(rows[i])
        stands_out = filled > fullest or (filled == fullest and not _filled(rows[i - 1]))
        if stands_out and any(folded(as_text(cell)) in wanted for cell in rows[i]):
            return i
        fullest = max(fullest, filled)
    return first


def _filled(cells: list[Any]) -> int:
    return sum(1 for cell in cells if as_text(cell).strip())
