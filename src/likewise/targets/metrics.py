"""Figures from predictions and gold labels."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

TITLES = {
    "accuracy": "Accuracy",
    "f1": "F1",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "exact_match": "Exact match",
}
BINS = 10
RESAMPLES = 1000


def interval(right: int, total: int, tail: float = 0.025) -> list[float]:
    """Clopper and Pearson's, which covers the truth at least as often as it claims."""
    from scipy.special import betaincinv  # not before a job's checks have passed

    low = betaincinv(right, total - right + 1, tail) if right else 0.0
    high = betaincinv(right + 1, total - right, 1 - tail) if right < total else 1.0
    return [float(low), float(high)]


def per_class(predicted: Sequence[Hashable], gold: Sequence[Hashable]) -> dict[Any, dict[str, float]]:
    """A missing prediction, None, is wrong."""
    hits = Counter(label for label, truth in zip(predicted, gold, strict=True) if label == truth)
    return class_figures(hits, Counter(label for label in predicted if label is not None), Counter(gold))


def class_figures(hits: Counter[Any], said: Counter[Any], true: Counter[Any]) -> dict[Any, dict[str, float]]:
    return {
        label: {
            "rows": true[label],
            "precision": hits[label] / max(1, said[label]),
            "recall": hits[label] / max(1, true[label]),
            "f1": 2 * hits[label] / (said[label] + true[label]),
        }
        for label in sorted(true | said, key=lambda label: (-true[label], str(label)))
    }


def resampled_intervals(counts: np.ndarray, figures: Callable[[np.ndarray], Any]) -> Any:
    """A bootstrap over rows. `figures` takes the sum of some rows of `counts`."""
    random = np.random.default_rng(0)
    draws = (
        np.bincount(random.integers(counts.shape[0], size=counts.shape[0]), minlength=counts.shape[0])
        for _ in range(RESAMPLES)
    )
    return np.quantile([figures(times @ counts) for times in draws], [0.025, 0.975], axis=0).T.tolist()


def macro_f1(classes: dict[Any, dict[str, float]]) -> float:
    """Over every label that is predicted or true."""
    return float(np.mean([figures["f1"] for figures in classes.values()])) if classes else 1.0


def calibration_bins(confidence: Sequence[float], right: Sequence[bool]) -> list[dict[str, float]]:
    sure, hit = np.array(confidence, float), np.array(right, float)
    bins = np.minimum((sure * BINS).astype(int), BINS - 1)
    return [
        {
            "rows": int((bins == b).sum()),
            "confidence": float(sure[bins == b].mean()),
            "accuracy": float(hit[bins == b].mean()),
        }
        for b in np.unique(bins)
    ]


def calibration_error(confidence: Sequence[float], right: Sequence[bool]) -> float:
    return sum(b["rows"] * abs(b["confidence"] - b["accuracy"]) for b in calibration_bins(confidence, right)) / len(
        right
    )


def safe_threshold(confidence: Sequence[float], right: Sequence[bool], precision: float) -> dict[str, float] | None:
    """The lowest confidence above which the accuracy is at least `precision`, with 95% certainty.

    Thresholds are tried from high to low and the first failure ends the search, so trying many costs no certainty.
    """
    sure, hit = np.array(confidence), np.array(right)
    fewest = min(len(sure), 2 * np.log(0.05) / np.log(precision))  # room for a mistake among the surest rows
    found = None
    for threshold in np.unique(np.quantile(sure, np.linspace(0, 1, 21), method="lower"))[::-1]:
        kept = hit[sure >= threshold]
        if len(kept) >= fewest:
            if interval(int(kept.sum()), len(kept), 0.05)[0] < precision:
                break
            found = {
                "confidence": float(threshold),
                "share_kept": len(kept) / len(sure),
                "accuracy": float(kept.mean()),
            }
    return found
