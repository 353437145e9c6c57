"""Take an LLM's bias toward some labels out of its scores, with no labelled row of the table to go by.

A label that scores high everywhere is either favoured or common. Centring the scores takes it for favoured, and so
evens out the classes. That is only done as far as the table shows no skew.
"""

from dataclasses import dataclass

import numpy as np

from likewise.auto.head.stacking import fit_weights, with_offsets

FEW_ROWS = 8  # with this many, the table's own scores count half
ATTENUATION = 0.5  # a noisy reader's shares lie about halfway between the true ones and even ones
LARGEST_SHARE = 0.92


@dataclass(frozen=True)
class Correction:
    """scale * (scores + offsets) are logits."""

    scale: float
    offsets: np.ndarray

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.scale * (scores + self.offsets)


def fit_to_labels(scores: np.ndarray, labels: np.ndarray) -> Correction:
    """From rows whose labels are known and about evenly spread."""
    classes, centre = scores.shape[1], scores.mean(0)
    sources = with_offsets(scores - centre)
    is_scale = np.arange(classes + 1) == 0
    weights = fit_weights(
        sources, labels, is_scale * 1.0, np.where(is_scale, 2.0, 1.0), least=np.where(is_scale, 0.2, -np.inf)
    )
    return Correction(float(weights[0]), weights[1:] / weights[0] - centre)


def fit_to_table(scores: np.ndarray, from_source: Correction | None, witness: np.ndarray | None) -> Correction:
    """`witness` holds another model's logits for the same rows."""
    belief = len(scores) / (len(scores) + FEW_ROWS)
    if from_source is None:
        # A label's highest and lowest scores move little with its share of the rows.
        relative = scores - scores.mean(1, keepdims=True)
        from_source = Correction(1.0, -belief * np.quantile(relative, [0.03, 0.97], axis=0).mean(0))
    offsets = from_source.offsets + belief * (-scores.mean(0) - from_source.offsets) / 2
    shares = np.mean([_shares(logits) for logits in (from_source(scores), witness) if logits is not None], axis=0)
    # The raw scores may be pure bias, so they can only tip the balance.
    shares += np.clip((_shares(scores) - shares) / 3, -0.1, 0.1)
    if skew := belief * _skew(shares):
        shifted, largest = scores + from_source.offsets, shares.argmax()
        share = min(LARGEST_SHARE, (shares[largest] - (1 - ATTENUATION) / len(shares)) / ATTENUATION)
        lead = shifted[:, largest] - np.delete(shifted, largest, axis=1).max(1)
        skewed = from_source.offsets + (np.arange(len(shares)) == largest) * max(0, -np.quantile(lead, 1 - share))
        offsets += skew * (skewed - offsets)
    return Correction(from_source.scale, offsets)


def _shares(logits: np.ndarray) -> np.ndarray:
    return np.bincount(logits.argmax(1), minlength=logits.shape[1]) / len(logits)


def _skew(shares: np.ndarray) -> float:
    """From 0, where the readers' own biases could explain the largest share, to 1, where they cannot."""
    even = 1 / len(shares)
    return float(np.clip((shares.max() - even - max(0.42 * even, 0.14)) / 0.07, 0, 1))
