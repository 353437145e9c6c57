"""A saved model in use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likewise import progress
from likewise.auto.distilled import Student
from likewise.auto.model import CHUNK_ROWS
from likewise.auto.skimmer import Skimmer
from likewise.calls import PredictOptions
from likewise.errors import InputError
from likewise.job.layout import Layout, open_table
from likewise.job.output import Output
from likewise.job.prepare import Job
from likewise.job.result import Result
from likewise.job.stats import row_stats
from likewise.job.taught import Taught
from likewise.job.where import chosen_rows
from likewise.predictions import Item, Outcome, Prediction, keeps_probabilities
from likewise.remarks import collecting, remark
from likewise.tables.files import paths_among
from likewise.targets.labels import LabelSet
from likewise.task import Task


@dataclass(frozen=True)
class SavedModel:
    """Gives a row the same label whatever rows come with it."""

    layout: Layout
    labels: LabelSet
    student: Student
    agreement: float | None = None  # with the table that it learnt from, on rows that it was not shown
    taught: Taught | None = None  # its examples, unless it was saved without their hashes
    skimmer: Skimmer | None = None

    def predict(self, items: Sequence[Any]) -> list[Any]:
        """The label of each text or pair of texts; None for a blank one."""
        return self._label_items(items).predicted if len(items) else []

    def predict_proba(self, items: Sequence[Any]) -> np.ndarray:
        """Items x `classes_`, with NaN for a blank one."""
        return self._label_items(items, True).probabilities if len(items) else np.zeros((0, len(self.classes_)))

    @property
    def classes_(self) -> list[Any]:
        return self.labels.values

    def _label_items(self, items: Sequence[Any], probabilities: bool = False) -> Result:
        if isinstance(items, str):
            raise InputError("predict takes a list of texts, not one text. Put it in a list.")
        names = self.layout.texts if self.layout.paired else ("text",)
        rows = [dict(zip(names, item if len(names) > 1 else [item], strict=True)) for item in items]
        return replace(self, layout=replace(self.layout, texts=names)).label(rows, probabilities=probabilities)

    @collecting()
    def label(
        self,
        data: Any,
        /,
        *,
        text: Any = None,
        pair: Any = None,
        where: Any = None,
        sheet: str | None = None,
        encoding: str | None = None,
        min_confidence: float = 0.0,
        probabilities: bool = False,
        prefix: str = "",
    ) -> Result:
        """As `likewise.label`, reading the columns that the model was made from unless told others."""
        options = PredictOptions(**{name: value for name, value in locals().items() if name not in ("self", "data")})
        layout, table = self.layout, open_table(data, "the table", options, *self.layout.texts, self.layout.label)
        if text or pair or (len(table.columns) == 1 and not layout.paired):
            layout = Layout.of(table, options, layout.target, layout.label)
        if layout.paired != self.layout.paired:
            raise InputError(
                f"This model labels {self.layout.kind}. Name its columns with --{'pair' if text else 'text'}."
            )
        task = Task(self.labels.names, self.labels.descriptions, paired=layout.paired, target=layout.target)
        if self.taught is None and table.find(layout.label):
            remark("This model does not know its examples. A score on rows that it learnt from would flatter it.")
        items, chosen, taught = layout.items(table), chosen_rows(table, options), self.taught or Taught()
        job = Job(layout.marking(table), layout, self.labels, task, items, [None] * len(table), chosen, {}, taught)
        items = job.open_items()
        keep = keeps_probabilities(len(table), len(self.classes_), wanted=probabilities)
        output = Output.of(job, items, Outcome(self.read(items, keep)), options)
        return Result(row_stats(job, output.counts(), len(items)), data, output, paths_among(data))

    def read(self, items: Sequence[Item], probabilities: bool = False) -> list[Prediction]:
        chunks = progress.chunks("Labelling", items, CHUNK_ROWS)
        return [
            one if probabilities else replace(one, probabilities=None)
            for _, chunk in chunks
            for one in (
                self.skimmer.before(self.student.predict, chunk) if self.skimmer else self.student.predict(chunk)
            )
        ]
