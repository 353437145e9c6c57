"""A column's dates, as exports write them. A time of day and its zone are ignored, so a date stays as it is written."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from likewise.errors import InputError
from likewise.tables.table import Table

YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)|((?:19|20)\d\d)(\d\d)(\d\d)(?:T|$)")
YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
UNIX_TIME = re.compile(r"(\d{9,10})(?:\d{3}){0,3}(?:\.\d*)?")  # in seconds, or down to nanoseconds
TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?( ?[+-]\d\d:?\d\d)?", re.IGNORECASE)
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
ADVICE = "Write dates as 2024-01-31"


def read_dates(texts: list[str], table: Table, column: str) -> dict[str, date]:
    """Of each text that is not blank."""
    distinct = [text for text in dict.fromkeys(texts) if text]
    day_first, days = _is_day_first(distinct, column), {}
    for text in distinct:
        try:
            days[text] = _date(text, day_first)
        except ValueError:
            raise InputError(
                f"Cannot read {text[:60]!r} as a date, in column {column!r} of {table.row_name(texts.index(text))}. "
                f"{ADVICE}, or leave that cell blank."
            ) from None
    return days


def _is_day_first(texts: list[str], column: str) -> bool:
    """The whole column decides whether 03/04/2024 is in March or April. Dates with full stops have the day first."""
    matches = list(filter(None, map(YEAR_LAST.match, texts)))
    if any(int(match[1]) > 12 for match in matches):
        return True
    if any(int(match[3]) > 12 for match in matches):
        return False
    if unclear := [match[0] for match in matches if match[2] != "." and int(match[1]) != int(match[3])]:
        raise InputError(
            f"Nothing in {column!r} shows whether {unclear[0]!r} has the day or the month first. {ADVICE}."
        )
    return True


def _date(text: str, day_first: bool) -> date:
    if match := YEAR_FIRST.match(text):
        return date(*map(int, filter(None, match.groups())))
    if match := YEAR_LAST.match(text):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        year = int(match[4]) if len(match[4]) == 4 else datetime.strptime(match[4], "%y").year
        return date(year, int(month), int(day))
    if match := UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(match[1]), UTC).date()
    with suppress(ValueError):  # with the month's name, in any order: 5 Jan 2024, or Wed Oct 10 20:19:24 +0000 2018
        words = re.findall(r"[a-z]+|\d+", TIME.sub(" ", text).casefold())
        (named,) = (MONTHS.index(word[:3]) + 1 for word in words if word[:3] in MONTHS)
        short, long = sorted(filter(str.isdecimal, words), key=len)
        if len(long) == 4:
            return date(int(long), named, int(short))
    raise ValueError(text)
