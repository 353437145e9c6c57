"""Whether the examples are like the table. Held-out examples say nothing of rows that are unlike all of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from likewise.auto.head.neighbours import nearest
from likewise.remarks import remark

FEWEST_EXAMPLES, FEWEST_ROWS = 8, 20
MOST_EXAMPLES, MOST_ROWS = 5000, 2000
QUANTILES = np.array([0.03, 0.1, 0.25, 0.5])  # of how near the examples lie to each other
CERTAINTY = 0.999  # that examples drawn at random leave no such gap
SMALLEST_GAP = 0.1  # of the table


@dataclass(frozen=True)
class Coverage:
    """A row's nearness is its cosine to the nearest example. It is covered if it is as near as an example would be."""

    examples: np.ndarray
    usual: np.ndarray  # each held-out example's nearness, sorted
    gap: float = 0.0  # the share of the table that is not covered; 0 unless that is certain
    chances: tuple[float, ...] = ()  # that a row is covered, below each of `QUANTILES`

    @classmethod
    def of(cls, examples: np.ndarray, table: np.ndarray, copy_cosine: float) -> "Coverage | None":
        """From the vectors of the examples and of the unlabelled rows. None where either are too few to tell."""
        examples = examples[:: -(-len(examples) // MOST_EXAMPLES) or 1]
        distinct = _without_copies(examples, copy_cosine)
        if len(distinct) < FEWEST_EXAMPLES or len(table) < FEWEST_ROWS:
            return None
        coverage = cls(distinct, np.sort(nearest(distinct[:: -(-len(distinct) // MOST_ROWS)], distinct, 2)[1][:, 1]))
        nearness, count = coverage.nearness(table[:: -(-len(table) // MOST_ROWS)]), len(coverage.usual)
        ranks = np.ceil(QUANTILES * count).astype(int)
        below = (nearness[:, None] < coverage.usual[ranks - 1]).mean(0)
        # Two examples are often each other's nearest, so they count as fewer.
        by_chance = betaincinv(0.6 * ranks + 0.4, 0.6 * (count + 1 - ranks), CERTAINTY)
        if (below - by_chance).max() < SMALLEST_GAP:
            return coverage
        expected = ranks / (count + 1)
        gap = float(((below - expected) / (1 - expected)).max())
        chances = (1 - gap) * np.diff(expected, prepend=0) / np.maximum(np.diff(below, prepend=0), 1e-6)
        return cls(distinct, coverage.usual, gap, tuple(np.maximum.accumulate(np.minimum(chances, 1)).tolist()))

    def nearness(self, vectors: np.ndarray) -> np.ndarray:
        return nearest(vectors, self.examples, 1)[1][:, 0]

    def ranks(self, vectors: np.ndarray) -> np.ndarray:
        """For each row, the share of the examples that lie further from the other examples than it does."""
        return np.searchsorted(self.usual, self.nearness(vectors)) / len(self.usual)

    def discount(self, vectors: np.ndarray) -> np.ndarray:
        """The factor for each row's confidence. A row that is not covered keeps less, the further out it lies."""
        nearness = self.nearness(vectors)
        edges = self.usual[np.ceil(QUANTILES * len(self.usual)).astype(int) - 1]
        covered = np.interp(nearness, edges, [*self.chances[1:], 1.0], left=self.chances[0])
        return covered + (1 - covered) * np.clip(nearness / max(edges[-1], 1e-6), 0, 1) ** 4


def remark_on_gap(gap: float) -> None:
    if gap:
        remark(
            f"The examples do not cover the table: about {gap:.0%} of its rows are unlike all of them, so their labels "
            "are less sure. Label rows from all over the table, such as those that `likewise pick` chooses."
        )


def _without_copies(vectors: np.ndarray, cosine: float) -> np.ndarray:
    """Less each row that is a copy of an earlier one."""
    if not len(vectors):
        return vectors
    indices, cosines = nearest(vectors, vectors, 16)
    return vectors[~((cosines >= cosine) & (indices < np.arange(len(vectors))[:, None])).any(1)]
