"""LPL's source labeller: a model fitted to the labelled rows, which gives every item a rough label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.auto.kinds import KINDS
from likewise.auto.known import Known
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.llms.protocol import Writing
from likewise.papers.lpl.fine_tuning import tune_classifier, tune_writer
from likewise.predictions import ENCODER, Item, Labelled, Outcome, Prediction
from likewise.runtime.training import Schedule
from likewise.targets.classes import predictions_of
from likewise.targets.forms import REPLY_TOKENS, Reading
from likewise.targets.spans import EntityForm
from likewise.task import Task


@dataclass(frozen=True)
class LabellerSettings:
    labeller: str = ""  # a transformers model to fine-tune; by default, a head on the encoder
    epochs: int = 3
    learning_rate: float = 2e-5
    batch: int = 128


def labelled_rows(task: Task, method: str) -> Labelled:
    rows = task.source + task.examples
    if not len(rows):
        raise InputError(f"The method {method} needs labelled rows. Give --source or --examples.")
    return rows


def rough_labels(task: Task, items: Sequence[Item], backends: Backends, settings: LabellerSettings) -> list[Reading]:
    if settings.labeller:
        return _fine_tuned(task, items, backends, settings)
    task = replace(task, other=None)
    head = KINDS[task.target.name].labeller(task, items, Known.of(task), backends)
    return [_rough(prediction) for prediction in head.predict(items)]


def _fine_tuned(task: Task, items: Sequence[Item], backends: Backends, settings: LabellerSettings) -> list[Reading]:
    files, rows = backends.find(settings.labeller), task.source + task.examples
    schedule = Schedule(settings.epochs, settings.learning_rate, settings.batch, backends.seed)
    if task.target.one_label:
        found = tune_classifier(files, backends.hardware, rows.items, rows.answers, len(task.labels), schedule)(items)
        return list(map(_rough, predictions_of(found, found.max(1), ENCODER, np.zeros(len(items), bool))))
    form = EntityForm(task, cue="")
    answers = [form.written(item, answer) for item, answer in zip(rows.items, rows.answers, strict=True)]
    writer = tune_writer(files, backends.hardware, [form.show(item) for item in rows.items], answers, schedule)
    replies = writer.generate([Writing(form.show(item), REPLY_TOKENS) for item in items])
    return [replace(form.read(item, reply), decided_by=ENCODER) for item, reply in zip(items, replies, strict=True)]


def _rough(one: Prediction) -> Reading:
    """The paper's labeller is not calibrated."""
    sure = one.confidence if one.probabilities is None else float(one.probabilities.max())
    return Reading(one.answer, sure, one.runner_up, one.decided_by, one.notes, None, one.probabilities, sure or 0.0)


def labeller(task: Task, items: Sequence[Item], backends: Backends, settings: LabellerSettings) -> Outcome:
    labelled_rows(task, "labeller")
    return Outcome(list(rough_labels(task, items, backends, settings)))
