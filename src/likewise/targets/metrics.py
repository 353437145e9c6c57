"""Figures from predictions and gold labels."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv

BINS = 10
RESAMPLES = 1000


def interval(right: int, total: int, tail: float = 0.025) -> list[float]:
    """Clopper and Pearson's, which covers the truth at least as often as it claims."""
    low = betaincinv(right, total - right + 1, tail) if right else 0.0
    high = betaincinv(right + 1, total - right, 1 - tail) if right < total else 1.0
    return [float(low), float(high)]


def per_class(predicted: Sequence[Hashable], gold: Sequence[Hashable]) -> dict[Any, dict[str, float]]:
    """A missing prediction, None, is wrong."""
    hits = Counter(label for label, truth in zip(predicted, gold, strict=True) if label == truth)
    return _class_figures(hits, Counter(label for label in predicted if label is not None), Counter(gold))


def _class_figures(hits: Counter[Any], said: Counter[Any], true: Counter[Any]) -> dict[Any, dict[str, float]]:
    return {
        label: {
            "rows": true[label],
            "precision": hits[label] / max(1, said[label]),
            "recall": hits[label] / max(1, true[label]),
            "f1": 2 * hits[label] / (said[label] + true[label]),
        }
        for label in sorted(true | said, key=lambda label: (-true[label], str(label)))
    }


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


def entity_figures(
    predicted: Sequence[Collection[Any]], gold: Sequence[Collection[Any]], texts: Sequence[str]
) -> dict[str, Any]:
    """F1 counts exact (start, end, type) spans. The pooled Jaccard, LPL's "accuracy", counts lower-cased mentions."""

    def mentions(spans: Collection[Any], text: str) -> set[tuple[Any, str]]:
        return {(kind, text[start:end].lower()) for start, end, kind in spans}

    rows = [(set(said), set(true)) for said, true in zip(predicted, gold, strict=True)]
    counts = np.array([[len(said & true), len(said), len(true)] for said, true in rows])
    named = [(mentions(said, text), mentions(true, text)) for (said, true), text in zip(rows, texts, strict=True)]
    union = sum(len(said | true) for said, true in named)
    random = np.random.default_rng(0)
    resampled = [_f1(counts[random.integers(len(rows), size=len(rows))].sum(0)) for _ in range(RESAMPLES)]
    hits, said, true = (
        Counter(span[2] for pair in rows for span in pick(*pair))
        for pick in (set.intersection, lambda a, _: a, lambda _, b: b)
    )
    classes = _class_figures(hits, said, true)
    return {
        "f1": _f1(counts.sum(0)),
        "interval": np.quantile(resampled, [0.025, 0.975]).tolist(),
        "precision": hits.total() / max(1, said.total()),
        "recall": hits.total() / max(1, true.total()),
        "pooled_jaccard": sum(len(said & true) for said, true in named) / union if union else 1.0,
        "macro_f1": macro_f1(classes),
        "classes": classes,
    }


def _f1(counts: np.ndarray) -> float:
    return float(2 * counts[0] / counts[1:].sum()) if counts[1:].any() else 1.0
