"""A table in memory, whose cells stay as they were read."""

import json
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from likewise.errors import InputError, listing, suggestion


class _Absent:
    """A key that a JSON object lacks, which is not the same as its being null."""


ABSENT: Any = _Absent()


def folded(name: str) -> str:
    """A name without its differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def as_text(value: object) -> str:
    """A cell as a person would type it; empty where there is no value."""
    if isinstance(value, str):
        return value
    if value is None or value is ABSENT or value != value:  # NaN differs from itself
        return ""
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


@dataclass(frozen=True)
class Column:
    name: str
    cells: Any  # a list, or an Arrow array
    from_csv: bool = False  # the user's own CSV cells go back into a CSV untouched
    formats: Mapping[int, str] = field(default_factory=dict)  # a workbook's number formats, by row
    kind: type = str  # of the values, should there be none

    def values(self) -> list[Any]:
        return self.cells if isinstance(self.cells, list) else self.cells.to_pylist()

    def take(self, rows: Sequence[int]) -> "Column":
        cells = [self.cells[row] for row in rows] if isinstance(self.cells, list) else self.cells.take(list(rows))
        formats = {new: self.formats[old] for new, old in enumerate(rows) if old in self.formats}
        return replace(self, cells=cells, formats=formats)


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

    def __post_init__(self) -> None:
        places: dict[str, int] = {}
        for place, name in enumerate(self.names, 1):
            if name and places.setdefault(name, place) != place:
                raise InputError(
                    f"Columns {places[name]} and {place} of {self.title} are both called {name!r}. Rename one of them."
                )

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> Column | None:
        """The column of this name or, failing that, the one that differs only in case and spacing."""
        matches = [column for column in self.columns if column.name == name]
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
        return replace(self, columns=[column.take(rows) for column in self.columns])

    def without(self, names: Iterable[str]) -> "Table":
        unwanted = set(names)
        return replace(self, columns=[column for column in self.columns if column.name not in unwanted])

    def renamed(self, new_names: Mapping[str, str]) -> "Table":
        return replace(self, columns=[replace(c, name=new_names.get(c.name, c.name)) for c in self.columns])

    def extended(self, columns: Sequence[Column]) -> "Table":
        """With more columns. One whose name is taken moves aside; see `make_room`."""
        kept = self.renamed(make_room(self.names, [column.name for column in columns]))
        return replace(kept, columns=[*kept.columns, *columns])


def make_room(names: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """New names for the columns that hold a wanted name: NAME_previous, then NAME_previous_2 and so on."""
    taken, new_names = {folded(name) for name in names}, {}
    for name in names:
        if folded(name) in wanted:
            new_name, count = f"{name.strip()}_previous", 1
            while folded(new_name) in taken:
                count += 1
                new_name = f"{name.strip()}_previous_{count}"
            taken.add(folded(new_name))
            new_names[name] = new_name
    return new_names


def unique_names(table: Table) -> list[str]:
    """For formats that look columns up by name, and so cannot have two without one."""
    names = table.names
    return [name or f"column_{place}" for place, name in enumerate(names, 1)] if names.count("") > 1 else names


def unescaped(text: str) -> str:
    return text[1:] if text[:2] in ("'=", "'+", "'-", "'@", "'\t", "'\r") else text
