"""Labelled rows from other tables, and the table's rows that they match."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from likewise import progress
from likewise.errors import InputError
from likewise.job.labels import label_key
from likewise.job.layout import ROW_KEY, Layout, expected_names, row_keys
from likewise.job.spans import moved_spans
from likewise.options import Options, assignments
from likewise.tables.frames import library_of, to_table
from likewise.tables.table import Table, as_text
from likewise.task import Item


@dataclass(frozen=True)
class Marked:
    """A table's rows, each with its item and its label, either of which may be None."""

    table: Table
    items: list[Item | None]
    marks: list[Any]

    def labelled(self) -> list[int]:
        return [row for row, mark in enumerate(self.marks) if mark is not None]

    def mark_for(self, row: int, item: Item | None) -> Any:
        """A row's label as it applies to the table's own copy of its text."""
        mark, own = self.marks[row], self.items[row]
        if isinstance(mark, list) and item != own:
            return moved_spans(mark, own or "", item or "", self.table.row_name(row))
        return mark


def read_marked(given: Any, flag: str, layout: Layout, options: Options) -> list[Marked]:
    found = []
    for data in _each_table(given):
        table = to_table(_with_names(data, layout), flag, [*expected_names(options), *layout.texts])
        renames = [(table.find(old), new) for old, new in assignments(options.rename, "--rename")]
        table = table.renamed({column.name: new.strip() for column, new in renames if column})
        own = layout
        if layout.kind != "pairs" and not any(map(table.find, layout.texts)) and table.find("text"):
            own = replace(layout, texts=("text",))
        advice = "Use the table's column names, or map others with --rename OLD=NEW."
        items = own.items(table, advice)
        column = table.find(layout.label) or table.find("label") or table.need(layout.label, advice)
        marked = Marked(table, items, own.marks(table, column, items))
        if not any(items[row] or table.find(ROW_KEY) for row in marked.labelled()):
            raise InputError(
                f"No row of {table.title} has both a text and a value in {column.name!r}. Label some first."
            )
        found.append(marked)
    return found


def _each_table(given: Any) -> list[Any]:
    if given is None or (isinstance(given, tuple) and not given):
        return []
    several = isinstance(given, list | tuple) and len(given) > 0
    several = several and all(isinstance(one, str | os.PathLike | Table) or library_of(one) for one in given)
    return list(given) if several else [given]


def _with_names(data: Any, layout: Layout) -> Any:
    """Rows given as (text, label) or (first, second, label) become dictionaries."""
    names = [*(layout.texts if layout.kind == "pairs" else ["text"]), layout.label]
    if isinstance(data, list | tuple) and all(isinstance(row, list | tuple) and len(row) == len(names) for row in data):
        return [dict(zip(names, row, strict=True)) for row in data]
    return data


def match_rows(own: Marked, other: Marked) -> list[list[int]]:
    """For each row of `other`, the rows of `own` with its key or, failing that, its text."""
    column = other.table.find(ROW_KEY)
    keys = [as_text(key).strip() for key in column.values()] if column else [""] * len(other.items)
    by_key: dict[str, list[int]] = {key: [] for key in keys if key}
    for row, key in enumerate(row_keys(own.table, own.items) if by_key else []):
        if key in by_key:
            by_key[key].append(row)
    by_item: dict[Item, list[int]] = {item: [] for item in other.items if item}
    for row, item in enumerate(own.items):
        if item in by_item:
            by_item[item].append(row)
    return [by_key.get(key) or by_item.get(item, []) for key, item in zip(keys, other.items, strict=True)]


def merge_examples(own: Marked, files: list[Marked]) -> tuple[list[Any], list[tuple[Item, Any]], dict[str, int]]:
    """The table's labels with those of matching examples filled in; the examples that match no row; and counts.

    The table's own labels come first, and a later file before an earlier one.
    """
    marks, counts = list(own.marks), Counter(matched=0, unmatched=0, conflicts=0)
    loose: dict[Item, list[Any]] = {}
    for file in reversed(files):
        offers: dict[int, list[Any]] = {}
        strangers: dict[Item, list[Any]] = {}
        matches, shared = match_rows(own, file), {}
        for row in file.labelled():
            counts["matched" if matches[row] else "unmatched"] += 1
            if matches[row]:
                offers.setdefault(matches[row][0], []).append(file.mark_for(row, own.items[matches[row][0]]))
                shared[matches[row][0]] = matches[row]
            elif file.items[row]:
                strangers.setdefault(file.items[row], []).append(file.marks[row])
        for first, offered in offers.items():
            tally = Counter(map(label_key, offered)).most_common(2)
            if len(tally) > 1 and tally[0][1] == tally[1][1]:  # the file cannot decide, so the labels only teach
                strangers[own.items[first]] = offered
                counts["conflicts"] += 1
                continue
            mark = next(mark for mark in offered if label_key(mark) == tally[0][0])
            earlier = {label_key(marks[row]) for row in shared[first] if marks[row] is not None}
            counts["conflicts"] += len(tally) > 1 or bool(earlier - {tally[0][0]})
            for row in shared[first]:
                marks[row] = mark if marks[row] is None else marks[row]
        loose = strangers | loose
    if files:
        progress.say(
            "Examples: {matched:,} match rows of the table, {unmatched:,} do not, {conflicts:,} conflict.".format(
                **counts
            )
        )
    return marks, [(item, mark) for item, offered in loose.items() if item for mark in offered], dict(counts)
