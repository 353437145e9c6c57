"""Rows that fit no label: they score low for every label and lie far from every example."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from likewise.auto.head.ridge import Ridge
from likewise.auto.head.stacked import MAX_LANDMARKS, rank_within
from likewise.encoders.encoder import unit

DEVIATIONS = 1.7  # below the examples' own mean
GROUP_DISTANCE, GROUPS, ROWS_TO_GROUP = 0.7, 5, 3000


@dataclass(frozen=True)
class Novelty:
    means: np.ndarray  # of each layer
    vectors: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray  # the cut, and the examples' deviation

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
        cosines = _joined(layers, self.means) @ self.vectors.T
        fit = (np.exp(cosines - 1) @ self.weights).max(1) + cosines.max(1)
        return expit(2.5 * (self.bounds[0] - fit) / self.bounds[1])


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
