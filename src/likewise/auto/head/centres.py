"""Class centres learnt from every row under its guessed label: linear discriminant analysis with soft labels.

Five examples place a class roughly; the hundred rows that are guessed to share it place it well.
"""

from dataclasses import dataclass

import numpy as np

SHRINKAGE = 0.3  # toward a round spread
SCALE = 0.12  # brings the scores near to log-odds


@dataclass(frozen=True)
class Centres:
    slopes: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, scatter: np.ndarray, probabilities: np.ndarray) -> "Centres":
        """`scatter` is vectors.T @ vectors, and `probabilities` gives each row's probabilities."""
        return cls.of_sums(vectors, scatter, probabilities.sum(0), probabilities.T @ vectors)

    @classmethod
    def of_sums(cls, vectors: np.ndarray, scatter: np.ndarray, sizes: np.ndarray, sums: np.ndarray) -> "Centres":
        """`sums` has each class's sum of its `sizes` vectors."""
        centres = (sums + 0.01 * vectors.mean(0)) / (sizes[:, None] + 0.01)
        spread = (scatter - (centres.T * sizes) @ centres) / len(vectors)
        # The floor matters where each class has a single row and so no spread at all.
        round_spread = max(np.trace(spread), 0.3) / len(spread) * np.eye(len(spread), dtype=np.float32)
        slopes = SCALE * np.linalg.solve(spread + SHRINKAGE * round_spread, centres.T)
        return cls(slopes.astype(np.float32), (-0.5 * np.einsum("cd,dc->c", centres, slopes)).astype(np.float32))

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.slopes + self.offsets
