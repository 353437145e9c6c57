"""The output: its five columns and their counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from likewise.job.prepare import Job
from likewise.options import OutputOptions
from likewise.predictions import CAPPED, GIVEN, Failure, Item, Note, Outcome, Prediction
from likewise.tables import extras
from likewise.tables.table import Column
from likewise.tally import Tally

OUTPUT_COLUMNS = ("predicted", "confidence", "runner_up", "decided_by", "note")
PROBABILITY = "p_"
UNSURE_BELOW = 0.7
WORDS = {
    Note.UNSURE: "confidence below {:g}",
    Note.CUT: "text cut",
    Note.CUT_FOR_LLM: "text cut for the LLM",
    Note.ANSWER_CUT: "answer cut off",
    Note.HINT_USED: "the hint was used",
    Note.NOT_ASKED: "not asked",
    Note.COPY: "copies an example",
    Note.BLANK: "blank text",
    Note.BLANK_SIDE: "blank text on one or both sides",
    Note.LEFT_OUT: "left out by --where",
    Note.HEADER: extras.HEADER,
    Note.FOOTER: extras.FOOTER,
}


@dataclass
class RowCounts(Tally):
    rows: int = 0
    unlabelled: int = 0
    unsure: int = 0
    open: int = 0  # rows that a model was to label
    failed: int = 0  # those for which it found no answer, though no cap stood in its way
    labels: Counter[int] = field(default_factory=Counter)
    decided_by: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    failures: Counter[Failure] = field(default_factory=Counter)


@dataclass(frozen=True)
class Output:
    """What is said of each row of a job's table."""

    job: Job
    rows: list[Prediction]
    options: OutputOptions

    @classmethod
    def of(cls, job: Job, items: Sequence[Item], outcome: Outcome, options: OutputOptions) -> "Output":
        """A given label that looks wrong has the likelier one as its runner-up."""
        blank, left_out = (
            Prediction(notes=Note.BLANK_SIDE if job.layout.paired else Note.BLANK),
            Prediction(notes=Note.LEFT_OUT),
        )
        pairs = zip(items, outcome.predictions, strict=True)
        finished = {item: _finished(job, item, prediction, options.min_confidence) for item, prediction in pairs}
        rows = []
        for item, given, chosen in zip(job.items, job.given, job.chosen, strict=True):
            if not chosen:
                rows.append(left_out)
            elif given is not None:
                rows.append(
                    Prediction(given, 1.0, outcome.doubted.get(item), GIVEN, Note.NONE if item else blank.notes)
                )
            else:
                rows.append(finished[item] if item else blank)
        for row, kind in extras.extra_rows(job.table).items():
            rows[row] = Prediction(notes=Note.HEADER if kind == extras.HEADER else Note.FOOTER)
        return cls(job, rows, options)

    def notes(self) -> list[str | None]:
        return [
            _worded(row.notes, row.failure, row.confidence is None, self.options.min_confidence) for row in self.rows
        ]

    def columns(self) -> list[Column]:
        rows, labels, cell = self.rows, self.job.labels, self.job.layout.target.cell
        pairs = zip(rows, self.job.items, strict=True)
        columns = [
            Column(
                "predicted", [None if row.answer is None else cell(row.answer, item, labels) for row, item in pairs]
            ),
            Column("confidence", [row.confidence for row in rows], kind=float),
            Column("runner_up", [None if row.runner_up is None else labels.values[row.runner_up] for row in rows]),
            Column("decided_by", [row.decided_by for row in rows]),
            Column("note", self.notes()),
        ]
        if self.options.probabilities:
            for name, cells in zip(labels.names, self.probabilities().T, strict=True):
                values = [None if value != value else value for value in cells.astype(float).round(3).tolist()]
                columns.append(Column(PROBABILITY + name, values, kind=float))
        return [replace(column, name=self.options.prefix + column.name) for column in columns]

    def probabilities(self) -> np.ndarray:
        """Rows x labels, with NaN in a row that was not predicted."""
        target, labels = self.job.layout.target, len(self.job.labels.values)
        found = np.full((len(self.rows), labels), np.nan, np.float32)
        for place, row in enumerate(self.rows):
            if row.decided_by == GIVEN:
                found[place] = np.isin(np.arange(labels), target.labels_in(row.answer))
            elif row.confidence is not None:
                found[place] = target.probabilities(row, labels)
        return found

    def counts(self) -> RowCounts:
        rows, answers = self.rows, [row.answer for row in self.rows if row.answer is not None]
        return RowCounts(
            len(rows),
            len(rows) - len(answers),
            sum(row.confidence is not None and row.confidence < UNSURE_BELOW for row in rows),
            sum(1 for _ in self.job.open_rows()),
            sum(row.confidence is None and row.failure not in (None, CAPPED) for row in rows),
            Counter(label for answer in answers for label in self.job.layout.target.labels_in(answer)),
            Counter(row.decided_by for row in rows if row.decided_by),
            Counter(filter(None, self.notes())),
            Counter(row.failure for row in rows if row.failure),
        )


def _finished(job: Job, item: Item, one: Prediction, min_confidence: float) -> Prediction:
    """Confidence is rounded first, so that the threshold agrees with the figure that is shown."""
    notes = one.notes | Note.COPY if item in job.taught else one.notes
    if one.answer is None or one.confidence is None:
        return Prediction(notes=notes, failure=one.failure)
    if (confidence := round(one.confidence, 3)) >= min_confidence:
        return Prediction(one.answer, confidence, one.runner_up, one.decided_by, notes, one.failure, one.probabilities)
    best = one.answer if job.layout.target.one_label else None
    return Prediction(None, confidence, best, None, notes | Note.UNSURE, one.failure, one.probabilities)


@lru_cache(maxsize=1024)
def _worded(notes: Note, failure: Failure | None, unanswered: bool, min_confidence: float) -> str | None:
    failed = [] if failure is None else [str(failure) if unanswered else f"LLM: {failure}"]
    return "; ".join([*(WORDS[note].format(min_confidence) for note in notes), *failed]) or None
