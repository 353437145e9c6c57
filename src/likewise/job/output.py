"""The output: its five columns and their counts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from likewise.job.prepare import Job
from likewise.job.taught import COPY_NOTE
from likewise.tables.extras import extra_rows
from likewise.tables.table import Column
from likewise.targets.labels import LabelSet
from likewise.targets.spans import spans_cell
from likewise.task import GIVEN, Item, Prediction, joined_notes

OUTPUT_COLUMNS = ("predicted", "confidence", "runner_up", "decided_by", "note")
UNSURE_BELOW = 0.7
LEFT_OUT = Prediction(note="left out by --where")


def row_predictions(
    job: Job, by_item: Mapping[Item, Prediction], min_confidence: float, doubted: Mapping[Item, int] | None = None
) -> list[Prediction]:
    """A given label that looks wrong has the likelier one as its runner-up."""
    blank = Prediction(note="blank text on one or both sides" if job.layout.kind == "pairs" else "blank text")
    finished = {item: _finished(prediction, min_confidence) for item, prediction in by_item.items()}
    for item in filter(job.taught.__contains__, by_item):
        finished[item] = replace(finished[item], note=joined_notes(finished[item].note, COPY_NOTE))
    rows = []
    for item, given, chosen in zip(job.items, job.given, job.chosen, strict=True):
        if not chosen:
            rows.append(LEFT_OUT)
        elif given is not None:
            rows.append(Prediction(given, 1.0, (doubted or {}).get(item), GIVEN, "" if item else blank.note))
        else:
            rows.append(finished[item] if item else blank)
    for row, kind in extra_rows(job.table).items():
        rows[row] = Prediction(note=kind)
    return rows


def _finished(prediction: Prediction, min_confidence: float) -> Prediction:
    """Confidence is rounded first, so that the threshold agrees with the figure that is shown."""
    if prediction.answer is None or prediction.confidence is None:
        return prediction
    confidence = round(prediction.confidence, 3)
    if confidence >= min_confidence:
        return Prediction(prediction.answer, confidence, prediction.runner_up, prediction.decided_by, prediction.note)
    best = prediction.answer if isinstance(prediction.answer, int) else None
    return Prediction(
        None, confidence, best, None, joined_notes(f"confidence below {min_confidence:g}", prediction.note)
    )


def answer_cell(answer: Any, item: Item, labels: LabelSet, entities: bool) -> Any:
    if answer is None:
        return None
    return spans_cell(answer, item, labels.names) if entities else labels.values[answer]


def output_columns(job: Job, rows: list[Prediction]) -> list[Column]:
    values, entities = job.labels.values, job.layout.kind == "entities"
    cells = [answer_cell(row.answer, item, job.labels, entities) for row, item in zip(rows, job.items, strict=True)]
    return [
        Column("predicted", cells),
        Column("confidence", [row.confidence for row in rows], kind=float),
        Column("runner_up", [None if row.runner_up is None else values[row.runner_up] for row in rows]),
        Column("decided_by", [row.decided_by for row in rows]),
        Column("note", [row.note or None for row in rows]),
    ]


def count_rows(job: Job, rows: list[Prediction]) -> dict[str, Any]:
    answers = [row.answer for row in rows if row.answer is not None]
    labels = Counter([span.type for spans in answers for span in spans] if job.layout.kind == "entities" else answers)
    names = job.labels.names
    return {
        "labels": {
            names[label]: labels[label] for label in sorted(range(len(names)), key=lambda label: -labels[label])
        },
        "decided_by": dict(Counter(row.decided_by for row in rows if row.decided_by).most_common()),
        "unlabelled": len(rows) - len(answers),
        "unsure": sum(
            row.decided_by != GIVEN and row.confidence is not None and row.confidence < UNSURE_BELOW for row in rows
        ),
        "unsure_below": UNSURE_BELOW,
        "notes": dict(Counter(row.note for row in rows if row.note).most_common(10)),
    }
