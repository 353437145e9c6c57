"""Labelled rows from other tables, and the table's rows that they match."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from likewise import progress
from likewise.errors import InputError, suggestion
from likewise.job.layout import Layout, open_table
from likewise.job.matching import ROW_KEY, match_rows
from likewise.job.where import rows_where
from likewise.options import TaskOptions, assignments
from likewise.predictions import Item
from likewise.remarks import remark
from likewise.tables.frames import library_of
from likewise.tables.table import Table
from likewise.targets.base import Target
from likewise.targets.labels import unpadded_key

CORRECTION, ERROR_CHANCE = "correction", "error_chance"  # columns of a sheet from `check`


@dataclass(frozen=True)
class Marked:
    """A table's rows, each with its item and its label, either of which may be None."""

    target: Target
    table: Table
    items: list[Item | None]
    marks: list[Any]
    replaced: list[Any] | None = (
        None  # where the marks are corrections: the label that each replaces, if that is stated
    )

    @classmethod
    def read(cls, table: Table, layout: Layout, items: list[Item | None], missing: Any, column: Any = None) -> "Marked":
        return cls(
            layout.target, table, items, layout.marks(table, column or layout.label_column(table), items, missing)
        )

    def labelled(self) -> list[int]:
        return [row for row, mark in enumerate(self.marks) if mark is not None]

    def only(self, chosen: list[bool]) -> "Marked":
        return replace(self, marks=[mark if keep else None for mark, keep in zip(self.marks, chosen, strict=True)])

    def overrules(self, row: int, mark: Any) -> bool:
        """Whether a row corrects this label. A copy of its text that has another label was not in doubt."""
        if self.replaced is None or mark is None:
            return False
        if self.replaced[row] is None:
            return True
        return self.target.relabelled(self.replaced[row], unpadded_key) == self.target.relabelled(mark, unpadded_key)

    def mark_for(self, row: int, item: Item | None) -> Any:
        """A row's label as it applies to the table's own copy of its text."""
        mark, own = self.marks[row], self.items[row]
        return mark if item == own else self.target.moved(mark, own, item, self.table.row_name(row))


def read_marked(options: TaskOptions, layout: Layout) -> tuple[list[Marked], list[Marked]]:
    """The tables of --examples and those of --source."""
    old_names = [old for old, _ in assignments(options.rename, "--rename")]
    groups = [
        [
            open_table(_with_names(data, layout), flag, options, *layout.texts, layout.label, *old_names, own=False)
            for data in _each_table(given)
        ]
        for flag, given in [("--examples", options.examples), ("--source", options.source)]
    ]
    for old in old_names:
        if not any(table.find(old) for tables in groups for table in tables):
            names = [name for tables in groups for table in tables for name in table.names]
            raise InputError(
                f"--rename maps a header of --examples or --source, but none is called {old!r}."
                f"{suggestion(old, names)} Correct it, or leave it out."
            )
    examples, sources = ([_marked(table, layout, options) for table in tables] for tables in groups)
    return [_within_where(file, options) for file in examples], sources


def _marked(table: Table, layout: Layout, options: TaskOptions) -> Marked:
    renames = [(table.find(old), new) for old, new in assignments(options.rename, "--rename")]
    table = table.renamed({column.name: new.strip() for column, new in renames if column})
    if not layout.paired and not any(map(table.find, layout.texts)) and table.find("text"):
        layout = replace(layout, texts=("text",))
    advice = "Use the table's column names, or map others with --rename OLD=NEW."
    items = layout.items(table, advice)
    column = layout.label_column(table) or table.find("label")
    corrections = table.find(CORRECTION)
    if corrections and corrections is not column:
        if column is None or table.find(ERROR_CHANCE):
            marked = Marked.read(table, layout, items, options.missing, corrections)
            if not marked.labelled():
                remark(f"{CORRECTION!r} is empty in {table.title}, so that sheet changes nothing.")
            return replace(marked, replaced=layout.marks(table, column, items, options.missing))
        remark(
            f"{table.title} lacks the {ERROR_CHANCE!r} of a sheet from `likewise check`, so its {CORRECTION!r} is not "
            f"read. To have it read, delete the column {column.name!r}."
        )
    column = column or table.need(layout.label, advice)
    marked = Marked.read(table, layout, items, options.missing, column)
    if not any(items[row] or table.find(ROW_KEY) for row in marked.labelled()):
        raise InputError(f"No row of {table.title} has both a text and a value in {column.name!r}. Label some first.")
    return marked


def _within_where(file: Marked, options: TaskOptions) -> Marked:
    chosen = rows_where(file.table, options, where_present=True)
    if left_out := sum(not chosen[row] for row in file.labelled()):
        remark(f"{left_out:,} labelled rows of {file.table.title} do not match --where, so they teach nothing.")
    return file.only(chosen)


def _each_table(given: Any) -> list[Any]:
    if given is None or (isinstance(given, tuple) and not given):
        return []
    several = isinstance(given, list | tuple) and len(given) > 0
    several = several and all(isinstance(one, str | os.PathLike | Table) or library_of(one) for one in given)
    return list(given) if several else [given]


def _with_names(data: Any, layout: Layout) -> Any:
    """Rows given as (text, label) or (first, second, label) become dictionaries."""
    names = [*(layout.texts if layout.paired else ["text"]), layout.label]
    if isinstance(data, list | tuple) and all(isinstance(row, list | tuple) and len(row) == len(names) for row in data):
        return [dict(zip(names, row, strict=True)) for row in data]
    return data


def merge_examples(own: Marked, files: list[Marked]) -> tuple[list[Any], list[tuple[Item, Any]], dict[str, int]]:
    """The table's labels with those of matching examples filled in; the examples that match no row; and counts.

    Corrections come first, then the table's own labels, and a later file before an earlier one.
    """
    marks, counts = list(own.marks), Counter(matched=0, unmatched=0, conflicts=0)
    loose: dict[Item, list[Any]] = {}
    corrected: set[int] = set()
    latest_first = files[::-1]
    for file in sorted(latest_first, key=lambda file: file.replaced is None):
        offers: dict[int, list[Any]] = {}
        strangers: dict[Item, list[Any]] = {}
        matches = match_rows(own.table, own.items, file.table, file.items)
        overruled = set()
        for row in file.labelled():
            counts["matched" if matches[row] else "unmatched"] += 1
            for match in matches[row]:
                if match not in corrected and file.overrules(row, own.marks[match]):
                    overruled.add(match)
                offers.setdefault(match, []).append(file.mark_for(row, own.items[match]))
            if not matches[row] and file.items[row]:
                strangers.setdefault(file.items[row], []).append(file.marks[row])
        conflicts = set()
        corrected |= overruled
        for row, offered in offers.items():
            marks[row] = None if row in overruled else marks[row]
            tally = Counter(map(unpadded_key, offered)).most_common(2)
            if len(tally) > 1 or (marks[row] is not None and unpadded_key(marks[row]) != tally[0][0]):
                conflicts.add(own.items[row])
            if len(tally) > 1 and tally[0][1] == tally[1][1]:  # the file cannot decide, so the labels only teach
                strangers[own.items[row]] = offered
            elif marks[row] is None:
                marks[row] = next(mark for mark in offered if unpadded_key(mark) == tally[0][0])
        counts["conflicts"] += len(conflicts)
        loose = strangers | loose
    if files:
        (remark if counts["conflicts"] else progress.say)(
            "Examples: {matched:,} match rows of the table, {unmatched:,} do not, {conflicts:,} conflict.".format(
                **counts
            )
        )
    if corrected:
        counts["corrected"] = len(corrected)
        progress.say(f"Corrections overrule {len(corrected):,} of the table's labels.")
    return marks, [(item, mark) for item, offered in loose.items() if item for mark in offered], dict(counts)
