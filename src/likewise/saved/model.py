"""A saved model in use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from likewise import progress
from likewise.errors import InputError
from likewise.job.labels import LabelSet
from likewise.job.layout import Layout, expected_names
from likewise.job.output import count_rows, output_columns, row_predictions
from likewise.job.prepare import Job, chosen_rows
from likewise.methods.auto.auto import CHUNK_ROWS
from likewise.methods.student import Student
from likewise.methods.tagger import Tagger
from likewise.options import Options
from likewise.result import Result
from likewise.tables.frames import to_table
from likewise.task import ENCODER, Item, Prediction, Task


@dataclass(frozen=True)
class SavedModel:
    """Gives a row the same label whatever rows come with it."""

    layout: Layout
    labels: LabelSet
    reader: Student | Tagger
    agreement: float | None = None  # with the table that it learnt from, on rows that it was not shown

    def predict(self, items: Sequence[Any]) -> list[Any]:
        """The label of each text or pair of texts; None for a blank one."""
        if isinstance(items, str):
            raise InputError("predict takes a list of texts, not one text. Put it in a list.")
        names = self.layout.texts if self.layout.kind == "pairs" else ("text",)
        rows = [dict(zip(names, item if len(names) > 1 else [item], strict=True)) for item in items]
        return replace(self, layout=replace(self.layout, texts=names)).label(rows).predicted if rows else []

    def label(
        self,
        data: Any,
        /,
        *,
        text: Any = None,
        pair: Any = None,
        where: Any = None,
        sheet: str | None = None,
        min_confidence: float = 0.0,
    ) -> Result:
        """As `likewise.label`, reading the columns that the model was made from unless told others."""
        options = Options(
            text=text, pair=pair, where=where, entities=self.layout.kind == "entities", min_confidence=min_confidence
        )
        table = to_table(data, "the table", [*self.layout.texts, *expected_names(options)], sheet)
        layout = self.layout
        if text or pair or (len(table.columns) == 1 and layout.kind != "pairs"):
            layout = Layout.of(table, options)
        if layout.kind != self.layout.kind:
            raise InputError(
                f"This model labels {self.layout.kind}. Name its columns with --{'pair' if text else 'text'}."
            )
        task = Task(layout.kind, self.labels.names, self.labels.descriptions)
        job = Job(
            table, layout, self.labels, task, layout.items(table), [None] * len(table), chosen_rows(table, options), {}
        )
        items = job.open_items()
        rows = row_predictions(job, dict(zip(items, self.read(items), strict=True)), min_confidence)
        return Result(
            {"rows": len(rows), "rows_to_label": len(items), **count_rows(job, rows)},
            data,
            (table, output_columns(job, rows)),
        )

    def read(self, items: Sequence[Item]) -> list[Prediction]:
        if isinstance(self.reader, Tagger):
            return [reading.prediction(ENCODER) for reading in self.reader.read(items)]
        chunks = progress.chunks("Labelling", items, CHUNK_ROWS)
        return [one for _, chunk in chunks for one in self.reader.predict(chunk)]
