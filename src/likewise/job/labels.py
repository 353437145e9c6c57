"""The set of labels: which spellings mean the same, and how each is written back."""

import csv
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from likewise.errors import InputError, listing
from likewise.tables.files import EXTENSIONS, read_table, reading
from likewise.tables.frames import plain_list
from likewise.tables.limits import past_limit
from likewise.tables.table import as_text, folded

MAX_CLASSES = 1000
NAME_HEADERS = ("label", "labels", "name", "class", "category")
SHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!"}  # a failed look-up is no label
WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
# The apostrophe that we put before a would-be formula in a CSV, and a full stop after a word.
TRIMMINGS = re.compile(r"^'(?=[=+\-@])|(?<=[^\W\d]{2})\.$")


def label_key(value: object) -> str:
    """The same for all spellings of one label, and empty for a cell that holds none."""
    return _key(as_text(value))


@lru_cache(maxsize=8192)
def _key(text: str) -> str:
    key = "" if text in SHEET_ERRORS else TRIMMINGS.sub("", folded(unicodedata.normalize("NFKC", text)))
    return match[1] if (match := WHOLE_NUMBER.fullmatch(key)) else key


@dataclass(frozen=True)
class LabelSet:
    values: list[Any]  # spelt and typed as the user gave them
    descriptions: list[str]

    @cached_property
    def places(self) -> dict[str, int]:
        return {label_key(value): place for place, value in enumerate(self.values)}

    @property
    def names(self) -> list[str]:
        return [as_text(value) for value in self.values]

    def index(self, value: object) -> int | None:
        return self.places.get(label_key(value))

    def ending_with(self, value: Any) -> "LabelSet":
        """With this label last, whether it is new or not."""
        pairs = list(zip(self.values, self.descriptions, strict=True))
        place = self.index(value)
        last = (_typed_like(value, set(map(type, self.values))), "") if place is None else pairs.pop(place)
        return LabelSet(*map(list, zip(*pairs, last, strict=True)))


def gather_labels(named: list[tuple[Any, str]], *groups: Iterable[Any], own: Iterable[Any] = ()) -> LabelSet:
    """The named labels, or else all that are used, each in its commonest spelling in the first group to use it.

    `own` are the table's own labels. If they are numbers, so are those from elsewhere.
    """
    kinds = {type(value) for value in own if value is not None}
    spellings: dict[str, Any] = {}
    for group in groups:
        # 1, 1.0 and True are equal to Python, but are not the same spelling.
        counts = Counter((type(value), value.strip() if isinstance(value, str) else value) for value in group)
        for (_, value), _count in counts.most_common():
            spellings.setdefault(label_key(value), _typed_like(value, kinds))
    if named:
        kinds = {type(value) for value in spellings.values()}
        values = [_typed_like(spellings.get(label_key(name), name), kinds) for name, _ in named]
        found = LabelSet(values, [description for _, description in named])
    else:
        found = LabelSet([spellings[key] for key in sorted(spellings)], [""] * len(spellings))
    if len(found.values) > MAX_CLASSES:
        advice = f"Is the right column named by --label? It holds {listing(found.values, 3)}."
        raise past_limit(f"a set of {len(found.values):,} labels", "classes", MAX_CLASSES, advice)
    return found


def _typed_like(value: Any, kinds: set[type]) -> Any:
    """A label that is new, as a number if the others are numbers."""
    if kinds in ({int}, {float}) and (whole := re.fullmatch(r"(-?(?:0|[1-9]\d*))(\.0+)?", as_text(value))):
        return next(iter(kinds))(whole[1])
    return value


def read_label_names(given: Any, used: Collection[str]) -> list[tuple[Any, str]]:
    """--labels as (name, description). An entry that is the key of a `used` label is a name, whatever it holds."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        named = [(name, as_text(description)) for name, description in given.items()]
    elif isinstance(given, os.PathLike) or (isinstance(given, str) and _looks_like_path(given)):
        named = _from_file(Path(given).expanduser(), used)
    elif isinstance(given, str):
        rows = csv.reader(given.splitlines(), skipinitialspace=True)
        named = [_described(entry, used) for row in rows for entry in row]
    else:
        named = [(name, "") for name in plain_list(given)]
    distinct: dict[str, tuple[Any, str]] = {}
    for name, description in named:
        key = label_key(name)
        if key in distinct and distinct[key][1] != description:
            raise InputError(
                f"--labels describes {name!r} twice. If these are labels with a colon in their names, "
                "give them as a CSV file with the header 'label'."
            )
        if key:
            distinct.setdefault(key, (name.strip() if isinstance(name, str) else name, description))
    if not distinct:
        raise InputError(
            "--labels names no label. Give names with commas between them, or a file with one on each line."
        )
    return list(distinct.values())


def _looks_like_path(given: str) -> bool:
    return "," not in given and (given.lower().endswith((".txt", *EXTENSIONS)) or os.path.isfile(given))  # noqa: PTH113


def _described(entry: str, used: Collection[str]) -> tuple[str, str]:
    colons = [match.start() for match in re.finditer(r":\s", entry)]
    if label_key(entry) in used or not colons:
        return entry, ""
    at = next((at for at in colons if label_key(entry[:at]) in used), colons[0])
    return entry[:at], entry[at + 1 :].strip()


def _from_file(path: Path, used: Collection[str]) -> list[tuple[Any, str]]:
    if path.suffix.lower() not in EXTENSIONS:
        from likewise.tables.text import read_text

        with reading(path):
            return [_described(line, used) for line in read_text(path).splitlines()]
    table = read_table(path, NAME_HEADERS)
    names = next((column for name in NAME_HEADERS if (column := table.find(name))), None)
    if names is None and len(table.columns) == 1:  # no header: the first cell is a label too
        header = [] if path.suffix.lower().endswith(("json", "jsonl", "parquet")) else table.names
        return [_described(as_text(cell), used) for cell in [*header, *table.columns[0].values()]]
    names = names or table.need("label", "A table of labels has the columns 'label' and, if you like, 'description'.")
    described = table.find("description")
    descriptions = map(as_text, described.values()) if described else [""] * len(table)
    return list(zip(names.values(), descriptions, strict=True))
