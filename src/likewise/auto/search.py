"""Find the rows of one rare label."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likewise import progress
from likewise.auto.head.neighbours import nearest
from likewise.auto.head.training_set import label_names
from likewise.auto.known import Known
from likewise.auto.labelling import first_model
from likewise.auto.model import CHUNK_ROWS
from likewise.auto.sampler import MAX_ROWS
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.predictions import Item, Labelled
from likewise.targets.classes import CLASSES
from likewise.task import Task

PRESUMED_ROWS, PRESUMED_SHARE = 400, 0.25  # of the sample are taken not to have the label
SPARED_SHARE = 0.1  # of the sample, nearest to the label, is never among those
FIRST_GUESSES = 3  # rows nearest to a label's name stand in where it has no examples


def likeliest(task: Task, label: int, items: Sequence[Item], count: int, backends: Backends) -> list[Item]:
    """Of all the items, which come shuffled, those likeliest to have the label; the likeliest first.

    The label is set against all else, since a few examples of other labels do not show what else a table holds.
    Most rows lack a rare label, so random ones can show that.
    """
    shown = Labelled.of(
        (item, int(label in task.target.labels_in(answer))) for item, answer in task.examples + task.source
    )
    names, descriptions = ["0", task.labels[label]], ["", task.descriptions[label]]  # a bare number teaches nothing
    task = replace(task, labels=names, descriptions=descriptions, target=CLASSES, source=Labelled(), other=None)
    found = [item for item, has in shown if has]
    if not (seeds := found or label_names(task).items[1:]):
        raise InputError(f"No example has the label {names[1]!r}, so there is nothing to look for. Label a few.")
    sample = items[:MAX_ROWS]
    model = first_model(replace(task, examples=shown), sample, backends)
    nearness = nearest(model.head.vectors(sample), model.head.vectors(seeds[:MAX_ROWS]), 3)[1].mean(1)
    order = np.argsort(-nearness, kind="stable")
    far = np.sort(order[int(SPARED_SHARE * len(sample)) :])[: min(PRESUMED_ROWS, int(PRESUMED_SHARE * len(sample)))]
    guessed = [(sample[row], 0) for row in far] + [(sample[row], 1) for row in order[: 0 if found else FIRST_GUESSES]]
    task = replace(task, examples=shown + Labelled.of(guessed))
    head = model.refit(Known.of(task), task).head.for_prediction()
    chances = [
        one.probabilities[1]
        for _, chunk in progress.chunks("Searching", items, CHUNK_ROWS)
        for one in head.predict(chunk)
    ]
    return [items[place] for place in heapq.nlargest(count, range(len(items)), chances.__getitem__)]
