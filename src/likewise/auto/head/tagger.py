"""Mark entities with a small network on each word's vector, fitted to the spans that are given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from likewise.encoders.words import WordEncoder
from likewise.predictions import ENCODER, Labelled, Prediction
from likewise.runtime.training import Network
from likewise.targets.spans import Span
from likewise.words import split_words

MAX_WORDS = 160_000  # of training text
PLAIN_WORDS_KEPT = 0.25  # lower-case words outside any entity are most of a text and teach least
# Tag 0 is outside any entity; 2t + 1 begins one of type t, and 2t + 2 continues it.


@dataclass(frozen=True)
class Tagger:
    words: WordEncoder
    network: Network

    @classmethod
    def fit(cls, words: WordEncoder, groups: Sequence[Labelled], types: int, seed: int) -> "Tagger":
        """Earlier groups are taken first, and each group that is taken weighs about the same."""
        random, room = np.random.default_rng(seed), MAX_WORDS
        parts = []
        for group in filter(len, groups):
            order = random.permutation(len(group))
            sizes = np.cumsum([len(split_words(group.items[row])) for row in order])
            if room > 0:
                parts.append(_training_words(words, group.take(order[: max(1, np.searchsorted(sizes, room))]), random))
            room -= sizes[-1]
        largest = max(len(tags) for _, tags in parts)
        parts = [part for part in parts for _ in range(min(8, max(1, largest // (2 * len(part[1])))))]
        features, tags = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return cls(words, Network.fit(features, tags, 2 * types + 1, seed))

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        """The confidence is that of every word's tag at once."""
        predictions = []
        for text, features in zip(texts, self.words.encode([_calm(text) for text in texts]), strict=True):
            logprobs = log_softmax(self.network(features), axis=1)
            tags = _best_tags(logprobs)
            chance = np.exp(logprobs[np.arange(len(tags)), tags].sum())
            predictions.append(Prediction(_spans(tags, split_words(text)), float(chance), None, ENCODER))
        return predictions


def _calm(text: str) -> str:
    """A text in capitals, such as a headline, in title case, which the word vectors know better."""
    shouted = sum(map(str.isupper, text)) > 2 * sum(map(str.islower, text))
    return text.title() if shouted and split_words(text.title()) == split_words(text) else text


def _training_words(words: WordEncoder, rows: Labelled, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    kept_features, kept_tags = [], []
    for text, spans, features in zip(
        rows.items, rows.answers, words.encode([_calm(t) for t in rows.items]), strict=True
    ):
        places = np.array(split_words(text))
        tags = np.zeros(len(places), np.int64)
        for start, end, kind in spans:
            inside = np.flatnonzero((places[:, 0] < end) & (places[:, 1] > start))
            tags[inside] = 2 * kind + 2
            tags[inside[:1]] -= 1
        plain = (tags == 0) & np.array([text[start:end].islower() for start, end in places])
        kept = ~plain | (random.random(len(tags)) < (PLAIN_WORDS_KEPT if len(rows) > 300 else 1))
        kept_features.append(features[kept])
        kept_tags.append(tags[kept])
    return np.concatenate(kept_features), np.concatenate(kept_tags)


def _best_tags(logprobs: np.ndarray) -> list[int]:
    """Viterbi: only an entity that has begun can continue."""
    tags = np.arange(logprobs.shape[1])
    allowed = (tags == 0) | (tags % 2 == 1) | ((tags[:, None] + 1) // 2 == tags // 2)
    steps = np.where(allowed, 0, -np.inf)
    totals, pointers = logprobs[0] + steps[0], []
    for word in logprobs[1:]:
        ways = totals[:, None] + steps
        pointers.append(ways.argmax(0))
        totals = ways.max(0) + word
    path = [int(totals.argmax())]
    for pointer in reversed(pointers):
        path.append(int(pointer[path[-1]]))
    return path[::-1]


def _spans(tags: list[int], places: list[tuple[int, int]]) -> tuple[Span, ...]:
    spans: list[Span] = []
    for tag, (start, end) in zip(tags, places, strict=True):
        if tag % 2:
            spans.append(Span(start, end, tag // 2))
        elif tag:
            spans[-1] = spans[-1]._replace(end=end)
    return tuple(spans)
