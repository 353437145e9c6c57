"""Learn a model to keep from a labelled table."""

from collections.abc import Sequence
from dataclasses import replace

from likewise.auto.distilled import Student
from likewise.auto.head.classes import label_names
from likewise.auto.head.tagger import Tagger
from likewise.auto.other import fit_novelty
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.job.prepare import Job
from likewise.saved.model import SavedModel
from likewise.task import GIVEN, Labelled, Prediction

CHECK_EVERY, MOST_CHECKS = 10, 1000  # rows kept back to measure agreement


def learn(job: Job, rows: Sequence[Prediction], backends: Backends) -> SavedModel:
    """From the examples and every row that has a label."""
    examples = zip(job.task.examples.items, job.task.examples.answers, strict=True)
    known = {item: row for item, row in zip(job.items, rows, strict=True) if item and row.answer is not None}
    known |= {item: Prediction(answer, 1.0, None, GIVEN) for item, answer in examples}
    guessed = [item for item, row in known.items() if row.decided_by != GIVEN]
    checks = guessed[CHECK_EVERY - 1 :: max(CHECK_EVERY, len(guessed) // MOST_CHECKS)]
    expected = [known.pop(item).answer for item in checks]
    if not known:
        raise InputError("No row has both a text and a label, so there is no model to save.")
    if job.layout.kind == "classes":
        names = label_names(job.task)
        known = {name: Prediction(label, 0.9) for name, label in zip(names.items, names.answers, strict=True)} | known
    reader: Student | Tagger
    if job.layout.kind == "entities":
        sure = [item for item in guessed if item in known]
        groups = [job.task.examples, Labelled(sure, [known[item].answer for item in sure]), job.task.source]
        reader = Tagger.fit(backends.word_encoder, groups, len(job.task.labels), backends.seed)
    else:
        encoder = backends.pair_encoder if job.layout.kind == "pairs" else backends.encoder
        reader = Student.fit(encoder, list(known), list(known.values()), len(job.task.labels), backends.seed)
        if job.task.other is not None:
            reader = replace(reader, novelty=fit_novelty(job.task, backends.encoder))
    model = SavedModel(job.layout, job.labels, reader, taught=job.taught)
    agreed = [row.answer == answer for row, answer in zip(model.read(checks), expected, strict=True)]
    return replace(model, agreement=sum(agreed) / len(agreed) if agreed else None)
