"""Check a table and its options, and turn them into a task. Nothing here loads a model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from typing import Any

from likewise import progress
from likewise.errors import InputError, listing, suggestion
from likewise.job.examples import Marked, merge_examples, read_marked
from likewise.job.label_list import ListedLabel, read_label_list, read_label_names
from likewise.job.layout import Layout, open_table
from likewise.job.missing import check_not_lists, check_placeholders
from likewise.job.taught import Taught
from likewise.job.where import chosen_rows
from likewise.options import TaskOptions
from likewise.predictions import Item, Labelled
from likewise.remarks import remark
from likewise.tables.files import paths_among
from likewise.tables.table import Table, as_text
from likewise.targets.base import Target
from likewise.targets.labels import LabelSet, gather_labels, label_key
from likewise.targets.registry import chosen_target
from likewise.task import Task
from likewise.wording import counted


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

    def open_rows(self) -> Iterable[Item]:
        rows = zip(self.items, self.given, self.chosen, strict=True)
        return (item for item, given, chosen in rows if item and chosen and given is None)

    def open_items(self) -> list[Item]:
        """The distinct items that need a label."""
        return list(dict.fromkeys(self.open_rows()))


def files_of(data: Any, options: TaskOptions) -> list[Path]:
    """The files that a job reads, which none of its outputs may replace."""
    return paths_among(data, options.examples, options.source, options.labels)


def layout_of(table: Table, options: TaskOptions) -> Layout:
    layout = Layout.of(table, options, _target(options), options.label)
    named = read_label_names(options.labels, (), layout.label, options.encoding) if layout.target.several_labels else []
    return replace(layout, indicators=tuple(name for name, _ in named))


def _target(options: TaskOptions) -> Target:
    return chosen_target(entities=options.entities, multi=options.multi)


def open_own_table(data: Any, options: TaskOptions, title: str = "the table") -> Table:
    label = _target(options).columns[0] if options.label is None else options.label
    return open_table(data, title, options, label)


def read_job(data: Any, options: TaskOptions, *, need_labels: bool = True, answered: bool = False) -> Job:
    """`answered` is for a table that may well have a label on every row."""
    table = open_own_table(data, options)
    layout = layout_of(table, options)
    layout.need_texts(table)
    return prepare(table, layout, read_marked(options, layout), options, need_labels=need_labels, answered=answered)


def prepare(
    table: Table,
    layout: Layout,
    others: tuple[list[Marked], list[Marked]],
    options: TaskOptions,
    *,
    need_labels: bool = True,
    answered: bool = False,
) -> Job:
    if not len(table):
        raise InputError(f"There are no rows under the header of {table.title}. Give a table with texts in it.")
    (files, sources), items, chosen = others, layout.items(table), chosen_rows(table, options)
    if options.label and not any(layout.label_column(one) for one in [table, *(f.table for f in [*files, *sources])]):
        if need_labels:
            table.need(layout.label, "Name the label column with --label.")
        progress.say(f"{layout.label!r} is a new column.{suggestion(layout.label, table.names)}")
    own = Marked.read(table, layout, items, options.missing).only(chosen)
    labels, listed = _labels(layout, options, [own, *files], sources)
    for file in [own, *files, *sources] if not layout.target.has_offsets and options.labels is None else []:
        rows = zip(file.items, file.marks, chosen if file is own else repeat(True), strict=False)
        blanks = sum(bool(item and keep) and mark is None for item, mark, keep in rows)
        check_placeholders(
            [name for row in file.labelled() for name in layout.target.labels_in(file.marks[row])],
            file.table.title,
            [options.other],
            blanks,
            expect_blanks=file is own and not answered,
        )
    marks, loose, counts = merge_examples(own, files)
    if need_labels:
        _check_enough(labels, layout, table)
    if options.other is not None:
        if layout.paired or not layout.target.one_label or not label_key(options.other):
            raise InputError("--other takes a name, and applies to single texts with one label each.")
        labels = labels.ending_with(options.other)
        if len(labels.values) < 3 and need_labels:
            raise InputError("--other needs two more labels beside it. For a yes or no, label some rows of each kind.")

    def answer(mark: Any) -> Any:
        return None if mark is None else layout.target.relabelled(mark, labels.place)

    def labelled(pairs: Iterable[tuple[Item, Any]]) -> Labelled:
        return Labelled.of((item, answer(mark)) for item, mark in pairs if item and mark is not None)

    examples = labelled([*zip(items, marks, strict=True), *loose])
    source = labelled(pair for file in sources for pair in zip(file.items, file.marks, strict=True))
    other, given = None if options.other is None else len(labels.values) - 1, list(map(answer, marks))
    scheme = labels.names, labels.descriptions, options.instruction or "", layout.paired
    task = Task(*scheme, layout.target, examples, source, other)
    task = task.with_examples(typical=labelled(_typical(listed, layout)))
    _remark_on_conflicts(table, items, given)
    return Job(layout.marking(table), layout, labels, task, items, given, chosen, counts, Taught.by(task))


def _labels(
    layout: Layout, options: TaskOptions, own: list[Marked], sources: list[Marked]
) -> tuple[LabelSet, list[ListedLabel]]:
    files = [*own, *sources]
    uses = [[(row, one) for row in file.labelled() for one in file.target.labels_in(file.marks[row])] for file in files]
    used = [{label_key(value) for _, value in some} for some in uses]
    listed = read_label_list(options.labels, set().union(*used), layout.label, options.encoding)
    named = [(one.name, one.description) for one in listed]
    if named and any(label_key(options.other) in keys for keys in used[: len(own)]):
        named = [pair for pair in named if label_key(pair[0]) != label_key(options.other)] + [(options.other, "")]
    for file, some in zip(files, uses, strict=True):
        check_not_lists([value for _, value in some], file.table.title, [name for name, _ in named], layout.target)
    labels = gather_labels(named, *([value for _, value in some] for some in uses), own=own[0].marks)
    for file, some in zip(files, uses, strict=True):
        for row, value in some:
            if labels.index(value) is None:
                raise InputError(
                    f"The label {value!r} in {file.table.row_name(row)} is not among --labels "
                    f"({listing(labels.values)}).{suggestion(as_text(value), labels.names)} Correct it, or name it in "
                    "--labels or --other. If it means that the row is not labelled, name it in --missing."
                )
    return labels, listed


def _typical(listed: list[ListedLabel], layout: Layout) -> list[tuple[Item, Any]]:
    """The examples of --labels, with their marks. They match no row, so none comes out as given."""
    texts = [(text, one.name) for one in listed for text in one.examples]
    if texts and (layout.paired or layout.target.has_offsets):
        remark("The examples in --labels are single whole texts, so they teach nothing here. Use --examples.")
        return []
    if layout.target.several_labels:
        names: dict[str, list[Any]] = {}
        for text, name in texts:
            names.setdefault(text, []).append(name)
        texts = list(names.items())
    return [(text, layout.target.parse(name, text, lambda: "--labels")) for text, name in texts]


def _check_enough(labels: LabelSet, layout: Layout, table: Table) -> None:
    if not labels.values:
        raise InputError(
            f"There are no labels to learn from. Fill in some rows of a column {layout.label!r} in {table.title} "
            f"(it has {listing(table.names)}), name another column with --label, or give --examples or --labels."
        )
    if len(labels.values) == 1 and layout.target.one_label:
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
        more = counted(len(conflicts) - 1, "more row conflicts", "more rows conflict")
        others = f" {more} in this way." if len(conflicts) > 1 else ""
        remark(
            f"One text has two labels, in row {table.number(earlier) + table.first_row:,} and {table.row_name(later)}. "
            f"Each row keeps its own.{others}"
        )
