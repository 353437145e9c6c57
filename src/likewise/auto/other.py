"""--other: move the rows that fit no label to the label for those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likewise.auto.head.calibration import MOST
from likewise.auto.head.training_set import label_names
from likewise.auto.novelty import ROWS_TO_GROUP, Novelty, largest_groups
from likewise.encoders.encoder import Encoder
from likewise.errors import InputError
from likewise.predictions import ENCODER, Labelled, Prediction
from likewise.task import FEWEST_FOR_OTHER, Task

MOST_ROWS = 20_000


@dataclass(frozen=True)
class Other:
    label: int
    novelty: Novelty
    encoder: Encoder

    def apply(self, texts: Sequence[str], predictions: Sequence[Prediction]) -> list[Prediction]:
        return with_other(predictions, self.novelty.chance(self.encoder.encode(texts).layers), self.label)

    def groups(self, texts: Sequence[str], predictions: Sequence[Prediction]) -> list[dict[str, Any]]:
        """These are the labels that the user forgot. Sizes are among the first rows, where there are very many."""
        odd = [text for text, one in zip(texts, predictions, strict=True) if one.answer == self.label][:ROWS_TO_GROUP]
        return largest_groups(odd, self.encoder.encode(odd).vectors) if odd else []


def without_other(task: Task) -> Task:
    """The task less that label, which comes last, unless some row has it."""
    if task.other is None or task.other in {*task.examples.answers, *task.source.answers}:
        return task
    return replace(task, labels=task.labels[:-1], descriptions=task.descriptions[:-1], other=None)


def fit_novelty(task: Task, encoder: Encoder, unlabelled: Sequence[str]) -> Novelty:
    distinct = {text.casefold(): (text, label) for text, label in task.examples}
    real = [pair for pair in distinct.values() if pair[1] != task.other]
    if len(real) < FEWEST_FOR_OTHER:
        raise InputError(
            f"--other needs at least {FEWEST_FOR_OTHER} examples, to learn how near a fitting row lies. Label more."
        )
    rows = Labelled.of([*real, *(pair for pair in label_names(task) if pair[1] != task.other)])
    novelty = Novelty.fit(encoder.encode(rows.items).layers, np.array(rows.answers), np.arange(len(rows)) < len(real))
    return novelty.with_groups(encoder.encode(unlabelled[:MOST_ROWS]).layers)


def with_other(predictions: Sequence[Prediction], chances: np.ndarray, other: int) -> list[Prediction]:
    return [
        replace(one, answer=other, confidence=chance, runner_up=one.answer, decided_by=ENCODER)
        if chance > 0.5 and one.answer != other
        else replace(one, confidence=one.confidence and one.confidence * (1 - chance * (one.answer != other)))
        for one, chance in zip(predictions, chances.tolist(), strict=True)
    ]


def before_other(predictions: Sequence[Prediction], chances: np.ndarray, other: int) -> list[Prediction | None]:
    """Undoes `with_other`, so that a copy can apply it anew. None for a row that it moved."""
    return [
        (None if chance > 0.5 else one)
        if one.answer == other
        else replace(one, confidence=min(MOST, (one.confidence or 0.0) / (1 - min(chance, 0.5))))
        for one, chance in zip(predictions, chances.tolist(), strict=True)
    ]
