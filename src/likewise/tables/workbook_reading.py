"""Read a workbook's table. Cells keep their types and number formats."""

import datetime
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from likewise.errors import InputError, listing
from likewise.remarks import Remark, remark
from likewise.tables import limits
from likewise.tables.grid import ROWS_FOR_TITLES, find_header, split_grid
from likewise.tables.table import Column, Origin, Table, as_text, folded
from likewise.tables.workbook_writing import CHOICES_SHEET
from likewise.tables.worksheet import UNCOMPUTED, Contents, open_workbook

LONGEST_GAP = 100  # of empty rows or columns inside a table
ZERO_PADDED = re.compile("00+")


def read_workbook(path: Path, expected: Collection[str], sheet: str | None) -> Table:
    """A formula is read as the value that was last computed for it."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise limits.past_limit(str(path), "workbook size", limits.WORKBOOK_BYTES, "Save it as CSV.")
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # of features that we do not read
            book = open_workbook(file)
            return _read_sheet(book, _choose_sheet(book, str(path), expected, sheet), str(path), expected)
    except (InputError, OSError, MemoryError, Remark):
        raise
    except Exception as error:  # from the zip, XML and workbook readers alike
        raise InputError(
            f"{path} is damaged, has a password, or is not an xlsx workbook ({error}). Save it again as .xlsx or CSV."
        ) from error


def _choose_sheet(book: Any, title: str, expected: Collection[str], name: str | None) -> Any:
    """The named sheet; else the only one with cells, or the only one with an expected header."""
    if name is not None:
        found = [sheet for sheet in book.worksheets if folded(sheet.title) == folded(name)]
        if not found:
            raise InputError(f"There is no sheet {name!r} in {title}, which has {listing(book.sheetnames)}.")
        return found[0]
    tops = {
        sheet: {
            folded(as_text(cell)) for row in sheet.iter_rows(max_row=ROWS_FOR_TITLES, values_only=True) for cell in row
        }
        - {""}
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
    }
    filled = [sheet for sheet, cells in tops.items() if cells]
    likely = [sheet for sheet in filled if tops[sheet] & set(map(folded, expected))] or filled
    if len(likely) > 1:
        raise InputError(
            f"{title} has several sheets: {listing(sheet.title for sheet in likely)}. "
            "Choose the table's with --sheet, or save the sheet as a file of its own."
        )
    return (likely or book.worksheets)[0]


def _read_sheet(book: Any, sheet: Any, title: str, expected: Collection[str]) -> Table:
    contents = Contents(sheet, title)
    numbers = _without_long_gaps(contents.rows, "rows", title)
    places = _without_long_gaps(contents.values, "columns", title)
    if len(numbers) * len(places) > limits.WORKBOOK_CELLS:
        raise limits.past_limit(title, "workbook cells", limits.WORKBOOK_CELLS, "Save it as CSV.")
    rows = [[contents.values[place].get(number) for place in places] for number in numbers]
    header = find_header(rows, title, expected)
    for left, top, _, bottom in contents.merged:  # down only: a heading across the table is nobody's label
        if top > numbers[header] and top in contents.values[left]:
            for spanned in rows[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                spanned[bisect_left(places, left)] = contents.values[left][top]
    grid = split_grid(rows, title, expected, None)
    top, body = numbers[header], numbers[header + 1 :]
    old_rows = range(top + 1, numbers[-1] + 1) if numbers[-1] - top == len(body) else body
    columns = []
    for place, name, cells in zip(places[grid.margin :], grid.names, grid.columns, strict=False):
        forms, formulas = contents.formats[place], contents.formulas[place]
        formats = {row: forms[number] for row, number in enumerate(body) if number in forms}
        values = [None if cell is UNCOMPUTED else cell for cell in cells]
        for row, form in formats.items():
            values[row] = _as_shown(values[row], form)
        if any(cell is UNCOMPUTED for cell in cells):
            remark(
                f"Column {name!r} of {title} has formulas that were never computed, which are read as empty cells. "
                "To use their values, open the file in a spreadsheet and save it."
            )
        results = {top: name} | dict(zip(body, values, strict=True)) if formulas else {}
        # A formula that gave an empty text has been computed.
        results |= {n: "" for n in formulas if results.get(n) is None and n not in contents.values[place]}
        computed = {number: (formula, results.get(number)) for number, formula in formulas.items()}
        origin = Origin(place, top, old_rows, computed, contents.links[place], contents.comments[place])
        columns.append(Column(name, values, formats=formats, origin=origin))
    left_behind = [f"the sheet {name!r}" for name in _other_sheets(book, sheet)]
    left_behind += ["pictures or charts"] if contents.has_drawings else []
    return Table(columns, title, top + 1, sheet=sheet.title, left_behind=left_behind)


def _without_long_gaps(used: Iterable[int], kind: str, title: str) -> list[int]:
    """From 1 to the last that is used. A stray cell far away would otherwise bring a million empty rows."""
    kept: list[int] = []
    for number in sorted(used):
        start = kept[-1] + 1 if kept else 1
        if number - start > LONGEST_GAP:
            remark(
                f"The empty {kind} {start:,} to {number - 1:,} of {title} are left out. What lies past them is kept."
            )
            start = number
        kept += range(start, number + 1)
    return kept


def _other_sheets(book: Any, chosen: Any) -> list[str]:
    others = [sheet for sheet in book.worksheets if sheet is not chosen and sheet.title != CHOICES_SHEET]
    filled = [sheet for sheet in others if any(cell is not None for row in sheet.values for cell in row)]
    return [sheet.title for sheet in [*filled, *book.chartsheets]]


def _as_shown(value: Any, form: str) -> Any:
    """A workbook has no plain dates, and keeps an id's leading zeros in its format alone."""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time() and "h" not in form.lower():
        return value.date()
    return _Padded(value, len(form)) if isinstance(value, int) and ZERO_PADDED.fullmatch(form) else value


class _Padded(int):
    digits: int

    def __new__(cls, value: int, digits: int) -> "_Padded":
        number = super().__new__(cls, value)
        number.digits = digits
        return number

    def __getnewargs__(self) -> tuple[Any, ...]:
        return int(self), self.digits

    def __str__(self) -> str:
        return f"{int(self):0{self.digits}d}"
