"""How far to believe a model that names one label and says how sure it is.

An answer is right with a chance that depends on its stated sureness. A wrong one is either any other label, or one that
the head finds plausible too. Bayes' rule then joins the answer with the head's probabilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from likewise.llms.protocol import SURENESS

LEVELS = (*SURENESS, "")
LEVEL_ODDS = np.array([1.5, -0.5, -1.5, 0.0])  # what each level adds to the log-odds of being right, before any trial
LEVEL_ROWS = 10  # so many trial rows weigh as much as that expectation
PLAUSIBLE_SHARE = 0.6  # of the wrong answers


@dataclass(frozen=True)
class Reliability:
    accuracy: np.ndarray  # at each level
    frequency: np.ndarray  # of each level

    @classmethod
    def expected(cls, accuracy: float, levels: Sequence[int] = ()) -> "Reliability":
        """For a model that is right so often in all, and has used these levels."""
        frequency = (np.bincount(np.array(levels, int), minlength=len(LEVELS)) + [1.2, 0.6, 0.2, 0]) / (len(levels) + 2)
        odds = np.linspace(-6, 8, 141)
        means = expit(odds[:, None] + LEVEL_ODDS) @ frequency
        return cls(expit(np.interp(accuracy, means, odds) + LEVEL_ODDS), frequency)

    @classmethod
    def measured(cls, right: np.ndarray, levels: Sequence[int]) -> "Reliability":
        expected = cls.expected((right.sum() + 1) / (len(right) + 2), levels)
        hits, counts = (np.bincount(levels, weights, len(LEVELS)) for weights in (right, None))
        return cls((hits + LEVEL_ROWS * expected.accuracy) / (counts + LEVEL_ROWS), expected.frequency)

    @property
    def error_rate(self) -> float:
        return float(1 - self.accuracy @ self.frequency)

    def posterior(self, prior: np.ndarray, said: np.ndarray, levels: Sequence[int], weight: float = 1) -> np.ndarray:
        """A `weight` under 1 softens the prior. One over 1 gives it a margin where the two disagree."""
        rows, accuracy = np.arange(len(prior)), self._above_chance(prior)[levels]
        likelihood = (1 - accuracy[:, None]) * _slip(prior, np.sqrt(prior[rows, said])[:, None], np.sqrt(prior))
        likelihood[rows, said] = accuracy
        joint = prior ** np.where(prior.argmax(1) == said, min(1, weight), weight)[:, None] * likelihood
        return joint / joint.sum(1, keepdims=True)

    def gains(self, prior: np.ndarray) -> np.ndarray:
        """For each row, the expected rise in its chance of being right: the value of the information."""
        top = prior.max(1, keepdims=True)
        others, misled = np.where(prior < top, prior, 0), top * _slip(prior, np.sqrt(prior), np.sqrt(top))
        levels = zip(self._above_chance(prior), self.frequency, strict=True)
        return np.sum(
            [often * np.maximum(others * right - misled * (1 - right), 0).sum(1) for right, often in levels], 0
        )

    def _above_chance(self, prior: np.ndarray) -> np.ndarray:
        """Even an unsure answer of a strong model is better than chance."""
        chance = 1 / prior.shape[1]
        return np.maximum(self.accuracy, chance + max(0, 1 - self.error_rate - (1 + chance) / 2))


def _slip(prior: np.ndarray, said: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The chance that a wrong answer is one label when another is true, from the square roots of their priors."""
    plausible = said / np.maximum(np.sqrt(prior).sum(1, keepdims=True) - true, said + 1e-12)
    return PLAUSIBLE_SHARE * plausible + (1 - PLAUSIBLE_SHARE) / (prior.shape[1] - 1)
