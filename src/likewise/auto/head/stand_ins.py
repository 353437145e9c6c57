"""Unlabelled rows that stand in as examples of the labels that have none."""

import numpy as np
from scipy.special import softmax

from likewise.auto.head.coverage import Coverage
from likewise.auto.head.space import Points
from likewise.auto.head.stacked import fit_stacked, rank_within
from likewise.auto.head.training_set import TrainingSet
from likewise.auto.known import Source

SUREST_ROWS, SUREST_SHARE = 20, 0.3  # of a label
COVERED_RANK = 0.5  # a row that lies nearer to the examples than this share of them do has one of their labels
UNMET_SHARE, RIGHTLY_WON = 0.1, 0.8  # tuned on 5 to 400 examples of four tables of intents
RANDOM_ROWS, MOST_NEGATIVES = 300, 600
MOST_POSITIVES = 0.95  # of the table. Examples may all have one label because the other is rare.


def surest(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's surest rows and their labels, with a lift for labels that few rows lean to."""
    probabilities = softmax(logits, axis=1)
    probabilities /= np.sqrt(probabilities.sum(0)) + 1e-9
    order = np.argsort(-probabilities.max(1) / probabilities.sum(1), kind="stable")
    labels = probabilities[order].argmax(1)
    kept = rank_within(labels) < np.minimum(SUREST_ROWS, SUREST_SHARE * np.bincount(labels)[labels])
    return order[kept], labels[kept]


def by_name(
    points: Points,
    rows: np.ndarray,
    training: TrainingSet,
    free: np.ndarray,
    coverage: Coverage | None,
    seed: int,
    *,
    topics: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their labels. A name is worded unlike the rows, so beside real examples it would lose every row.

    So the unshown labels take the `free` rows that they win when every label has only its name, or one example.
    `rows` are those of `training`, and `topics` says whether the labels are too many to be about tone.
    """
    names, unshown = rows[training.one_of_each()], training.unshown
    classes, order = len(names), np.argsort(names)
    logits = fit_stacked(points, names[order], np.eye(classes)[order], np.zeros(classes, bool), seed).logits
    places, labels = surest(logits[free])
    stand_ins, kept = free[places], unshown[labels]
    if topics and _is_early(unshown[logits.argmax(1)], rows, training, free):
        # The first examples cannot show that a label is absent, and would lose rows to other labels' stand-ins.
        # So their labels keep stand-ins too: those that they also win with their examples, as a name may mislead.
        taught = fit_stacked(points, rows, training.targets, np.zeros(len(rows), bool), seed)
        kept |= taught.logits[stand_ins].argmax(1) == labels
    elif coverage and kept.any():
        # A label that no row has still wins some. Those lie among the examples of other labels.
        ranks = coverage.ranks(points.compact[stand_ins])
        mean_ranks = np.bincount(labels, ranks) / np.maximum(np.bincount(labels), 1)
        kept &= (ranks < COVERED_RANK) & (mean_ranks[labels] < COVERED_RANK / 2)
    return stand_ins[kept], labels[kept]


def _is_early(to_unshown: np.ndarray, rows: np.ndarray, training: TrainingSet, free: np.ndarray) -> bool:
    """Whether much of the table has labels with no example yet. `to_unshown` marks the rows that their names win.

    They also win some examples, always wrongly, which shows how much of their share is mistaken. Where much is, they
    may be rare labels, unless most examples are alone in their label, so that new ones are still turning up.
    """
    is_example = training.sources == Source.EXAMPLE
    if not (count := is_example.sum()):
        return False
    won, mistaken = to_unshown[free].mean(), to_unshown[rows[is_example]].sum() / (count + 2)
    unmet = (won - mistaken) / (1 - mistaken)
    alone = (np.bincount(training.targets[is_example].argmax(1)) == 1).sum()
    return bool(unmet > UNMET_SHARE and (unmet > RIGHTLY_WON * won or alone > count / 2))


def negatives(points: Points, positives: np.ndarray, free: np.ndarray, seed: int) -> np.ndarray:
    """Rows for the second of two labels, where only the first has examples: positive-unlabelled learning.

    A first fit tells the positives from random rows. Half of the table's own positives should score above the median
    held-out example, which gives their share. The rest are negatives, and enough are taken to keep that share.
    """
    free = np.random.default_rng(seed).permutation(free)
    rows = np.r_[positives, free[:RANDOM_ROWS]]
    targets = np.eye(2)[(np.arange(len(rows)) >= len(positives)).astype(int)]
    fitted = fit_stacked(points, rows, targets, np.ones(len(rows), bool), seed)
    # Held-out scores have a scale of their own, so only they are compared.
    margins, is_positive = fitted.held_out @ [1, -1], np.isin(fitted.validation, positives)
    if not is_positive.any() or is_positive.all():
        return free[:0]
    share = np.clip(2 * (margins[~is_positive] > np.median(margins[is_positive])).mean(), 0.01, MOST_POSITIVES)
    by_fit = fitted.logits @ [1, -1]
    held_out = fitted.validation[~is_positive][margins[~is_positive] <= np.quantile(margins[~is_positive], 1 - share)]
    unseen = free[RANDOM_ROWS:]
    unseen = unseen[by_fit[unseen] <= np.quantile(by_fit[unseen], 1 - share)] if len(unseen) else unseen
    likely = free[np.isin(free, np.r_[held_out, unseen])]
    return likely[: min(MOST_NEGATIVES, round(len(positives) * (1 - share) / share))]
