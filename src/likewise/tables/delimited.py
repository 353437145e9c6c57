"""CSV and TSV. Every cell is text, and stays the text that it was."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

from clevercsv import Detector

from likewise.errors import InputError
from likewise.tables import limits
from likewise.tables.grid import ROWS_FOR_TITLES, find_header, split_grid
from likewise.tables.table import Column, Table, as_text, folded
from likewise.tables.text import read_text

SEPARATORS = [",", ";", "\t", "|"]
CHARACTERS_FOR_DIALECT = 6000
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_delimited(path: Path, expected: Collection[str]) -> Table:
    text, title = read_text(path), str(path)
    if text[:4].lower() == "sep=" and text[4:5] in SEPARATORS:  # Excel's hint
        text, separator = text[5:], text[4]
    else:
        dialect = Detector().detect(_telling_part(text, expected), delimiters=SEPARATORS)
        usual = "\t" if path.suffix.lower() == ".tsv" else ","
        separator = dialect.delimiter if dialect and dialect.delimiter in SEPARATORS else usual
    rows, lines = _parse(text, separator, title)
    header = find_header(rows, title, expected)
    if len(rows[header]) == 1 and folded(rows[header][0]) in map(folded, expected):  # one column: a line is a cell
        (rows, lines), separator = _parse(text, "\x1f", title), ","
    _check_widths(rows[header:], lines[header:], title, expected)
    # An empty line is no row, except under a single header, where it is a blank text.
    last = max(i for i, row in enumerate(rows) if row)
    rows = [row for i, row in enumerate(rows[: last + 1]) if row or i < header or len(rows[header]) == 1]
    grid = split_grid(rows, title, expected, "")
    columns = [Column(name, cells, from_csv=True) for name, cells in zip(grid.names, grid.columns, strict=True)]
    return Table(columns, title, grid.header + 2, "," if path.suffix.lower() == ".tsv" else separator)


def _telling_part(text: str, expected: Collection[str]) -> str:
    """The header's line, if it can be told by an expected name: prose below it is full of false separators."""
    opening, edge = text[:CHARACTERS_FOR_DIALECT].replace("\0", ""), f"[{re.escape(''.join(SEPARATORS))}]"
    name = re.compile(f'(^|{edge})[" ]*({"|".join(map(re.escape, expected))})[" ]*($|{edge})', re.IGNORECASE)
    return next(
        (line for line in opening.splitlines()[:ROWS_FOR_TITLES] if expected and name.search(line)), opening or "\n"
    )


def _parse(text: str, separator: str, title: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the line on which each starts."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    rows, lines = list[list[str]](), [1]
    try:
        for row in reader:
            rows.append([] if len(row) == 1 and row[0].isspace() and rows and len(rows[0]) > 1 else row)
            lines.append(reader.line_num + 1)
    except csv.Error as error:
        where = f"line {lines[-1]:,} of {title}"
        if "field limit" in str(error):
            raise limits.past_limit(where, "cell length", limits.CELL_CHARACTERS, "Is a quote left open?") from error
        raise InputError(
            f"A quote is out of place or left open in the row that starts on {where}. "
            'A cell that starts with " must end with one, and have each " inside it doubled.'
        ) from error
    return rows, lines[:-1]


def _check_widths(rows: list[list[str]], lines: list[int], title: str, expected: Collection[str]) -> None:
    """Cells past the header must be empty. Only a last cell that we know, such as the label, may be left off."""
    width = len(rows[0])
    named = max(i for i, name in enumerate(rows[0], 1) if name.strip())
    least = named - (folded(rows[0][named - 1]) in {folded(name) for name in expected})
    for row, line in zip(rows, lines, strict=True):
        if len(row) != width and any(row) and (len(row) < least or any(cell.strip() for cell in row[width:])):
            raise InputError(
                f"Line {line:,} of {title} has {len(row)} cells, but the header has {width}. "
                'Give every row the same cells, and put "quotes" around those that hold a separator or a line break.'
            )


def write_delimited(table: Table, path: Path, separator: str) -> None:
    columns = [
        [column.name, *column.values()]
        if column.from_csv
        else [_inert(as_text(v)) for v in [column.name, *column.values()]]
        for column in table.columns
    ]
    # Without a byte-order mark, Excel reads UTF-8 as a legacy encoding.
    encoding = "utf-8" if all(cell.isascii() for cells in columns for cell in cells) else "utf-8-sig"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(zip(*columns, strict=True))


def _inert(text: str) -> str:
    """With a leading apostrophe, if a spreadsheet would run the text as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) and not NUMBER.fullmatch(text) else text
