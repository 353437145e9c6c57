"""--labels: names, descriptions and typical texts, from a list, a line of text or a file."""

import csv
import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from likewise.errors import InputError
from likewise.tables.files import ENDINGS, read_table, reading
from likewise.tables.frames import library_of, plain_list, to_table
from likewise.tables.table import Table, as_text, unescaped
from likewise.targets.labels import label_key

NAME_HEADERS = ("label", "labels", "name", "class", "category")


class ListedLabel(NamedTuple):
    name: Any
    description: str = ""
    examples: Sequence[str] = ()  # typical texts


def read_label_names(
    given: Any, used: Collection[str], column: str = "label", encoding: str | None = None
) -> list[tuple[Any, str]]:
    """--labels as (name, description)."""
    return [(one.name, one.description) for one in read_label_list(given, used, column, encoding)]


def read_label_list(
    given: Any, used: Collection[str], column: str = "label", encoding: str | None = None
) -> list[ListedLabel]:
    """An entry that is the key of a `used` label is a name, whatever it holds."""
    if given is None:
        return []
    named: Sequence[tuple[Any, ...]]
    if isinstance(given, Mapping):
        named = [(name, as_text(description)) for name, description in given.items()]
    elif isinstance(given, os.PathLike) or (isinstance(given, str) and _looks_like_path(given)):
        named = _from_file(Path(given).expanduser(), used, column, encoding)
    elif isinstance(given, str):
        named = [entry for line in given.splitlines() for entry in _from_line(line, used)]
    elif library_of(given) and len(getattr(given, "columns", ())) > 1:
        named = _from_table(to_table(given, "--labels"), column)
    elif (entries := plain_list(given)) and all(isinstance(entry, Mapping) for entry in entries):
        named = _from_table(to_table(entries, "--labels"), column)
    else:
        named = [(name, "") for name in entries]
    distinct: dict[str, ListedLabel] = {}
    for one in (ListedLabel(*entry) for entry in named):
        key = label_key(one.name)
        if key in distinct and distinct[key].description != one.description:
            raise InputError(
                f"--labels describes {one.name!r} twice. If these are labels with a colon in their names, "
                "give them as a CSV file with the header 'label'."
            )
        if key:
            distinct.setdefault(key, one._replace(name=one.name.strip()) if isinstance(one.name, str) else one)
    if not distinct:
        raise InputError(
            "--labels names no label. Give names with commas between them, or a file with one on each line."
        )
    return list(distinct.values())


def _looks_like_path(given: str) -> bool:
    return "," not in given and (given.lower().endswith((".txt", *ENDINGS)) or os.path.isfile(given))  # noqa: PTH113


def _described(entry: str, used: Collection[str]) -> tuple[str, str]:
    colons = [match.start() for match in re.finditer(r":\s", entry)]
    if label_key(entry) in used or not colons:
        return entry, ""
    at = next((at for at in colons if label_key(entry[:at]) in used), colons[0])
    return entry[:at], entry[at + 1 :].strip()


def _from_line(line: str, used: Collection[str]) -> list[tuple[Any, str]]:
    entries = next(csv.reader([line], skipinitialspace=True), [])
    named = [_described(entry, used) for entry in entries]
    for place in range(1, len(named)):
        (_, described), (name, description) = named[place - 1 : place + 1]
        quoted = f'"{entries[place - 1]}"' in line or f'"{name}"' in line
        is_plain = description or quoted or not label_key(name) or label_key(name) in used
        reads_on = f", {name}" in line or any(later for _, later in named[place:])
        if described and reads_on and not is_plain:
            raise InputError(
                f"In --labels, {name!r} could be a label, or the rest of the description before it. "
                'Put "quotes" around each entry, or give a file with one label on each line.'
            )
    return named


def _from_file(path: Path, used: Collection[str], column: str, encoding: str | None) -> Sequence[tuple[Any, ...]]:
    if not path.name.lower().endswith(ENDINGS):
        from likewise.tables.text import read_text

        with reading(path):
            return [_described(line, used) for line in read_text(path, encoding).splitlines()]
    table = read_table(path, [*NAME_HEADERS, column], None, encoding)
    if not any(map(table.find, [*NAME_HEADERS, column])) and len(table.columns) == 1:
        first = [] if ".json" in path.name.lower() or path.suffix.lower() == ".parquet" else table.names
        if first and label_key(_described(first[0], used)[0]) not in used:
            raise InputError(
                f"The first row of {path}, {first[0]!r}, could be a header or a label. "
                "Give the file the header 'label', in place of that row or above it."
            )
        return [_described(as_text(cell), used) for cell in [*first, *table.columns[0].values()]]
    return _from_table(table, column)


def _from_table(table: Table, column: str) -> list[ListedLabel]:
    """Rows with one name are one label, which has the descriptions and the examples of them all."""
    names = next(filter(None, map(table.find, [*NAME_HEADERS, column])), None) or table.need(
        "label", "A table of labels has the column 'label' and, if you like, 'description' and 'examples'."
    )
    others = (one.values() if one else [None] * len(table) for one in map(table.find, ("description", "examples")))
    groups: dict[str, list[tuple[Any, Any, Any]]] = {}
    for name, description, examples in zip(names.values(), *others, strict=True):
        groups.setdefault(label_key(name), []).append((name, description, examples))
    return [
        ListedLabel(
            rows[0][0],
            "; ".join(dict.fromkeys(filter(None, (as_text(description) for _, description, _ in rows)))),
            list(dict.fromkeys(text for _, _, examples in rows for text in _texts_in(examples))),
        )
        for rows in groups.values()
    ]


def _texts_in(cell: Any) -> list[str]:
    """A cell holds a list, a list as JSON, or one text on each line."""
    if isinstance(cell, str) and cell.startswith('["'):
        with suppress(ValueError):
            cell = json.loads(cell)
    if hasattr(cell, "tolist"):  # pandas holds a Parquet list as an array
        cell = cell.tolist()
    texts = map(as_text, cell) if isinstance(cell, list | tuple) else unescaped(as_text(cell)).splitlines()
    return [text.strip().encode(errors="replace").decode() for text in texts if text.strip()]
