"""Held-out scores for every labelled row, from a head's vectors.

A head validates itself on only some of its examples, and refitting it in folds takes ten times as long for no gain.
So two of its parts are fitted here: kernel ridge, which leaves each row out in closed form, and the class centres.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from likewise.auto.head.centres import Centres
from likewise.blocks import blocks

PENALTY = 0.3  # tuned on the train rows of Banking77, CLINC150 and MASSIVE, a tenth of them flipped
PART_ROWS = 4000  # an exact fit takes cubic time, so more rows are fitted in parts, whose scores are averaged
FOLDS = 8


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    kernel = a @ b.T
    kernel -= 1
    return np.exp(kernel, out=kernel)


@dataclass(frozen=True)
class HeldOutRidge:
    vectors: np.ndarray
    weights: np.ndarray
    mean: np.ndarray  # of the targets
    held_out: np.ndarray  # for each of its rows, the scores of the fit that lacks it

    @classmethod
    def fit(cls, vectors: np.ndarray, targets: np.ndarray) -> "HeldOutRidge":
        count, mean = -(-len(vectors) // PART_ROWS), targets.mean(0)
        weights, held_out = np.zeros_like(targets), np.zeros_like(targets)
        for first in range(count):
            part, own = slice(first, None, count), np.arange(len(vectors)) % count == first
            identity = np.eye(own.sum(), dtype=np.float32)
            inverse = cho_solve(cho_factor(_kernel(vectors[part], vectors[part]) + PENALTY * identity), identity)
            weights[part] = inverse @ (targets[part] - mean)
            held_out[part] += targets[part] - mean - weights[part] / np.diag(inverse)[:, None]
            held_out[~own] += _kernel(vectors[~own], vectors[part]) @ weights[part]
        return cls(vectors, weights / count, mean, held_out / count + mean)

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        """For rows that it was not fitted to."""
        return (
            np.vstack([_kernel(vectors[rows], self.vectors) @ self.weights for rows in blocks(len(vectors))])
            + self.mean
        )


def held_out_centres(vectors: np.ndarray, targets: np.ndarray) -> tuple[Centres, np.ndarray]:
    """The centres of all rows, and each row's scores by those that lack its fold."""
    scatter, scores = vectors.T @ vectors, np.zeros_like(targets)
    for fold in range(min(FOLDS, len(vectors))):
        out = np.arange(len(vectors)) % FOLDS == fold
        scores[out] = Centres.fit(vectors[~out], scatter - vectors[out].T @ vectors[out], targets[~out]).scores(
            vectors[out]
        )
    return Centres.fit(vectors, scatter, targets), scores
