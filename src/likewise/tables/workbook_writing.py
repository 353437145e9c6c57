"""Write a workbook. Cells keep their types, number formats, links and comments; text never becomes a formula."""

import datetime
import io
import math
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, BinaryIO

import xlsxwriter
from openpyxl.utils.datetime import to_excel

from likewise.remarks import remark
from likewise.tables import limits
from likewise.tables.formulas import Moves
from likewise.tables.table import ABSENT, Column, Origin, Table, as_text

CHOICES_SHEET = "likewise choices"
CREATED = datetime.datetime(2000, 1, 1)  # so that the same table gives the same bytes
EXACT_DIGITS = 15  # Excel rounds longer numbers
DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def check_fits_workbook(table: Table, more_columns: int = 0) -> None:
    advice = "Write CSV or Parquet instead."
    if len(table) >= limits.SHEET_ROWS:
        raise limits.past_limit(table.title, "rows in a worksheet", limits.SHEET_ROWS - 1, advice)
    if len(table.columns) + more_columns > limits.SHEET_COLUMNS:
        where = f"{table.title}, with the columns that likewise adds,"
        raise limits.past_limit(where, "columns in a worksheet", limits.SHEET_COLUMNS, advice)
    for column in table.columns:
        for row, cell in enumerate(column.values()):
            if len(as_text(cell)) > limits.SHEET_CELL_CHARACTERS:
                where = f"column {column.name!r} in {table.row_name(row)}"
                raise limits.past_limit(where, "cell length in a worksheet", limits.SHEET_CELL_CHARACTERS, advice)


def write_workbook(table: Table, file: BinaryIO, choices: Mapping[str, Sequence[object]]) -> list[str]:
    """`choices` gives columns a drop-down list, which still accepts other values. Returns what could not be kept."""
    check_fits_workbook(table)
    packed = io.BytesIO()
    book = xlsxwriter.Workbook(packed, {"use_zip64": True, "in_memory": True})  # needs no temporary folder
    book.set_properties({"created": CREATED})
    writer = _SheetWriter(book, table)
    for place, column in enumerate(table.columns):
        writer.write_column(place, column, choices.get(column.name, []))
    book.close()
    file.write(packed.getbuffer())
    return [f"{what} ({count:,})" for what, count in writer.lost.items()]


def _sheet_name(name: str) -> str:
    units = re.sub(r"[\[\]:*?/\\]", " ", name).encode("utf-16-le", "ignore")[: 2 * limits.SHEET_NAME_CHARACTERS]
    allowed = units.decode("utf-16-le", "ignore").strip("'")
    allowed = "Sheet1" if allowed.lower() in ("", CHOICES_SHEET) else allowed
    if allowed != name:
        remark(f"Excel does not allow the sheet name {name!r}, so it becomes {allowed!r}.")
    return allowed


class _SheetWriter:
    def __init__(self, book: Any, table: Table) -> None:
        self.book, self.moves = book, Moves(table)
        self.sheet = book.add_worksheet(_sheet_name(table.sheet))
        self.sheet.freeze_panes(1, 0)
        self.styles: dict[tuple, Any] = {(None, False, False): None}
        self.lost = Counter[str]()

    def write_column(self, place: int, column: Column, choices: Sequence[object]) -> None:
        values, origin = [column.name, *column.values()], column.origin
        longest = max(len(as_text(cell)) for cell in [*values[:201], *choices])
        self.sheet.set_column(place, place, min(longest + 2, 90))
        old_rows = [origin.header, *origin.rows] if origin else []
        for row, value in enumerate(values):
            linked = bool(
                origin and old_rows[row] in origin.links and self._link(row, place, *origin.links[old_rows[row]])
            )
            style = self._style(column.formats.get(row - 1) or DATE_FORMATS.get(type(value)), row == 0, linked)
            _write_cell(self.sheet, row, place, value, style)
            if origin:
                self._formula_and_comment(row, place, value, style, origin, old_rows[row])
        if choices:
            self._drop_down(place, len(values) - 1, choices)

    def _style(self, form: str | None, bold: bool, linked: bool) -> Any:
        if (form, bold, linked) not in self.styles:
            link = {"font_color": "blue", "underline": 1} if linked else {}
            self.styles[form, bold, linked] = self.book.add_format(
                {"num_format": form or "General", "bold": bold} | link
            )
        return self.styles[form, bold, linked]

    def _link(self, row: int, place: int, target: str, tip: str | None) -> bool:
        if target.startswith("#"):
            inside = self.moves.reference(target[1:])
            target = f"internal:{inside}" if inside else ""
        elif not re.match(r"\w[\w+.-]+:", target):  # a file's path
            target = f"external:{target}"
        # xlsxwriter warns of a link past Excel's limits, and raises on a kind that it does not know.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, IndexError):
            if target and self.sheet.write_url(row, place, target, tip=tip) == 0:
                return True
        self.lost["links that lead elsewhere in that workbook, or cannot be written"] += 1
        return False

    def _formula_and_comment(self, row: int, place: int, value: Any, style: Any, origin: Origin, old_row: int) -> None:
        comment, author = origin.comments.get(old_row, ("", ""))
        formula, result = origin.formulas.get(old_row, ("", None))
        if formula and as_text(result) == as_text(value):  # else the cell has been filled in since
            in_place = (row + 1, place + 1) == (old_row, origin.place)
            if moved := self.moves.formula(formula, in_place):
                self.sheet.write_formula(row, place, moved, style, _stored(value))
            elif result is None:
                comment = f"{comment}\n{formula}".strip()
                self.lost["formulas never computed that need other cells, now comments"] += 1
            else:
                self.lost["formulas that need other cells, now their values"] += 1
        if comment:
            self.sheet.write_comment(row, place, comment[: limits.SHEET_CELL_CHARACTERS], {"author": author})

    def _drop_down(self, place: int, rows: int, choices: Sequence[object]) -> None:
        lists = self.book.get_worksheet_by_name(CHOICES_SHEET) or self.book.add_worksheet(CHOICES_SHEET)
        lists.hide()
        for row, value in enumerate(choices):
            _write_cell(lists, row, place, value, None)
        cells = xlsxwriter.utility.xl_range_abs(0, place, len(choices) - 1, place)
        rule = {"validate": "list", "source": f"='{CHOICES_SHEET}'!{cells}", "show_error": False}
        self.sheet.data_validation(1, place, rows, place, rule)


def _stored(value: Any) -> Any:
    """A formula's result, as a workbook holds it."""
    if type(value) in DATE_FORMATS:
        return to_excel(value)
    return "" if value is None else value


def _write_cell(sheet: Any, row: int, place: int, value: Any, style: Any) -> None:
    if value is None or value is ABSENT or value == "":
        sheet.write_blank(row, place, None, style)
    elif isinstance(value, bool):
        sheet.write_boolean(row, place, value, style)
    elif _is_exact_number(value):
        sheet.write_number(row, place, value, style)
    elif type(value) in DATE_FORMATS and not getattr(value, "tzinfo", None) and getattr(value, "year", 1900) >= 1900:
        sheet.write_datetime(row, place, value, style)
    else:
        text = as_text(value).encode(errors="backslashreplace").decode()
        if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take this for its own markup
            sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, place, text, style)


def _is_exact_number(value: Any) -> bool:
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= EXACT_DIGITS
    return isinstance(value, float) and math.isfinite(value)
