"""A table in memory, whose cells stay as they were read."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from likewise.errors import InputError, listing, suggestion
from likewise.remarks import remark
from likewise.tables.cells import is_pandas_missing, take_cells, values_of

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?")
FORMULA = re.compile(r"[\t\r]*[=+@-][\W_]*[^\W_]")  # a sign, and later a letter or digit for it to work on


class _Absent:
    """A key that a JSON object lacks, which is not the same as its being null."""


ABSENT: Any = _Absent()


class NameList(list[Any]):
    """A cell that is a list where the format has lists, and `a; b` elsewhere."""


def folded(name: str) -> str:
    """A name without its differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def as_text(value: object) -> str:
    """A cell as a person would type it; empty where there is no value."""
    if isinstance(value, str):
        return value
    if value is None or value is ABSENT or is_pandas_missing(value) or value != value:  # NaN differs from itself
        return ""
    if isinstance(value, NameList):
        return "; ".join(map(as_text, value)) or "none"
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def would_run(text: str) -> bool:
    """Whether a spreadsheet takes this text in a CSV for a formula."""
    return bool(FORMULA.match(text)) and not NUMBER.fullmatch(text)


def unescaped(text: str) -> str:
    """Without the apostrophe that a CSV output puts before such a text."""
    return text[1:] if text.startswith("'") and would_run(text[1:]) else text


@dataclass(frozen=True)
class Origin:
    """Where a column stood in its worksheet, and what it held beside values, by the worksheet's row numbers."""

    place: int
    header: int
    rows: Sequence[int]  # a range, as long as they are all there and in order
    formulas: Mapping[int, tuple[str, Any]]  # each with its value, or None if it was never computed
    links: Mapping[int, tuple[str, str | None]]  # each with its tip
    comments: Mapping[int, tuple[str, str]]  # each with its author


@dataclass(frozen=True)
class Column:
    name: str
    cells: Any  # see cells.py
    from_csv: bool = False  # the user's own CSV cells go back into a CSV untouched
    formats: Mapping[int, str] = field(default_factory=dict)  # a workbook's number formats, by row
    kind: type = str  # of the values, should there be none
    origin: Origin | None = None

    def values(self) -> list[Any]:
        return values_of(self.cells)

    def take(self, rows: Sequence[int]) -> "Column":
        origin = self.origin and replace(self.origin, rows=take_cells(self.origin.rows, rows))
        formats = {new: self.formats[old] for new, old in enumerate(rows) if old in self.formats}
        return replace(self, cells=take_cells(self.cells, rows), formats=formats, origin=origin)


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    title: str = "the table"  # what messages call it
    first_row: int = 1  # the number that its owner sees on the first row of data
    separator: str = ","
    sheet: str = "Sheet1"
    metadata: Any = None  # a Parquet file's, which holds a pandas index
    numbers: Sequence[int] | None = None  # where it is a part of a larger table, each row's place there
    spans_in: str | None = None  # the column in whose texts the other columns' entity spans count their places
    index: Sequence[Column] = ()  # a pandas index's named levels: no columns to a job, but written with them
    left_behind: Sequence[str] = ()  # what its file holds that no output can

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        """The column of this name or, failing that, the one that differs only in case and spacing."""
        matches = [column for column in self.columns if column.name == name]
        if len(matches) > 1:
            first, second, *_ = (place for place, other in enumerate(self.names, 1) if other == name)
            raise InputError(f"Columns {first} and {second} of {self.title} are both called {name!r}. Rename one.")
        matches = matches or [column for column in self.columns if folded(column.name) == folded(name)]
        if len(matches) > 1:
            raise InputError(
                f"In {self.title}, {name!r} could be any of the columns {listing(c.name for c in matches)}. "
                "Name one exactly, or rename the others."
            )
        return matches[0] if matches else None

    def need(self, name: str, advice: str) -> Column:
        column = self.find(name)
        if column is None:
            raise InputError(
                f"There is no column {name!r} in {self.title}, which has {listing(self.names)}."
                f"{suggestion(name, self.names)} {advice}"
            )
        return column

    def number(self, row: int) -> int:
        return row if self.numbers is None else self.numbers[row]

    def row_name(self, row: int) -> str:
        return f"row {self.number(row) + self.first_row:,} of {self.title}"

    def take(self, rows: Sequence[int]) -> "Table":
        return replace(self, columns=[c.take(rows) for c in self.columns], index=[c.take(rows) for c in self.index])

    def flattened(self) -> "Table":
        """With its index as its first columns."""
        return replace(self, columns=[*(c for c in self.index if c.name not in self.names), *self.columns], index=())

    def without(self, names: Iterable[str]) -> "Table":
        unwanted = set(names)
        return replace(self, columns=[column for column in self.columns if column.name not in unwanted])

    def renamed(self, new_names: Mapping[str, str]) -> "Table":
        columns = [replace(column, name=new_names.get(column.name, column.name)) for column in self.columns]
        return replace(self, columns=columns, spans_in=self.spans_in and new_names.get(self.spans_in, self.spans_in))

    def extended(self, columns: Sequence[Column]) -> "Table":
        """With more columns. One whose name is taken moves aside; see `make_room`."""
        kept = self.renamed(make_room(self.names, [column.name for column in columns]))
        return replace(kept, columns=[*kept.columns, *columns])


def make_room(names: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """New names for the columns that hold a wanted name: NAME_previous, then NAME_previous_2 and so on."""
    taken, new_names, wanted = {folded(name) for name in names}, {}, list(map(folded, wanted))
    for name in names:
        if folded(name) in wanted and name not in new_names:
            new_name, number = f"{name.strip()}_previous", 1
            while folded(new_name) in taken:
                number += 1
                new_name = f"{name.strip()}_previous_{number}"
            taken.add(folded(new_name))
            new_names[name] = new_name
    return new_names


def unique_names(table: Table) -> list[str]:
    """For formats that look columns up by name. A second Comment becomes Comment_2."""
    names, taken, seen = table.names, set(table.names), set()
    several_blank = names.count("") > 1
    for place, name in enumerate(table.names):
        if name in seen or (not name and several_blank):
            stem, first = (name, 2) if name else ("column", place + 1)
            names[place] = next(new for number in count(first) if (new := f"{stem}_{number}") not in taken)
            taken.add(names[place])
        seen.add(name)
    if new_names := [new for new, old in zip(names, table.names, strict=True) if old and new != old]:
        remark(f"This format cannot repeat a name, so some columns of {table.title} become {listing(new_names)}.")
    return names
