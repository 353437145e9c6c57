"""Excel workbooks. Cells keep their types and number formats, and text is never written as a formula."""

import datetime
import math
import re
import warnings
import zipfile
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import openpyxl
import xlsxwriter
from openpyxl.utils.escape import unescape

from likewise.errors import InputError, listing
from likewise.tables import limits
from likewise.tables.grid import split_grid
from likewise.tables.table import ABSENT, Column, Table, as_text, folded

CHOICES_SHEET = "likewise choices"
EXACT_DIGITS = 15  # Excel rounds longer numbers
DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
ZERO_PADDED = re.compile("00+")


def read_workbook(path: Path, expected: Collection[str], sheet: str | None) -> Table:
    """A formula is read as the value that was last computed for it."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise limits.past_limit(str(path), "workbook size", limits.WORKBOOK_BYTES, "Save it as CSV.")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of features that we do not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return _read_sheet(_choose_sheet(book, str(path), expected, sheet), str(path), expected)
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # from the zip, XML and workbook readers alike
        raise InputError(
            f"{path} is damaged, has a password, or is not an xlsx workbook ({error}). Save it again as .xlsx or CSV."
        ) from error


def _choose_sheet(book: Any, title: str, expected: Collection[str], name: str | None) -> Any:
    """The named sheet; else the only one with cells, or the only one with an expected header."""
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
    if name is not None:
        found = [sheet for sheet in book.worksheets if folded(sheet.title) == folded(name)]
        if not found:
            raise InputError(f"There is no sheet {name!r} in {title}, which has {listing(book.sheetnames)}.")
        return found[0]
    tops = {
        sheet: {folded(as_text(cell)) for row in sheet.iter_rows(max_row=20, values_only=True) for cell in row} - {""}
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


def _read_sheet(sheet: Any, title: str, expected: Collection[str]) -> Table:
    rows: list[list[Any]] = []
    formats: dict[int, dict[int, str]] = {}
    seen = 0
    for number, cells in enumerate(sheet.iter_rows()):
        seen += len(cells) + 1
        if seen > limits.WORKBOOK_CELLS:
            raise limits.past_limit(title, "workbook cells", limits.WORKBOOK_CELLS, "Save it as CSV.")
        row = [unescape(cell.value) if isinstance(cell.value, str) else cell.value for cell in cells]
        while row and row[-1] is None:
            row.pop()
        for place, value in enumerate(row):
            if value is not None and not isinstance(value, str) and cells[place].number_format != "General":
                formats.setdefault(place, {})[number] = cells[place].number_format
        rows.append(row)
    while rows and not rows[-1]:
        rows.pop()
    grid = split_grid(rows, title, expected, None)
    columns = []
    for place, (name, values) in enumerate(zip(grid.names, grid.columns, strict=True), grid.margin):
        own = {row - grid.header - 1: form for row, form in formats.get(place, {}).items() if row > grid.header}
        for at, form in own.items():
            values[at] = _as_shown(values[at], form)
        columns.append(Column(name, values, formats=own))
    return Table(columns, title, grid.header + 2, sheet=sheet.title)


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

    def __str__(self) -> str:
        return f"{int(self):0{self.digits}d}"


def check_fits_workbook(table: Table) -> None:
    advice = "Write CSV or Parquet instead."
    if len(table) >= limits.SHEET_ROWS:
        raise limits.past_limit(table.title, "rows in a worksheet", limits.SHEET_ROWS - 1, advice)
    for column in table.columns:
        for row, cell in enumerate(column.values()):
            if len(as_text(cell)) > limits.SHEET_CELL_CHARACTERS:
                where = f"column {column.name!r} in {table.row_name(row)}"
                raise limits.past_limit(where, "cell length in a worksheet", limits.SHEET_CELL_CHARACTERS, advice)


def write_workbook(table: Table, path: Path, choices: Mapping[str, Sequence[object]]) -> None:
    """`choices` gives columns a drop-down list, which still accepts other values."""
    check_fits_workbook(table)
    book = xlsxwriter.Workbook(path, {"use_zip64": True})
    book.set_properties({"created": datetime.datetime(2000, 1, 1)})  # the same table gives the same bytes
    sheet, bold = book.add_worksheet(table.sheet), book.add_format({"bold": True})
    styles: dict[str | None, Any] = {None: None}
    sheet.freeze_panes(1, 0)
    for place, column in enumerate(table.columns):
        sheet.write_string(0, place, column.name, bold)
        values = column.values()
        longest = max(len(as_text(cell)) for cell in [column.name, *values[:200], *choices.get(column.name, [])])
        sheet.set_column(place, place, min(longest + 2, 90))
        for row, value in enumerate(values):
            form = column.formats.get(row) or DATE_FORMATS.get(type(value))
            if form not in styles:
                styles[form] = book.add_format({"num_format": form})
            _write_cell(sheet, row + 1, place, value, styles[form])
        if choices.get(column.name):
            lists = book.get_worksheet_by_name(CHOICES_SHEET) or book.add_worksheet(CHOICES_SHEET)
            lists.hide()
            for row, value in enumerate(choices[column.name]):
                _write_cell(lists, row, place, value, None)
            cells = xlsxwriter.utility.xl_range_abs(0, place, len(choices[column.name]) - 1, place)
            rule = {"validate": "list", "source": f"='{CHOICES_SHEET}'!{cells}", "show_error": False}
            sheet.data_validation(1, place, len(table), place, rule)
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from error


def _write_cell(sheet: Any, row: int, place: int, value: Any, style: Any) -> None:
    if value is None or value is ABSENT or value == "":
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, place, value)
    elif _is_exact_number(value):
        sheet.write_number(row, place, value, style)
    elif type(value) in DATE_FORMATS and not getattr(value, "tzinfo", None) and getattr(value, "year", 1900) >= 1900:
        sheet.write_datetime(row, place, value, style)
    else:
        text = as_text(value).encode(errors="backslashreplace").decode()
        if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take this for its own markup
            sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, place, text)


def _is_exact_number(value: Any) -> bool:
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= EXACT_DIGITS
    return isinstance(value, float) and math.isfinite(value)
