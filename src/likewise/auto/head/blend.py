"""The start, corrected by the labelled rows and mixed with their tagger, as far as held-out rows bear it out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from likewise.auto.head.correction import MOST_WORDS, Correction
from likewise.auto.head.start import Start, first_within, in_parts
from likewise.auto.head.tagger import TaggedWords, Tagger, word_vectors
from likewise.auto.head.tags import as_chances, likely_spans, tags_of, type_chances
from likewise.predictions import ENCODER, Labelled, Prediction
from likewise.words import split_words

HELD_ROWS, FOLDS = 90, 3
# The rest were tuned on five sets' tuning rows, with 5 to 200 examples and with a source.
USUAL_SHARE, SHARE_WITH_SOURCE = 0.1, 0.5  # the tagger's, before any row is held out
DOUBT = 20.0  # the squared disagreement on held-out words that weighs as much as that share
HALF_SHARE_SPANS = 60  # a type with so many labelled spans leaves at most half to the tagger
POOR_RECALL = 0.3  # of a start
USUAL_POWER, POWER_DOUBT = 0.8, 4.0  # that calibrates the confidence, and how firmly it is held
RECOGNISER_POWER = 1.8  # where the recogniser alone answers
MOST_SURE = 0.99


class Views(NamedTuple):
    """One text's chances, by the corrected start and by the tagger."""

    start: np.ndarray
    tagger: np.ndarray

    def mixed(self, shares: np.ndarray | float) -> np.ndarray:
        return as_chances((self.start + shares * (self.tagger - self.start))[:, 1:])


@dataclass(frozen=True)
class Blend:
    start: Start
    tagger: Tagger | None = None
    correction: Correction | None = None
    shares: np.ndarray | float = 0.0  # the tagger's, for each tag
    power: float = USUAL_POWER  # calibrates the confidence

    @classmethod
    def of(cls, start: Start) -> "Blend":
        """With no labelled rows."""
        return cls(start, power=USUAL_POWER if start.asked else RECOGNISER_POWER)

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        predictions: list[Prediction] = []
        for some in in_parts(texts):
            reads_words = self.tagger or self.start.asked
            features = list(word_vectors(self.start.backends.word_encoder, some)) if reads_words else []
            predictions += map(self.prediction, some, self.views(self.start.chances(some, features), features))
        return predictions

    def views(self, starts: Sequence[np.ndarray], features: Sequence[np.ndarray]) -> list[Views]:
        if not self.tagger:
            return [Views(start, start) for start in starts]
        if self.correction:
            starts = [start + self.correction(words) for start, words in zip(starts, features, strict=True)]
        return [
            Views(as_chances(start[:, 1:]), self.tagger.chances(words))
            for start, words in zip(starts, features, strict=True)
        ]

    def prediction(self, text: str, views: Views) -> Prediction:
        spans, chance = likely_spans(chances := views.mixed(self.shares), text)
        return Prediction(spans, min(MOST_SURE, chance**self.power), None, ENCODER, probabilities=type_chances(chances))


def fit_blend(start: Start, groups: Sequence[Labelled], source: Labelled) -> tuple[Blend, Labelled, list[Prediction]]:
    """`groups` are from the table's own domain, the most trusted first. Some rows of the first that has any are held
    out in turn; they come back, with what the blend said of them."""
    own, words, seed = sum(groups, Labelled()), start.backends.word_encoder, start.backends.seed
    types = len(start.task.labels)
    parts = TaggedWords.read(words, [*groups, source], seed)
    shown = Counter(span.type for spans in (own + source).answers for span in spans)
    counts = np.array([shown[kind] for kind in range(types)])
    folds = _folds(next((len(group) for group in groups if len(group)), 0), seed, has_source=bool(len(source)))
    near = len(first_within(own.items, (len(split_words(text)) for text in own.items), MOST_WORDS))
    rows = sorted({*range(near), *(row for fold in folds for row in fold.tolist())})
    texts = own.take(rows).items
    features = dict(zip(rows, word_vectors(words, texts), strict=True))
    starts = dict(zip(rows, start.chances(texts, list(features.values())), strict=True))
    truth = {row: np.eye(2 * types + 1)[tags_of(own.items[row], own.answers[row])] for row in rows}
    # That no labelled row shows a type says little: it may have been named after they were marked.
    is_shown = _by_tag(counts > 0)

    def without(held: np.ndarray) -> Blend:
        tagger = Tagger.learn(words, [part.without(held) for part in parts], types, seed)
        blend = Blend(start, tagger)
        if not (kept := [row for row in range(near) if row not in held]):
            return blend
        errors = np.concatenate([truth[row] - starts[row] for row in kept]) * (is_shown | (not counts.any()))
        return replace(blend, correction=Correction.fit(np.concatenate([features[row] for row in kept]), errors))

    views: dict[int, Views] = {}
    for fold in folds:
        found = without(fold).views([starts[row] for row in fold], [features[row] for row in fold])
        views.update(zip(fold.tolist(), found, strict=True))
    usual = SHARE_WITH_SOURCE if len(source) else USUAL_SHARE
    covered = np.isin(np.arange(types), start.covered)
    share = _tagger_share([(views[row], truth[row]) for row in views], is_shown & _by_tag(covered), usual)
    half = HALF_SHARE_SPANS * _trust([(starts[row], truth[row]) for row in rows]) ** 2
    shares = np.where(covered, np.minimum(share, counts / (counts + half)), 1)
    blend, held = replace(without(np.zeros(0, int)), shares=_by_tag(shares), power=1), own.take(views)
    blend = replace(blend, power=_power(list(map(blend.prediction, held.items, views.values())), held))
    return blend, held, list(map(blend.prediction, held.items, views.values()))


def _by_tag(by_type: np.ndarray) -> np.ndarray:
    return np.insert(np.repeat(by_type, 2), 0, 0)


def _folds(rows: int, seed: int, *, has_source: bool) -> list[np.ndarray]:
    """Each costs the training of a tagger, so only few rows are held out more than once."""
    if rows < 2:
        return []
    folds = np.array_split(np.random.default_rng(seed).permutation(rows), min(rows, 2 if has_source else FOLDS))
    return folds if rows <= HELD_ROWS and not has_source else [folds[0][:HELD_ROWS]]


def _tagger_share(held: Sequence[tuple[Views, np.ndarray]], tags: np.ndarray, usual: float) -> float:
    """The share with the least squared error on these tags, drawn to the usual one where the evidence is thin."""
    gain = sum(((truth - start) * (tagger - start))[:, tags].sum() for (start, tagger), truth in held)
    disagreement = sum(np.square(tagger - start)[:, tags].sum() for (start, tagger), _ in held)
    return float(np.clip((gain + DOUBT * usual) / (disagreement + DOUBT), 0, 1))


def _trust(examples: Sequence[tuple[np.ndarray, np.ndarray]]) -> float:
    """1, or less where the start misses nearly all of the examples' entities, as it does with names like "T1"."""
    found = sum((start * truth)[:, 1:].sum() for start, truth in examples)
    marked = sum(truth[:, 1:].sum() for _, truth in examples)
    return float(min(1, (found + 1) / (marked + 2) / POOR_RECALL))


def _power(predictions: Sequence[Prediction], held: Labelled) -> float:
    """The likeliest power to raise the confidences to, given which rows are wholly right."""
    powers = USUAL_POWER * np.exp(np.linspace(-1.5, 1.5, 31))
    sure = np.clip([one.confidence or 0.0 for one in predictions], 1e-4, MOST_SURE) ** powers[:, None]
    right = [set(one.answer) == set(spans) for one, spans in zip(predictions, held.answers, strict=True)]
    fits = np.log(np.where(right, sure, 1 - sure)).sum(1) - POWER_DOUBT * np.log(powers / USUAL_POWER) ** 2
    return float(powers[fits.argmax()])
