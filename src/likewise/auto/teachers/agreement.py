"""A trial for an LLM where no example can judge it. The head is nearly always right about its surest rows."""

import numpy as np

from likewise.auto.head.stacked import rank_within
from likewise.auto.model import Model
from likewise.predictions import Item
from likewise.targets.classes import probabilities_in

TRIAL_ROWS = 36
LEAST_AGREEMENT = 0.85


def surest_rows(model: Model) -> tuple[list[Item], np.ndarray]:
    """Rows from each label's surest third in turn, with the head's probabilities."""
    items = model.head.sample or model.head.labelled.items
    probabilities = probabilities_in(model.priors(items), len(model.task.labels))
    order = np.argsort(-probabilities.max(1), kind="stable")
    labels = probabilities[order].argmax(1)
    sure = np.sort(order[rank_within(labels) < np.bincount(labels)[labels] / 3])
    chosen = sure[np.argsort(rank_within(probabilities[sure].argmax(1)), kind="stable")[:TRIAL_ROWS]]
    return [items[row] for row in chosen], probabilities[chosen]


def agrees(scores: np.ndarray, probabilities: np.ndarray) -> bool:
    """Whether the LLM's scores for those rows favour the head's labels."""
    return bool((scores.argmax(1) == probabilities.argmax(1)).sum() >= LEAST_AGREEMENT * len(scores))
