"""How many rows have a label, from a model's probabilities and a random sample of right answers.

This is prediction-powered inference: the sum of the probabilities, corrected by the model's mean error on the sample.
A *cell* is a set of rows that had equal chances of being drawn. Arrays are cells x labels, or broadcast to that.
"""

from dataclasses import dataclass

import numpy as np

Z = 1.959964  # for 95%
# Tuned on simulated audits of Banking77's train rows, in twelve skewed labels and five groups.
EASING = 0.3  # a score interval allows for 3.8 unseen errors, where 2.7 keep the coverage
LEAST_SLOPE = 0.3  # keeps the lower end down where a label's probability is spread thinly over many rows
POOLING = 10.0  # a label's own trust counts for half when its probabilities have this sum of squares in the sample


@dataclass(frozen=True)
class Counts:
    """Numbers of rows, each with the ends of its 95% interval."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def summed(self, groups: np.ndarray, size: int, bounded: np.ndarray) -> "Counts":
        """Margins of independent samples add as squares. Those of `bounded` cells are hard limits, and simply add."""

        def margin(each: np.ndarray) -> np.ndarray:
            return np.sqrt(sums(each**2 * ~bounded, groups, size)) + sums(each * bounded, groups, size)

        estimate = sums(self.estimate, groups, size)
        return Counts(
            estimate, estimate - margin(self.estimate - self.low), estimate + margin(self.high - self.estimate)
        )


@dataclass(frozen=True)
class Cells:
    rows: np.ndarray  # cells x 1
    powers: np.ndarray  # 3 x cells x labels: the sums of the probabilities, of their squares, and of their cubes


@dataclass(frozen=True)
class Sample:
    cells: np.ndarray  # of each audited row
    chances: np.ndarray  # rows x labels
    truth: np.ndarray

    def sizes(self, cells: int) -> np.ndarray:
        return np.bincount(self.cells, minlength=cells)[:, None]

    def trust(self) -> np.ndarray:
        """For each label, the weight of the probabilities that gives the least variance (PPI++): 0 ignores them.

        A rare label's few rows cannot tell, so it leans on what all labels show.
        """
        centred = self.chances - self.chances.mean(0)
        together, spread = (centred * self.truth).sum(0), (centred**2).sum(0)
        pooled = (together.sum() + 1) / (spread.sum() + 1)
        return np.clip((together + POOLING * pooled) / (spread + POOLING), 0, 1)


def sums(values: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    total = np.zeros((size, values.shape[1]))
    np.add.at(total, groups, values)
    return total


def by_probabilities(cells: Cells) -> Counts:
    """If the probabilities are right, each row is a toss of its own coin."""
    total, squares, _ = cells.powers
    variance = (total - squares).clip(0)
    margin = Z * np.sqrt(variance) + 0.5 * (variance > 0)
    return Counts(total, (total - margin).clip(0), np.minimum(total + margin, cells.rows))


def by_audit(cells: Cells, sample: Sample) -> Counts:
    """With score intervals. Where the probabilities say nothing, they are Wilson's.

    The sample's own variance is too small when it holds none of a rare label's errors. So each end of the interval
    uses the variance that there would be if that end were the truth: with so many more rows missed, or wrongly found.
    """
    size, trust = len(cells.rows), sample.trust()
    total, squares, cubes = cells.powers
    rows, checked = np.maximum(cells.rows, 1), sample.sizes(size)
    n, errors = np.maximum(checked, 1), sample.truth - trust * sample.chances
    hits, bias = sums(sample.truth, sample.cells, size), sums(errors, sample.cells, size) / n
    variance = (sums(errors**2, sample.cells, size) / n - bias**2).clip(0)
    least, most = hits, cells.rows - (checked - hits)
    estimate = np.clip(np.where(checked > 0, trust * total + rows * bias, total), least, most)

    # The probability of a row that is wrongly found, and of one that is missed: as far out as such rows commonly lie.
    found = cubes / np.maximum(squares, 1e-9)
    missed = (total - 2 * squares + cubes) / np.maximum(rows - 2 * total + squares, 1e-9)
    scale = Z**2 * (1 - checked / rows) / n

    def margin(slope: np.ndarray) -> np.ndarray:
        """Solves margin^2 = scale * (variance + slope * margin - margin^2), for a share."""
        half = scale * slope / 2
        share = (half + np.sqrt(half**2 + (1 + scale) * scale * variance)) / (1 + scale)
        return rows * np.where(checked > 0, share, 1)

    down, up = 2 * (trust * found + bias) - 1, 1 - 2 * (trust * missed + bias)
    down = np.maximum(down, trust * (1 + LEAST_SLOPE) - 1)
    down, up = (margin(slope * (1 - EASING * trust)) for slope in (down, up))
    return Counts(estimate, np.maximum(np.floor(estimate - down + 1e-6), least), np.minimum(estimate + up, most))
