"""Learn a model to keep from a labelled table."""

from dataclasses import replace
from pathlib import Path

from likewise.auto import cascade
from likewise.auto.distilled import MAX_ROWS
from likewise.auto.kinds import KINDS
from likewise.auto.labelling import SAMPLE_ROWS, lowest_hashes
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.job.output import Output
from likewise.predictions import ENCODER, GIVEN, Prediction
from likewise.saved.folder import write_model
from likewise.saved.model import SavedModel

CHECK_EVERY, FEWEST_CHECKS, MOST_CHECKS = 10, 20, 1000  # rows kept back to measure agreement


def save_model(output: Output, backends: Backends, folder: Path) -> float | None:
    """From the examples and every row that has a label. Gives its agreement with the rows that were kept back."""
    job = output.job
    labelled = {item: row for item, row in zip(job.items, output.rows, strict=True) if item and row.answer is not None}
    labelled |= {item: Prediction(answer, 1.0, None, GIVEN) for item, answer in job.task.examples}
    predicted = [item for item, row in labelled.items() if row.decided_by != GIVEN]
    kept_back = predicted[CHECK_EVERY - 1 :: max(CHECK_EVERY, len(predicted) // MOST_CHECKS)]
    expected = [labelled.pop(item).answer for item in kept_back]
    if not labelled:
        raise InputError("No row has both a text and a label, so there is no model to save.")
    skimmer = None
    if cascade.may_skim(job.task, backends):
        sample = lowest_hashes((item for item in predicted if item in labelled), MAX_ROWS, backends.seed)
        skimmer = cascade.skimmer_of(job.task, {item: labelled[item] for item in sample}, backends)
        beyond = set(predicted) - set(sample[:SAMPLE_ROWS]) if skimmer else set()  # most were never encoded
        labelled = {item: row for item, row in labelled.items() if item not in beyond or row.decided_by != ENCODER}
    student = KINDS[job.task.target.name].student.fit(job.task, labelled, backends)
    model = SavedModel(job.layout, job.labels, student, taught=job.taught, skimmer=skimmer)
    agreed = [row.answer == answer for row, answer in zip(model.read(kept_back), expected, strict=True)]
    model = replace(model, agreement=sum(agreed) / len(agreed) if len(agreed) >= FEWEST_CHECKS else None)
    write_model(model, folder)
    return model.agreement
