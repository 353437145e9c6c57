"""All that a worksheet holds, in one pass.

openpyxl's streaming reader skips links, comments and merges, and gives either formulas or their values. Its full
reader makes an object of every cell. So this uses the parser beneath both, which is why its version is pinned.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import Any, BinaryIO

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.comments.comment_sheet import CommentSheet
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.xml.constants import ARC_WORKBOOK, COMMENTS_NS, SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring, iterparse

from likewise.tables import limits
from likewise.tables.workbook_writing import CREATED

# No program needs to escape printable ASCII, except the underscore, so col_x0020_name is meant as it stands.
ESCAPE = re.compile(r"_x(005F|007F|(?!00[2-7])[0-9A-F]{4})_", re.IGNORECASE)


class _Uncomputed:
    """Stands where a formula has no value."""

    def __str__(self) -> str:
        return "(formula)"


UNCOMPUTED = _Uncomputed()


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        """As they are stored. openpyxl drops the mark that tells the text _x000D_ from an escape."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as source:
                for _, node in iterparse(source):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


class _Parser(WorkSheetParser):
    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell = super().parse_cell(element)
        if element.find(FORMULA_TAG) is not None:
            formula = self.parse_formula(element)
            if not isinstance(formula, str):  # an array formula; of one over several cells, only values are kept
                formula = f"{{{formula.text}}}" if hasattr(formula, "text") and ":" not in formula.ref else None
            cell["formula"] = formula
            if cell["value"] is None and element.get("t") != "str":
                cell["value"] = UNCOMPUTED
        return cell


def open_workbook(file: BinaryIO) -> Any:
    reader = _Reader(file, read_only=True, data_only=True)
    reader.read()
    for sheet in reader.wb.worksheets:
        sheet.reset_dimensions()  # some programs state them wrongly
    return reader.wb


def _unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    text = ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")  # joins an emoji's halves


class Contents:
    """Each mapping is by column and then by row, both counted from 1."""

    def __init__(self, sheet: Any, title: str) -> None:
        self.values = defaultdict[int, dict[int, Any]](dict)
        self.formats = defaultdict[int, dict[int, str]](dict)
        self.formulas = defaultdict[int, dict[int, str]](dict)
        self.links = defaultdict[int, dict[int, tuple[str, str | None]]](dict)
        self.comments = defaultdict[int, dict[int, tuple[str, str]]](dict)
        parser = self._read_cells(sheet, title)
        self.rows = sorted(set[int]().union(*self.values.values()))
        self.merged = [area.bounds for area in parser.merged_cells.mergeCell] if parser.merged_cells else []
        archive, path = sheet.parent._archive, get_rels_path(sheet._worksheet_path)
        parts = list(get_dependents(archive, path)) if path in archive.namelist() else []
        self.has_drawings = any(part.Type.endswith("/drawing") for part in parts)
        self._read_links(parser.hyperlinks.hyperlink, {part.Id: part.Target for part in parts})
        for part in parts:
            if part.Type == COMMENTS_NS:
                for cell, comment in CommentSheet.from_tree(fromstring(archive.read(part.Target))).comments:
                    row, place = coordinate_to_tuple(cell)
                    self.comments[place][row] = _unescaped(comment.text), comment.author or ""
        is_ours = sheet.parent.properties.created == CREATED
        if not is_ours and ARC_WORKBOOK in archive.namelist() and b'fullCalcOnLoad="1"' in archive.read(ARC_WORKBOOK):
            self._mark_placeholders()

    def _read_cells(self, sheet: Any, title: str) -> Any:
        book, seen = sheet.parent, 0
        with sheet._get_source() as source:
            parser = _Parser(
                source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
            )
            for row, cells in parser.parse():
                if (seen := seen + len(cells) + 1) > limits.WORKBOOK_CELLS:
                    raise limits.past_limit(title, "workbook cells", limits.WORKBOOK_CELLS, "Save it as CSV.")
                for cell in cells:
                    place, value = cell["column"], cell["value"]
                    if formula := cell.pop("formula", None):
                        self.formulas[place][row] = formula
                    if isinstance(value, str):
                        self.values[place][row] = _unescaped(value)
                    elif value is not None:
                        self.values[place][row] = value
                        if (form := ReadOnlyCell(sheet, **cell).number_format) != "General":
                            self.formats[place][row] = form
        return parser

    def _read_links(self, links: list[Any], targets: dict[str, str]) -> None:
        for link in links:
            target = targets.get(link.id, "") + (f"#{link.location}" if link.location else "")
            left, top, right, bottom = range_boundaries(link.ref)
            for place in self.values.keys() & range(left or 1, (right or limits.SHEET_COLUMNS) + 1):
                for row in self.rows[
                    bisect_left(self.rows, top or 1) : bisect_right(self.rows, bottom or self.rows[-1])
                ]:
                    self.links[place][row] = target, link.tooltip

    def _mark_placeholders(self) -> None:
        """XlsxWriter, and so pandas, stores 0 for every formula and asks the spreadsheet to compute them."""
        cells = [(self.values.get(place, {}), row) for place, formulas in self.formulas.items() for row in formulas]
        if all(type(values.get(row)) is int and values[row] == 0 for values, row in cells):
            for values, row in cells:
                values[row] = UNCOMPUTED
