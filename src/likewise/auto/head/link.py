"""From scores to a probability for each label, and from those to a set of labels with its confidence."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from likewise.auto.head.calibration import MOST
from likewise.auto.head.stacking import fit_weights
from likewise.predictions import Note, Prediction

THRESHOLDS = np.arange(0.15, 0.61, 0.025)
RARELY = 0.03  # if fewer examples than this have no label, every row gets one


def fit_logistic(
    features: np.ndarray, truth: np.ndarray, prior: np.ndarray, spread: np.ndarray, offset: np.ndarray | float = 0.0
) -> np.ndarray:
    """The likeliest weights for expit(offset + features @ weights), under a normal prior."""
    scores, offsets = np.stack([np.zeros_like(features), features], axis=1), np.multiply.outer(offset, [0, 1])
    return fit_weights(scores, truth.astype(int), prior, spread, least=-np.inf, offset=offsets)


@dataclass(frozen=True)
class SetRule:
    threshold: float = 0.4
    at_least_one: bool = False
    slope: float = 1.0  # Platt scaling, of the chance that the whole set is right
    offset: float = 0.0

    @classmethod
    def fit(cls, probabilities: np.ndarray, truth: np.ndarray) -> "SetRule":
        """From held-out probabilities. For calibrated ones, half of the best F1 is the threshold that reaches it."""
        if not truth.any():
            return cls()
        f1s = [
            2 * (truth & (probabilities > at)).sum() / (truth.sum() + (probabilities > at).sum()) for at in THRESHOLDS
        ]
        rule = cls(max(0.2, float(max(f1s)) / 2), len(truth) >= 30 and truth.any(1).mean() > 1 - RARELY)
        chosen = rule.choose(probabilities)
        odds, right = _odds(probabilities, chosen), (chosen == truth).all(1)
        slope, offset = fit_logistic(np.c_[odds, np.ones(len(odds))], right, np.array([1.0, 0]), np.array([0.25, 0.6]))
        return replace(rule, slope=max(0.1, float(slope)), offset=float(offset))

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        chosen = probabilities > self.threshold
        chosen[np.arange(len(chosen)), probabilities.argmax(1)] |= self.at_least_one
        return chosen

    def predictions(self, probabilities: np.ndarray, decided_by: str, cut: np.ndarray) -> list[Prediction]:
        """The runner-up is the likeliest label that was not chosen."""
        chosen = self.choose(probabilities)
        sure = expit(self.slope * _odds(probabilities, chosen) + self.offset).clip(0.001, MOST).tolist()
        others = (probabilities - chosen).argmax(1).tolist()
        seconds = [None if row.all() else best for best, row in zip(others, chosen, strict=True)]
        return [
            Prediction(
                tuple(np.flatnonzero(row).tolist()),
                one,
                second,
                decided_by,
                Note.CUT if was_cut else Note.NONE,
                None,
                each,
            )
            for row, one, second, was_cut, each in zip(chosen, sure, seconds, cut, probabilities, strict=True)
        ]


def _odds(probabilities: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return logit(np.where(chosen, probabilities, 1 - probabilities).prod(1, dtype=float).clip(1e-4, 1 - 1e-6))
