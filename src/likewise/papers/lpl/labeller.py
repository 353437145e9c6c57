"""LPL's source labeller: a model fitted to the labelled rows, which gives every item a rough label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from likewise.auto.head.classes import Scene
from likewise.auto.head.tagger import Tagger
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.llms.protocol import Writing
from likewise.runtime.training import Schedule, tune_classifier, tune_writer
from likewise.targets.forms import ENTITY_TOKENS, EntityForm, Reading
from likewise.task import ENCODER, Item, Labelled, Outcome, Task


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
    if task.kind == "entities":
        return Tagger.fit(backends.word_encoder, [task.examples, task.source], len(task.labels), backends.seed).read(
            items
        )
    return _readings(softmax(Scene.of(task, items, backends).fit(backends.seed).logits[: len(items)], axis=1))


def _fine_tuned(task: Task, items: Sequence[Item], backends: Backends, settings: LabellerSettings) -> list[Reading]:
    files, rows = backends.find(settings.labeller), task.source + task.examples
    schedule = Schedule(settings.epochs, settings.learning_rate, settings.batch, backends.seed)
    if task.kind != "entities":
        return _readings(
            tune_classifier(files, backends.hardware, rows.items, rows.answers, len(task.labels), schedule)(items)
        )
    form = replace(EntityForm(task), cue="")
    answers = [form.written(item, answer) for item, answer in zip(rows.items, rows.answers, strict=True)]
    writer = tune_writer(files, backends.hardware, [form.show(item) for item in rows.items], answers, schedule)
    replies = writer.generate([Writing(form.show(item), ENTITY_TOKENS) for item in items])
    return [form.read(item, reply) for item, reply in zip(items, replies, strict=True)]


def _readings(shares: np.ndarray) -> list[Reading]:
    return [Reading(int(row.argmax()), float(row.max()), shares=row.tolist()) for row in shares]


def labeller(task: Task, items: Sequence[Item], backends: Backends, settings: LabellerSettings) -> Outcome:
    labelled_rows(task, "labeller")
    return Outcome([reading.prediction(ENCODER) for reading in rough_labels(task, items, backends, settings)])
