"""From the top probability to the chance of being right."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from likewise.auto.head.stacking import fit_weights

MOST = 0.999
FITTED_SLOPE, ENOUGH_ROWS = 0.9, 60
SPREAD = np.array([0.2, 0.4])  # of the slope and the offset, around their prior


def probabilities_of(logits: np.ndarray) -> np.ndarray:
    return softmax(logits.astype(np.float64), axis=1)


def softmax_in_place(logits: np.ndarray) -> np.ndarray:
    """For arrays of all rows x labels, of which few copies fit in memory."""
    logits -= logits.max(1, keepdims=True)
    return np.divide(np.exp(logits, out=logits), logits.sum(1, keepdims=True), out=logits)


@dataclass(frozen=True)
class Calibration:
    """Platt scaling."""

    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        scaled = expit(self.slope * _odds(probabilities) + self.offset)
        return np.clip(scaled, 1 / probabilities.shape[1], MOST)

    def toward_fitted(self, rows: int) -> "Calibration":
        """As a prior. The more held-out rows a model's weights were fitted to, the less its scale needs mending."""
        share = min(1, rows / ENOUGH_ROWS)
        return Calibration(self.slope + share * (FITTED_SLOPE - self.slope), self.offset * (1 - share))

    @classmethod
    def to_labels(
        cls, probabilities: np.ndarray, labels: np.ndarray, prior: "Calibration | None" = None
    ) -> "Calibration":
        """From held-out predictions. The fewer they are, the nearer it stays to the `prior`."""
        prior = prior or cls(FITTED_SLOPE)
        sources = np.zeros((len(labels), 2, 2))
        sources[:, 1, 0], sources[:, 1, 1] = _odds(probabilities), 1
        right = (probabilities.argmax(1) == labels).astype(int)
        weights = fit_weights(
            sources, right, np.array([prior.slope, prior.offset]), SPREAD, least=np.array([0.1, -np.inf])
        )
        return cls(*weights.tolist())

    @classmethod
    def to_mean(cls, probabilities: np.ndarray, accuracy: float, slope: float = 0.6) -> "Calibration":
        """Where nothing is known but an estimate of the accuracy."""
        from scipy.optimize import brentq

        odds, wanted = slope * _odds(probabilities), np.clip(accuracy, 1 / probabilities.shape[1], 0.97)
        return cls(slope, brentq(lambda offset: expit(odds + offset).mean() - wanted, -30, 30))


def _odds(probabilities: np.ndarray) -> np.ndarray:
    return logit(np.clip(probabilities.max(1), 1e-4, 1 - 1e-6))
