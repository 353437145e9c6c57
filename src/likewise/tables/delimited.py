"""CSV and TSV. Every cell is text, and stays the text that it was."""

import codecs
import csv
import io
import re
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

from clevercsv import Detector

from likewise.errors import InputError
from likewise.remarks import remark
from likewise.tables import limits
from likewise.tables.escapes import csv_columns
from likewise.tables.extras import FOOTER_ROWS, SIGNATURE, has_footer_words
from likewise.tables.grid import ROWS_FOR_TITLES, find_header, split_grid
from likewise.tables.table import Column, Table, folded
from likewise.tables.text import read_text

SEPARATORS = [",", ";", "\t", "|"]
CHARACTERS_FOR_DIALECT = 6000
WHOLE_LINE = "\x1f"  # as a separator

Parsed = tuple[list[list[str]], list[int]]  # the rows, and the line on which each starts


def read_delimited(path: Path, extension: str, expected: Collection[str], encoding: str | None) -> Table:
    text, title = read_text(path, encoding), str(path)
    if text[:4].lower() == "sep=" and text[4:5] in SEPARATORS:  # Excel's hint
        text, separator = text[5:], text[4]
    else:
        dialect = Detector().detect(_telling_part(text, expected), delimiters=SEPARATORS)
        usual = "\t" if extension == ".tsv" else ","
        separator = dialect.delimiter if dialect and dialect.delimiter in SEPARATORS else usual
    quoted = separator != "\t" or _is_quoted(text, title, expected)
    rows, lines = _parse(text, separator, title, quoted)
    header = find_header(rows, title, expected)
    if len(rows[header]) == 1 and folded(rows[header][0]) in map(folded, expected):  # one column: a line is a cell
        (rows, lines), separator = _parse(text, WHOLE_LINE, title, quoted), ","
        if quoted and any("\n" in cell for row in rows for cell in row):
            remark(f"In {title}, lines that stand between a pair of quotes are read as one text.")
    _fit_rows(rows[header:], lines[header:], separator, title, expected)
    # An empty line is no row, except under a single header, where it is a blank text.
    last = max(i for i, row in enumerate(rows) if row)
    rows = [row for i, row in enumerate(rows[: last + 1]) if row or i < header or len(rows[header]) == 1]
    grid = split_grid(rows, title, expected, "")
    columns = [Column(name, cells, from_csv=True) for name, cells in zip(grid.names, grid.columns, strict=True)]
    return Table(columns, title, grid.header + 2, "," if extension == ".tsv" else separator)


def _is_quoted(text: str, title: str, expected: Collection[str]) -> bool:
    """Many TSV files have no quoting: a row is a line, and a quote is a character like any other."""
    if not re.search(r'(^|[\t\r\n])"', text):
        return True
    by_line, _ = _parse(text, "\t", title, quoted=False)
    names = by_line[find_header(by_line, title, expected)]
    if all(name.startswith('"') for name in names if name):
        return True
    try:
        rows, lines = _parse(text, "\t", title, quoted=True)
    except InputError:
        pass
    else:
        starts = [*lines, len(by_line) + 1]
        joined = [
            (row, by_line[a - 1 : b - 1]) for row, a, b in zip(rows, starts, starts[1:], strict=False) if b > a + 1
        ]
        # Quotes have joined two rows by chance if the result is no whole row, or if each of its lines is one.
        if len(names) == 1 or not joined:
            return True
        for row, parts in joined:
            if len(row) >= len(names) and any(len(part) != len(names) for part in parts if part):
                return True
    remark(f'{title} is read as one row a line, with each " as part of its text.')
    return False


def _telling_part(text: str, expected: Collection[str]) -> str:
    """The header's line, if it can be told by an expected name: prose below it is full of false separators."""
    opening, edge = text[:CHARACTERS_FOR_DIALECT].replace("\0", ""), f"[{re.escape(''.join(SEPARATORS))}]"
    name = re.compile(f'(^|{edge})[" ]*({"|".join(map(re.escape, expected))})[" ]*($|{edge})', re.IGNORECASE)
    return next(
        (line for line in opening.splitlines()[:ROWS_FOR_TITLES] if expected and name.search(line)), opening or "\n"
    )


def _parse(text: str, separator: str, title: str, quoted: bool) -> Parsed:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    file = io.StringIO(text, newline="")
    # A header such as `text, label` shows that a space follows each separator, and may stand before a quote.
    spaced = re.match(
        rf'("[^"\n]*"|[^"\n{separator}]*)(\{separator} ("[^"\n]*"|[^"\n{separator}]*))+\r?\n', text[:10_000]
    )
    settings: dict[str, Any] = {"quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE, "strict": True}
    reader = csv.reader(
        file, delimiter=separator, skipinitialspace=bool(spaced and f'{separator} "' in text), **settings
    )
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


def _fit_rows(rows: list[list[str]], lines: list[int], separator: str, title: str, expected: Collection[str]) -> None:
    """Cells past the header must be empty. Only a last cell that we know, such as the label, may be left off.

    A footer, which ends the file or comes before a repeated header, may have any number of cells.
    """
    width = len(rows[0])
    named = max(i for i, name in enumerate(rows[0], 1) if name.strip())
    least = named - (folded(rows[0][named - 1]) in {folded(name) for name in expected})
    for at, row in enumerate(rows):
        too_long = len(row) > width and any(cell.strip() for cell in row[width:])
        if not too_long and (len(row) >= least or not any(row)):
            continue
        below = _rows_to_end(rows, at)
        is_last = at > 1 and len(below) < FOOTER_ROWS
        is_last = is_last and all(
            len(other) < max(least, 2) or has_footer_words(other) for other in below if any(other)
        )
        if is_last and too_long and SIGNATURE.fullmatch(separator.join(row)):
            row[:] = [separator.join(row)]
        elif is_last and not too_long and (_is_caption(row) or any(map(has_footer_words, [row, *below]))):
            if not has_footer_words(row):
                remark(f"Line {lines[at]:,} of {title} has fewer cells than the header. The rest are taken as empty.")
        else:
            raise InputError(
                f"Line {lines[at]:,} of {title} has {len(row)} cells, but the header has {width}. "
                'Give every row the same cells, and put "quotes" around those that hold a separator or a line break.'
            )


def _is_caption(row: list[str]) -> bool:
    return len(row) == 1 and any(map(str.isalpha, row[0]))


def _rows_to_end(rows: list[list[str]], at: int) -> list[list[str]]:
    """The first few rows between one and the end of its export."""
    return list(takewhile(lambda row: len(row) < 2 or row[1:] != rows[0][1:], rows[at + 1 : at + 1 + FOOTER_ROWS]))


def write_delimited(table: Table, file: BinaryIO, separator: str) -> None:
    columns = csv_columns(table)
    # Without a byte-order mark, Excel reads UTF-8 as a legacy encoding.
    if not all(cell.isascii() for cells in columns for cell in cells):
        file.write(codecs.BOM_UTF8)
    # A cell with tabs and line breaks can look like rows of a TSV without quoting, unless the header is quoted too.
    unclear = separator == "\t" and any("\t" in c and ("\n" in c or "\r" in c) for cells in columns for c in cells)
    text = codecs.getwriter("utf-8")(file, "backslashreplace")
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL if unclear else csv.QUOTE_MINIMAL)
    writer.writerows(zip(*columns, strict=True))
