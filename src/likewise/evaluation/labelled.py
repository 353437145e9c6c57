"""A table that likewise has labelled, read back; and which of its rows may be scored."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from typing import Any

import numpy as np

from likewise.job.layout import Layout, open_table
from likewise.job.output import OUTPUT_COLUMNS, PROBABILITY, WORDS
from likewise.job.taught import Taught
from likewise.options import LabelledOptions
from likewise.predictions import ENCODER, LLM, Item, Note
from likewise.remarks import remark
from likewise.tables.table import Table, as_text, folded
from likewise.targets.labels import LabelSet, gather_labels
from likewise.targets.registry import target_in

NOT_OURS = "It must be a table that `likewise label` wrote; to score a sheet, use: evaluate SHEET --against LABELLED."
NOT_OURS += " If it was written with --prefix, give that too."


@dataclass(frozen=True)
class LabelledTable:
    table: Table
    layout: Layout
    items: list[Item | None]  # all None where the texts' column is not known
    predicted: list[Any]  # as `Layout.marks` gives them
    whole: Table  # as it was read, with its columns' own names

    @classmethod
    def read(
        cls, data: Any, title: str, options: LabelledOptions, label: str | None, *, own: bool = True
    ) -> "LabelledTable":
        whole = open_table(data, title, options, label or "label", f"{options.prefix}predicted", own=own)
        table = _without_prefix(whole, options.prefix)
        column = table.need("predicted", NOT_OURS)
        target = target_in(column.values(), multi=options.multi)
        # A table of one column keeps its text column, whatever its name.
        layout = Layout.of(without_output(table), options, target, label)
        has_texts = target.has_offsets or options.text or options.pair or all(map(table.find, layout.texts))
        items = layout.items(table) if has_texts else [None] * len(table)
        read = cls(layout.marking(table), layout, items, layout.marks(table, column, items), whole)
        if not target.several_labels:
            return read
        return replace(read, layout=replace(layout, indicators=tuple(read.all_labels().values)))

    def cells(self, name: str) -> list[str]:
        """An output column as text. A missing one is blank."""
        column = self.table.find(name)
        return list(map(as_text, column.values())) if column else [""] * len(self.table)

    @cached_property
    def labels(self) -> LabelSet:
        marks = (mark for mark in self.predicted if mark is not None)
        return gather_labels([], [name for mark in marks for name in self.layout.target.labels_in(mark)])

    def all_labels(self, more: Iterable[Any] = ()) -> LabelSet:
        """With those that were never predicted, but have a probability or came second."""
        runners_up = filter(None, self.cells("runner_up"))
        return gather_labels([], self.labels.values, self.probability_labels, runners_up, more)

    @cached_property
    def probability_labels(self) -> list[str]:
        """Those with a column of their own, where the table was written with --probabilities."""
        return [name.removeprefix(PROBABILITY) for name in _probability_columns(self.table)]

    def probabilities(self, label: str) -> np.ndarray:
        """Of one of `probability_labels`, or NaN. All of them at once might not fit in memory."""
        return self._chances(PROBABILITY + label)

    @cached_property
    def confidence(self) -> list[float | None]:
        return [None if math.isnan(value) else value for value in self._chances("confidence").tolist()]

    def _chances(self, name: str) -> np.ndarray:
        unknown, column = np.full(len(self.table), np.nan), self.table.find(name)
        if column is None:
            return unknown
        try:
            values = np.array(column.cells if hasattr(column.cells, "__array__") else column.values(), float)
        except (ValueError, TypeError):
            try:  # some are blank, or a spreadsheet has saved them with decimal commas
                values = np.array([float(text.replace(",", ".").strip() or "nan") for text in self.cells(name)])
            except ValueError:
                return unknown
        return values if values.ndim == 1 and not ((values < 0) | (values > 1)).any() else unknown

    @cached_property
    def given(self) -> list[bool]:
        """Whether a row's label is a person's. Only a label that is plainly a model's is not."""
        if self.table.find("decided_by"):
            deciders = zip(map(folded, self.cells("decided_by")), self.predicted, strict=True)
            return [mark is not None and decider not in (ENCODER, LLM) for decider, mark in deciders]
        remark(
            f"{self.table.title} has no column 'decided_by', so rows with a confidence of 1 are taken for given ones. "
            "Any other example among the scored rows would flatter the result."
        )
        return [sure == 1 for sure in self.confidence]

    @cached_property
    def copies_given(self) -> list[bool]:
        taught = Taught.of(item for item, given in zip(self.items, self.given, strict=True) if given)
        return [item in taught for item in self.items]

    @cached_property
    def scorable(self) -> list[bool]:
        """Whether a row taught the model nothing, and copies no row that did."""
        rows = zip(self.given, self.copies_given, self.cells("note"), strict=True)
        return [not (given or copy or WORDS[Note.COPY] in note.casefold()) for given, copy, note in rows]

    @cached_property
    def auditable(self) -> list[int]:
        return [row for row, mark in enumerate(self.predicted) if mark is not None and self.scorable[row]]


def _without_prefix(table: Table, prefix: str) -> Table:
    """With this job's output columns under their plain names, and any others of those names left out."""
    if not prefix:
        return table
    table.need(f"{prefix}predicted", NOT_OURS)
    plain = {name: name[len(prefix) :] for name in table.names if folded(name).startswith(folded(prefix))}
    ours = {name: new for name, new in plain.items() if new.startswith((*OUTPUT_COLUMNS, PROBABILITY))}
    return table.without({*OUTPUT_COLUMNS, *_probability_columns(table), *ours.values()} - set(ours)).renamed(ours)


def _probability_columns(table: Table) -> list[str]:
    """They follow the notes, as far as the last that names a predicted label. Any beyond may be the user's own."""
    after = table.names[table.names.index("note") + 1 :] if "note" in table.names else []
    if not (alike := [name for name in after if name.startswith(PROBABILITY)]):
        return []
    cells = {
        as_text(cell) for one in filter(None, map(table.find, ("predicted", "runner_up"))) for cell in one.values()
    }
    names = {part.strip() for cell in cells for part in re.split('[;"]', cell)} | cells
    return list(dropwhile(lambda name: name.removeprefix(PROBABILITY) not in names, alike[::-1]))[::-1]


def without_output(table: Table) -> Table:
    """Earlier runs' predictions would give the answer away too. `note_previous` may be the user's own."""
    earlier = re.compile(rf"({'|'.join(OUTPUT_COLUMNS[:-1])}|{PROBABILITY}.+)_previous")
    names = (name for name in table.names if folded(name) in OUTPUT_COLUMNS or earlier.match(folded(name)))
    return table.without([*names, *_probability_columns(table)])
