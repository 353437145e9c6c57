"""Spans as one tag for each word. Tag 0 is outside any entity; 2t + 1 begins one of type t, and 2t + 2 continues it.

`chances` are words x tags, and each word's add up to 1.
"""

from collections.abc import Sequence

import numpy as np

from likewise.targets.spans import Span
from likewise.words import split_words

LEAST_CHANCE = 1 / 3  # of a span that is kept: F1 is highest at about half of itself


def tags_of(text: str, spans: Sequence[Span]) -> np.ndarray:
    places = np.array(split_words(text))
    tags = np.zeros(len(places), np.int64)
    for start, end, kind in spans:
        inside = np.flatnonzero((places[:, 0] < end) & (places[:, 1] > start))
        tags[inside] = 2 * kind + 2
        tags[inside[:1]] -= 1
    return tags


def as_chances(marks: np.ndarray) -> np.ndarray:
    """From rough chances of the tags other than 0, which gets what is left."""
    marks = marks.clip(0)
    marks = marks / np.maximum(1, marks.sum(1, keepdims=True))
    return np.c_[(1 - marks.sum(1)).clip(0), marks].astype(np.float32)


def likely_spans(chances: np.ndarray, text: str) -> tuple[tuple[Span, ...], float]:
    """The likeliest spans that do not overlap, and the chance that they are exactly the text's."""
    places, inside, none = split_words(text), chances[:, 1::2] + chances[:, 2::2], np.zeros(chances.shape[1] // 2)
    continued = np.minimum(chances[:, 2::2], np.vstack([none, inside[:-1]]))  # only what has begun can continue
    begins, goes_on = inside - continued, np.vstack([continued[1:] / (inside[:-1] + 1e-9), none])
    candidates = []
    for first, kind in np.argwhere(begins > LEAST_CHANCE).tolist():
        reach, last = begins[first, kind], first
        while reach > LEAST_CHANCE:
            candidates.append((reach * (1 - goes_on[last, kind]), first, last, kind))
            reach, last = reach * goes_on[last, kind], last + 1
    spans, whole, free = [], 1.0, np.ones(len(places), bool)
    for chance, first, last, kind in sorted(candidates, reverse=True):
        if chance > LEAST_CHANCE and free[first : last + 1].all():
            spans.append(Span(places[first][0], places[last][1], kind))
            whole, free[first : last + 1] = whole * chance, False
    return tuple(sorted(spans)), float(whole * (1 - begins[free].sum(1)).clip(0).prod())


def type_chances(chances: np.ndarray) -> np.ndarray:
    """For each type, the chance that the text has a span of it: that of the word most likely to be in one."""
    return (chances[:, 1::2] + chances[:, 2::2]).max(0, initial=0).clip(max=1).astype(np.float32)
