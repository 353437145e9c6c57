"""How given labels go wrong, estimated from held-out predictions by expectation-maximisation.

Held-out predictions are fitted to the given labels, errors included, so they are less sure than the right labels
would make them. Sharpening their log-odds undoes that. Where they often disagree with the labels, the doubt is mostly
their own, and sharpening would blame the labels for it. So it grows with their agreement.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

# Tuned on the train rows of Banking77, CLINC150 and MASSIVE, a tenth of them flipped.
STEPS, SHARPNESS, SMOOTHING = 10, 0.45, 0.5
FIRST_RATE, PLAINNESS = 0.02, 8  # the rate to start from; and the power of a row's chance that makes it a plain error
POOLED_ROWS = 30  # a label's own error rate counts for half when it has so many rows


@dataclass(frozen=True)
class ClassNoise:
    """A wrong label is either any label at random, or one that the right label is often confused with."""

    agreement: float  # of the predictions with the given answers
    confused: float  # the share of wrong labels that are of the second kind
    counts: np.ndarray  # right label x another that was given
    sizes: np.ndarray  # of the right labels

    @classmethod
    def fit(cls, logits: np.ndarray, given: np.ndarray) -> tuple["ClassNoise", np.ndarray]:
        """With each row's chances of each label being the right one."""
        classes, agreement = logits.shape[1], float((logits.argmax(1) == given).mean())
        is_other, believed = np.arange(classes) != given[:, None], _sharpened(logits, given, agreement)
        posterior = believed * np.where(is_other, FIRST_RATE, 1)  # a bold start: a timid one never finds a confusion
        posterior /= posterior.sum(1, keepdims=True)

        def counted(confused: float, wrong: np.ndarray) -> "ClassNoise":
            counts = np.zeros((classes, classes))
            np.add.at(counts.T, given, wrong)
            return cls(agreement, confused, counts, posterior.sum(0))

        # The model's own mistakes look like confusions, so only the plainest errors tell which kind prevails.
        wrong = posterior * is_other
        plain, confused = wrong * wrong.sum(1, keepdims=True) ** PLAINNESS, 0.5
        usual = counted(confused, wrong)._confusions(given, wrong)
        for _ in range(3 * STEPS):
            share = confused * usual / (confused * usual + (1 - confused) / (classes - 1))
            confused = ((plain * share).sum() + 0.5) / (plain.sum() + 1)
        for _ in range(STEPS):
            wrong = posterior * is_other
            noise = counted(confused, wrong)
            posterior = noise._posterior(believed, given, wrong)
        return noise, posterior

    def posterior(self, logits: np.ndarray, given: np.ndarray) -> np.ndarray:
        """For rows that it was not fitted to."""
        return self._posterior(_sharpened(logits, given, self.agreement), given, np.zeros(1))

    def _confusions(self, given: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The chance that each label, when confused, becomes the row's given one. No row vouches for itself."""
        others = len(self.counts) - 1
        return ((self.counts.T[given] - own).clip(0) + SMOOTHING / others) / (self.counts.sum(1) - own + SMOOTHING)

    def _posterior(self, believed: np.ndarray, given: np.ndarray, own: np.ndarray) -> np.ndarray:
        rate = (self.counts.sum() + FIRST_RATE) / (self.sizes.sum() + 1)
        rates = (self.counts.sum(1) + POOLED_ROWS * rate) / (self.sizes + POOLED_ROWS)
        at_random, by_confusion = (1 - self.confused) * rate, self.confused * rates
        likelihood = by_confusion * self._confusions(given, own) + at_random / (len(self.counts) - 1)
        likelihood[np.arange(len(given)), given] = 1 - at_random - by_confusion[given]
        joint = believed * likelihood
        return joint / joint.sum(1, keepdims=True)


def _sharpness(agreement: float) -> float:
    return 1 + SHARPNESS * agreement**2


def _sharpened(logits: np.ndarray, given: np.ndarray, agreement: float) -> np.ndarray:
    """Only the odds of the given label against all the others are sharpened, so the rows keep their order."""
    rows, others = np.arange(len(given)), logits.astype(float)
    others[rows, given] = -np.inf
    rest = logsumexp(others, axis=1)
    odds = _sharpness(agreement) * (logits[rows, given] - rest)
    believed = np.exp(others - rest[:, None]) * expit(-odds)[:, None]
    believed[rows, given] = expit(odds)
    return believed


@dataclass(frozen=True)
class SetNoise:
    """For several labels a row: a label that applies may be left out, and one that does not may be added."""

    agreement: float  # of the predictions with the given answers
    dropped: float
    added: float

    @classmethod
    def fit(cls, logits: np.ndarray, given: np.ndarray) -> tuple["SetNoise", np.ndarray]:
        agreement = float(((logits > 0) == given).all(1).mean())
        noise = cls(agreement, FIRST_RATE, FIRST_RATE * min(1.0, float(given.mean())) + 1e-6)
        for _ in range(STEPS):
            applies = noise.posterior(logits, given)
            dropped, added = (applies * (1 - given)).sum(), ((1 - applies) * given).sum()
            noise = cls(agreement, (dropped + 0.1) / (applies.sum() + 1), (added + 0.1) / ((1 - applies).sum() + 1))
        return noise, noise.posterior(logits, given)

    def posterior(self, logits: np.ndarray, given: np.ndarray) -> np.ndarray:
        """Each label's chance of applying to each row."""
        evidence = np.where(given, (1 - self.dropped) / self.added, self.dropped / (1 - self.added))
        return expit(_sharpness(self.agreement) * logits + np.log(evidence))
