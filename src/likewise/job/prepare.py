"""Check a table and its options, and turn them into a task. Nothing here loads a model."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat
from typing import Any

from likewise import progress
from likewise.errors import InputError, listing, suggestion
from likewise.job.examples import Marked, merge_examples, read_marked
from likewise.job.label_list import read_label_names
from likewise.job.layout import Layout
from likewise.job.missing import check_placeholders
from likewise.job.taught import Taught
from likewise.job.where import chosen_rows
from likewise.options import Options
from likewise.remarks import remark
from likewise.tables.table import Table, as_text
from likewise.targets.labels import LabelSet, gather_labels, label_key
from likewise.task import Item, Labelled, Span, Task


@dataclass(frozen=True)
class Job:
    table: Table
    layout: Layout
    labels: LabelSet
    task: Task
    items: list[Item | None]
    given: list[Any]  # each row's known answer, or None
    chosen: list[bool]  # by --where
    example_counts: dict[str, int]
    taught: Taught

    def open_items(self) -> list[Item]:
        """The distinct items that need a label."""
        rows = zip(self.items, self.given, self.chosen, strict=True)
        return list(dict.fromkeys(item for item, given, chosen in rows if item and chosen and given is None))


def prepare(
    table: Table, options: Options, *, need_labels: bool = True, answered: bool = False, layout: Layout | None = None
) -> Job:
    """`answered` is for a table that is meant to have a label on every row."""
    layout = layout or Layout.of(table, options)
    items = layout.items(table)
    if not len(table):
        raise InputError(f"There are no rows under the header of {table.title}. Give a table with texts in it.")
    table, chosen = layout.marking(table), chosen_rows(table, options)
    files, sources = read_marked(options, layout)
    column = layout.label_column(table)
    if options.label and not column and not any(other.table.find(layout.label) for other in [*files, *sources]):
        if need_labels:
            table.need(layout.label, "Name the label column with --label.")
        progress.say(f"{layout.label!r} is a new column.{suggestion(layout.label, table.names)}")
    own = Marked(table, items, layout.marks(table, column, items, options.missing)).only(chosen)
    labels = _labels(layout, options, [own, *files], sources)
    if layout.kind != "entities" and options.labels is None:
        for file in [own, *files, *sources]:
            rows = zip(file.items, file.marks, chosen if file is own else repeat(True), strict=False)
            check_placeholders(
                file.marks,
                file.table.title,
                [options.other],
                blanks=sum(bool(item and keep) and mark is None for item, mark, keep in rows),
                expect_blanks=file is own and not answered and options.save is None,
            )
    marks, loose, counts = merge_examples(own, files)
    if need_labels:
        _check_enough(labels, layout, table)
    other = None
    if options.other is not None:
        if layout.kind != "classes" or not label_key(options.other):
            raise InputError("--other takes a name, and applies to single texts, not to pairs or entities.")
        labels = labels.ending_with(options.other)
        other = len(labels.values) - 1
        if other < 2 and need_labels:
            raise InputError("--other needs two more labels beside it. For a yes or no, label some rows of each kind.")

    def answer(mark: Any) -> Any:
        if layout.kind != "entities":
            return labels.index(mark)
        return tuple(Span(start, end, labels.place(kind)) for start, end, kind in mark)

    def labelled(pairs: Iterable[tuple[Item, Any]]) -> Labelled:
        known = [(item, answer(mark)) for item, mark in pairs if item and mark is not None]
        return Labelled([item for item, _ in known], [value for _, value in known])

    examples = labelled([*zip(items, marks, strict=True), *loose])
    source = labelled(pair for file in sources for pair in zip(file.items, file.marks, strict=True))
    task = Task(layout.kind, labels.names, labels.descriptions, options.instruction or "", examples, source, other)
    given = [None if mark is None else answer(mark) for mark in marks]
    _remark_on_conflicts(table, items, given)
    return Job(table, layout, labels, task, items, given, chosen, counts, Taught.by(task))


def _labels(layout: Layout, options: Options, own: list[Marked], sources: list[Marked]) -> LabelSet:
    def uses(files: list[Marked]) -> list[tuple[Marked, int, Any]]:
        rows = ((file, row) for file in files for row in file.labelled())
        if layout.kind == "entities":
            return [(file, row, kind) for file, row in rows for _, _, kind in file.marks[row]]
        return [(file, row, file.marks[row]) for file, row in rows]

    groups = uses(own), uses(sources)
    named = read_label_names(
        options.labels, {label_key(value) for group in groups for *_, value in group}, layout.label, options.encoding
    )
    if named and options.other is not None and any(label_key(use[2]) == label_key(options.other) for use in groups[0]):
        named = [pair for pair in named if label_key(pair[0]) != label_key(options.other)] + [(options.other, "")]
    labels = gather_labels(
        named, *([value for *_, value in uses([file])] for file in [*own, *sources]), own=own[0].marks
    )
    for file, row, value in [*groups[0], *groups[1]]:
        if labels.index(value) is None:
            raise InputError(
                f"The label {value!r} in {file.table.row_name(row)} is not among --labels ({listing(labels.values)})."
                f"{suggestion(as_text(value), labels.names)} Correct it, or name it in --labels or --other. "
                "If it means that the row is not labelled, name it in --missing."
            )
    return labels


def _check_enough(labels: LabelSet, layout: Layout, table: Table) -> None:
    if not labels.values:
        raise InputError(
            f"There are no labels to learn from. Fill in some rows of a column {layout.label!r} in {table.title} "
            f"(it has {listing(table.names)}), name another column with --label, or give --examples or --labels."
        )
    if len(labels.values) == 1 and layout.kind != "entities":
        raise InputError(
            f"The only label is {labels.values[0]!r}, so there is nothing to choose between. "
            "Label rows of another kind too, add your --examples, or name all the labels with --labels a,b,c."
        )


def _remark_on_conflicts(table: Table, items: list[Item | None], given: list[Any]) -> None:
    first: dict[Item, int] = {}
    conflicts = [
        (first[item], row)
        for row, item in enumerate(items)
        if item and given[row] is not None and given[first.setdefault(item, row)] != given[row]
    ]
    if conflicts:
        earlier, later = conflicts[0]
        others = f" {len(conflicts) - 1:,} more rows conflict in this way." if len(conflicts) > 1 else ""
        remark(
            f"One text has two labels, in row {table.number(earlier) + table.first_row:,} and {table.row_name(later)}. "
            f"Each row keeps its own.{others}"
        )
