"""Rows that fit no label: they score low for every label and lie far from every example.

A new kind of row that is near the old kinds stands out less, but its rows are nearer to each other than to any example.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import expit

from likewise.auto.head.neighbours import nearest
from likewise.auto.head.ridge import Ridge
from likewise.auto.head.stacked import MAX_LANDMARKS, rank_within
from likewise.blocks import blocks
from likewise.encoders.encoder import unit

DEVIATIONS = 1.7  # below the examples' own mean
# Tuned on 25 rows of a Banking77 class among 4 to 30 others.
NEIGHBOURS, APARTNESS, GROUP_DEVIATIONS = 8, 5.0, 0.5
MOST_SUSPECTS, MOST_STRANGERS = 1500, 500
STRANGER_CHANCE = 0.7
GROUP_DISTANCE, GROUPS, ROWS_TO_GROUP = 0.7, 5, 3000


@dataclass(frozen=True)
class Novelty:
    means: np.ndarray  # of each layer
    vectors: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray  # the cut, and the examples' deviation
    strangers: np.ndarray = field(default_factory=lambda: np.zeros(0))  # rows of the table that stand out as a group
    reaches: np.ndarray = field(default_factory=lambda: np.zeros(0))  # for each, the cosine from which a row is like it

    @classmethod
    def fit(cls, layers: np.ndarray, labels: np.ndarray, real: np.ndarray) -> "Novelty":
        """`real` tells examples from the labels' names."""
        kept = np.argsort(rank_within(labels), kind="stable")[:MAX_LANDMARKS]
        means = layers[kept].mean(0, dtype=np.float32)
        vectors, labels, validation = _joined(layers[kept], means), labels[kept], np.flatnonzero(real[kept])
        cosines = vectors @ vectors.T
        kernel, targets = np.exp(cosines - 1), np.eye(labels.max() + 1, dtype=np.float32)[labels]
        ridge = Ridge.fit(kernel.__getitem__, len(kept), targets, validation, 0.1)
        np.fill_diagonal(cosines, -1)
        fit = ridge.leaving_each_out(kernel[validation]).max(1) + cosines[validation].max(1)
        return cls(means, vectors, ridge.weights, np.array([fit.mean() - DEVIATIONS * fit.std(), fit.std() + 1e-6]))

    def chance(self, layers: np.ndarray) -> np.ndarray:
        """Above one half for a row that fits no label."""
        vectors = _joined(layers, self.means)
        deviations, to_examples = self._deviations(vectors)
        chance = expit(2.5 * (deviations - DEVIATIONS))
        if len(self.strangers):
            like = vectors @ self.strangers.astype(np.float32).T > np.maximum(self.reaches, to_examples[:, None])
            chance = np.maximum(chance, STRANGER_CHANCE * like.any(1))
        return chance

    def with_groups(self, layers: np.ndarray) -> "Novelty":
        """`layers` are those of the table's unlabelled rows. Each row's oddness is averaged with its neighbours'."""
        if len(layers) <= 2 * NEIGHBOURS:
            return self
        vectors = _joined(layers, self.means)
        deviations, to_examples = np.hstack([self._deviations(vectors[some]) for some in blocks(len(vectors))])
        suspects = np.argsort(-deviations, kind="stable")[:MOST_SUSPECTS]
        neighbours, cosines = nearest(vectors[suspects], vectors, 1 + NEIGHBOURS)
        oddness = np.stack([deviations, deviations])
        oddness[0, suspects] += APARTNESS * (cosines[:, 1:].mean(1) - to_examples[suspects])
        for _ in range(2):
            oddness[:, suspects] = oddness[:, neighbours].mean(2)
        odd = (oddness[0, suspects] > DEVIATIONS) & (oddness[1, suspects] > GROUP_DEVIATIONS)
        chosen = np.flatnonzero(odd)[::-1][:MOST_STRANGERS]  # first those that would not stand out alone
        reaches = np.minimum(cosines[chosen, -1], 0.99)
        return replace(self, strangers=vectors[suspects[chosen]].astype(np.float16), reaches=reaches)

    def _deviations(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each row's fit lies below the examples' mean, and its cosine to the nearest of them."""
        cosines = vectors @ self.vectors.T
        fit = (np.exp(cosines - 1) @ self.weights).max(1) + cosines.max(1)
        return DEVIATIONS + (self.bounds[0] - fit) / self.bounds[1], cosines.max(1)


def _joined(layers: np.ndarray, means: np.ndarray) -> np.ndarray:
    return unit(unit(layers - means).reshape(len(layers), -1))


def largest_groups(texts: list[str], vectors: np.ndarray) -> list[dict[str, Any]]:
    """Each with its size and its most central texts."""
    from sklearn.cluster import AgglomerativeClustering

    if len(texts) < 3:
        return []
    groups = AgglomerativeClustering(
        None, metric="cosine", linkage="average", distance_threshold=GROUP_DISTANCE
    ).fit_predict(vectors)
    found = []
    for group in np.argsort(-np.bincount(groups), kind="stable")[:GROUPS]:
        rows = np.flatnonzero(groups == group)
        central = rows[np.argsort(-vectors[rows] @ vectors[rows].mean(0), kind="stable")[:3]]
        found += [{"rows": len(rows), "texts": [texts[row][:200] for row in central]}] * (len(rows) > 1)
    return found
