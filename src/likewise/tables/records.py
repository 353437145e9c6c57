"""JSON and JSON Lines."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from likewise.errors import InputError, listing
from likewise.tables import limits
from likewise.tables.cells import plain
from likewise.tables.table import ABSENT, Column, Table, as_text, unique_names
from likewise.tables.text import read_text

SPACE = re.compile(r"\s*")


def read_json(path: Path, extension: str, encoding: str | None) -> Table:
    """Either extension may hold a list of rows, an object around one such list, or one row after another."""
    values = list(_values(read_text(path, encoding), str(path)))
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif len(values) == 1 and isinstance(values[0], dict) and extension == ".json":
        values = _unwrap(values[0], str(path))
    if not values:
        raise InputError(f"There is nothing in {path}. It needs an object for each row.")
    return from_records(values, str(path))


def _unwrap(outer: dict[str, Any], title: str) -> list[Any]:
    lists = [inner for inner in outer.values() if isinstance(inner, list) and inner and isinstance(inner[0], dict)]
    if len(lists) == 1 and not isinstance(outer.get("text"), str):
        return lists[0]
    if len(lists) > 1 and not isinstance(outer.get("text"), str):
        raise InputError(
            f"{title} holds several lists of rows, under {listing(outer)}. Save the one to label by itself."
        )
    if outer and all(isinstance(inner, list | dict) for inner in outer.values()):
        raise InputError(
            f'{title} is not a list of rows. Save it as [{{"text": ...}}, ...] (in pandas, orient="records").'
        )
    return [outer]


def _values(text: str, title: str) -> Iterator[Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            keys = [key for key, _ in pairs]
            raise ValueError(f"an object has the key {max(keys, key=keys.count)!r} twice")
        return record

    decoder, at = json.JSONDecoder(object_pairs_hook=without_repeats), 0
    while (at := SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = decoder.raw_decode(text, at)
        except RecursionError as error:
            raise _too_deep(title) from error
        except ValueError as error:
            line = getattr(error, "lineno", None) or text.count("\n", 0, at) + 1
            cause = getattr(error, "msg", error)
            raise InputError(f"Line {line:,} of {title} is not valid JSON: {cause}. Mend that line.") from error
        yield value


def from_records(records: Sequence[Any], title: str) -> Table:
    """Rows as dictionaries; a bare text stands for {"text": ...}."""
    columns: dict[str, list[Any]] = {}
    for row, record in enumerate(records):
        if isinstance(record, str | float | None):  # a missing text is None or NaN
            record = {"text": record}
        if not isinstance(record, dict):
            raise InputError(
                f'Row {row + 1:,} of {title} is a {type(record).__name__}. Each row must be a text or {{"text": ...}}.'
            )
        for key, value in record.items():
            if key not in columns:
                if len(columns) == limits.COLUMNS:
                    raise limits.past_limit(title, "columns", limits.COLUMNS, "Give the rows the same keys.")
                columns[key] = [ABSENT] * len(records)
            if isinstance(value, list | dict):
                _check_depth(value, title)
            columns[key][row] = plain(value)
    return Table([Column(str(name), cells) for name, cells in columns.items()], title)


def _check_depth(value: Any, title: str) -> None:
    level = [value]
    for _ in range(limits.NESTING):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [item for item in inner if isinstance(item, list | dict)]):
            return
    raise _too_deep(title)


def _too_deep(title: str) -> InputError:
    return limits.past_limit(title, "nesting", limits.NESTING, "Flatten its values.")


def to_records(table: Table) -> Iterator[dict[str, Any]]:
    table = table.flattened()
    names = unique_names(table)
    for cells in zip(*(column.values() for column in table.columns), strict=True):
        yield {name: cell for name, cell in zip(names, cells, strict=True) if cell is not ABSENT}


def write_json(table: Table, file: BinaryIO, *, lines: bool) -> None:
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=as_text)
    file.write(b"" if lines else b"[")
    for row, record in enumerate(to_records(table)):
        try:
            text = encoder.encode(record)
        except ValueError:
            text = encoder.encode(_finite(record))
        text = f"{text}\n" if lines else f"{',' if row else ''}\n{text}"
        # Half of a surrogate pair cannot be UTF-8; escaped, it is valid JSON again.
        file.write(text.encode(errors="backslashreplace"))
    file.write(b"" if lines else b"\n]\n")


def _finite(value: Any) -> Any:
    """JSON has no NaN, which becomes null, and no infinity, which becomes text."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(inner) for inner in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value
