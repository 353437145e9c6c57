"""The groups of --by: a column's values, or the days, weeks or months of its dates."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from likewise import wording
from likewise.errors import InputError, listing
from likewise.evaluation.dates import read_dates
from likewise.remarks import remark
from likewise.tables.table import Table, as_text
from likewise.targets.labels import WHOLE_NUMBER

BLANK = "(blank)"
PERIODS = {
    "day": date.isoformat,
    "week": lambda day: "{:04}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: day.isoformat()[:7],
}


@dataclass(frozen=True)
class Groups:
    columns: list[str]  # as --by names them
    periods: list[str]  # those of them that are periods of time
    values: list[tuple[str, ...]]  # of each group, in order
    of_rows: np.ndarray

    @classmethod
    def of(cls, table: Table, by: list[Any], counted: np.ndarray) -> "Groups":
        """Only the rows that are `counted` need a date that can be read."""
        columns = list(dict.fromkeys(map(str, by)))
        parts = {name: _column_and_period(table, name) for name in columns}
        cells = [_cells(table, *part, counted) for part in parts.values()]
        keys = list(zip(*cells, strict=True)) if cells else [()] * len(table)
        values = sorted(set(keys), key=lambda key: list(map(_order, key)))
        places = {key: place for place, key in enumerate(values)}
        periods = [name for name, (_, period) in parts.items() if period]
        return cls(columns, periods, values, np.array([places[key] for key in keys], int))

    def name(self, group: int) -> str | None:
        return " / ".join(self.values[group]) or None


def _column_and_period(table: Table, name: str) -> tuple[str, str]:
    column, colon, period = name.rpartition(":")
    if not colon or table.find(name):
        return name, ""
    if period.casefold() not in PERIODS:
        raise InputError(f"--by {name} names no column, and {period!r} is no period. Use one of {listing(PERIODS)}.")
    return column, period.casefold()


def _cells(table: Table, name: str, period: str, counted: np.ndarray) -> list[str]:
    column = table.need(name, "Name one of them in --by.")
    texts = [as_text(cell).strip() for cell in column.values()]
    blank = sum(not texts[row] for row in np.flatnonzero(counted))
    if blank == counted.sum():
        raise InputError(f"The column {column.name!r} is empty in every labelled row. Name another in --by.")
    if blank:
        remark(f"The group {BLANK} holds {wording.counted(blank, 'row')} with nothing in {column.name!r}.")
    if period:
        days = read_dates([text if keep else "" for text, keep in zip(texts, counted, strict=True)], table, column.name)
        names = {text: PERIODS[period](day) for text, day in days.items()}
        _remark_on_gaps(set(days.values()), period, column.name)
    else:  # pandas turns whole numbers into floats when one is missing
        names = {text: whole[1] if (whole := WHOLE_NUMBER.fullmatch(text)) else text for text in set(texts) if text}
    return [names.get(text, BLANK) for text in texts]


def _remark_on_gaps(days: set[date], period: str, column: str) -> None:
    every = map(date.fromordinal, range(min(days).toordinal(), max(days).toordinal()))
    if empty := sorted(set(map(PERIODS[period], every)) - set(map(PERIODS[period], days))):
        remark(f"Some {period}s of {column!r} have no labelled rows, and so no shares: {listing(empty, 4)}.")


def _order(value: str) -> tuple[bool, float, str, str]:
    """Numbers by size, then words, and the blank group last."""
    try:
        number = float(value)
    except ValueError:
        number = math.inf
    return value == BLANK, math.inf if math.isnan(number) else number, value.casefold(), value
