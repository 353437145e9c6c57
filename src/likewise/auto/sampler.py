"""Choose the rows most worth a person's time."""

import heapq
import warnings
from collections.abc import Collection

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from likewise.auto.head.classes import FEW_LABELS
from likewise.auto.head.neighbours import nearest
from likewise.auto.known import Source
from likewise.auto.model import Model
from likewise.predictions import Item, Prediction

MAX_ROWS = 20_000  # a random part of a larger table covers it as well
CANDIDATES_PER_PICK = 6
FEWEST_EXAMPLES = 10  # before doubt means anything
MAX_CLUSTERS = 1000
MOST_COMPARED = 5000  # each with every other


def pick_items(model: Model, count: int, barred: Collection[Item] = ()) -> list[Item]:
    """Items of the sample, spread over those that are unsure or far from every labelled one."""
    head, seed = model.head, model.head.backends.seed
    examples = dict.fromkeys(model.known.labelled(Source.EXAMPLE).items)
    free = [item for item in head.sample if item not in examples and item not in barred]
    if len(free) <= count:
        return free
    # Among scattered rows, unsure ones are mostly outliers, which teach little about any of many labels.
    if head.is_diffuse and count <= MOST_COMPARED // 2 and (not examples or len(model.task.labels) > FEW_LABELS):
        free = [free[row] for row in np.sort(np.random.default_rng(seed).permutation(len(free))[:MOST_COMPARED])]
        vectors = head.vectors([*free, *list(examples)[:MAX_ROWS]])
        return [free[row] for row in most_typical(vectors[: len(free)], vectors[len(free) :], count)]
    if not examples:
        return [free[row] for row in representatives(head.vectors(free, smooth=True), count, seed)]
    doubt = np.zeros(len(free))
    if len(examples) >= FEWEST_EXAMPLES and not head.is_blind:
        order = np.random.default_rng(len(examples)).permutation(len(free))
        free = [free[row] for row in np.sort(order[: max(head.search_rows, 2 * CANDIDATES_PER_PICK * count)])]
        doubt = np.array(list(map(_doubt, model.priors(free))))
    vectors, covered = head.vectors(free, smooth=True), head.vectors(list(examples)[:MAX_ROWS], smooth=True)
    need = doubt + 0.01 + np.clip(1 - nearest(vectors, covered, 1)[1][:, 0], 0, None)
    # With few labels so far, most of the table is uncovered, and the picks should spread over most of it.
    share = count / (count + len(examples))
    best = np.argsort(-need, kind="stable")[: max(CANDIDATES_PER_PICK * count, int(share * len(free)))]
    return [free[row] for row in best[representatives(vectors[best], count, seed, need[best])]]


def _doubt(prior: Prediction) -> float:
    """One less the margin, where one label beat a runner-up."""
    if prior.runner_up is None or not isinstance(prior.answer, int):
        return 1 - (prior.confidence or 0)
    return 1 - prior.probabilities[prior.answer] + prior.probabilities[prior.runner_up]


def most_typical(vectors: np.ndarray, labelled: np.ndarray, count: int) -> list[int]:
    """One by one, the row that brings all rows nearest to a labelled one: greedy facility location."""
    cosines = vectors @ vectors.T
    nearness = nearest(vectors, labelled, 1)[1][:, 0].clip(0) if len(labelled) else np.zeros(len(vectors), np.float32)
    queue, chosen = [(-np.inf, row) for row in range(len(vectors))], list[int]()
    while len(chosen) < count:
        _, row = heapq.heappop(queue)
        gain = float((cosines[row] - nearness).clip(0).sum())
        if queue and gain < -queue[0][0]:  # gains only fall, so a row need only beat the others' last ones
            heapq.heappush(queue, (-gain, row))
        else:
            chosen.append(row)
            nearness = np.maximum(nearness, cosines[row])
    return chosen


def representatives(vectors: np.ndarray, count: int, seed: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The row nearest the middle of each of `count` clusters, the largest cluster first."""
    if count >= len(vectors):
        return np.arange(len(vectors))
    weights = np.ones(len(vectors)) if weights is None else weights
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # rows may share a vector
        clusters = KMeans(min(count, MAX_CLUSTERS), n_init=1, max_iter=15, random_state=seed).fit(
            vectors, sample_weight=weights
        )
    closeness = np.einsum("ij,ij->i", vectors, clusters.cluster_centers_[clusters.labels_])
    order = np.argsort(-closeness, kind="stable")
    middles = order[np.unique(clusters.labels_[order], return_index=True)[1]]
    sizes = np.bincount(clusters.labels_, weights)[clusters.labels_[middles]]
    spare = np.random.default_rng(seed).permutation(np.setdiff1d(order, middles))
    return np.r_[middles[np.argsort(-sizes, kind="stable")], spare][:count]
