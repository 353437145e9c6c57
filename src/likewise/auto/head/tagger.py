"""Mark entities with a small network on each word's vector, fitted to the spans that are given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from likewise.auto.head.tags import tags_of, type_chances
from likewise.encoders.words import WordEncoder
from likewise.predictions import ENCODER, Labelled, Prediction
from likewise.runtime.training import Network
from likewise.targets.spans import Span
from likewise.words import split_words

MAX_WORDS = 160_000  # of training text
PLAIN_WORDS_KEPT = 0.25  # lower-case words outside any entity are most of a text and teach least


@dataclass(frozen=True)
class TaggedWords:
    """Some labelled rows' words, to learn from."""

    features: np.ndarray
    tags: np.ndarray
    rows: np.ndarray  # each word's place among the labelled rows

    @classmethod
    def read(cls, words: WordEncoder, groups: Sequence[Labelled], seed: int) -> list["TaggedWords"]:
        """Earlier groups are taken first. Rows are counted through all the groups."""
        random, room, before = np.random.default_rng(seed), MAX_WORDS, 0
        parts = []
        for group in filter(len, groups):
            order = random.permutation(len(group))
            sizes = np.cumsum([len(split_words(group.items[row])) for row in order])
            if room > 0:
                order = order[: max(1, np.searchsorted(sizes, room))]
                parts.append(cls._of(words, group.take(order), before + order, random))
            room, before = room - sizes[-1], before + len(group)
        return parts

    @classmethod
    def _of(cls, words: WordEncoder, rows: Labelled, numbers: np.ndarray, random: np.random.Generator) -> "TaggedWords":
        parts = []
        for (text, spans), number, features in zip(rows, numbers, word_vectors(words, rows.items), strict=True):
            tags = tags_of(text, spans)
            plain = (tags == 0) & np.array([text[start:end].islower() for start, end in split_words(text)])
            kept = ~plain | (random.random(len(tags)) < (PLAIN_WORDS_KEPT if len(rows) > 300 else 1))
            parts.append((features[kept], tags[kept], np.full(kept.sum(), number)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def without(self, rows: np.ndarray) -> "TaggedWords":
        kept = ~np.isin(self.rows, rows)
        return self if kept.all() else TaggedWords(self.features[kept], self.tags[kept], self.rows[kept])


@dataclass(frozen=True)
class Tagger:
    words: WordEncoder
    network: Network

    @classmethod
    def fit(cls, words: WordEncoder, groups: Sequence[Labelled], types: int, seed: int) -> "Tagger":
        return cls.learn(words, TaggedWords.read(words, groups, seed), types, seed)

    @classmethod
    def learn(cls, words: WordEncoder, parts: Sequence[TaggedWords], types: int, seed: int) -> "Tagger":
        """Each part weighs about the same."""
        parts = [part for part in parts if len(part.tags)]
        largest = max(len(part.tags) for part in parts)
        parts = [part for part in parts for _ in range(min(8, max(1, largest // (2 * len(part.tags)))))]
        features, tags = np.concatenate([p.features for p in parts]), np.concatenate([p.tags for p in parts])
        return cls(words, Network.fit(features, tags, 2 * types + 1, seed))

    def chances(self, features: np.ndarray) -> np.ndarray:
        return softmax(self.network(features), axis=1)

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        """The confidence is that of every word's tag at once."""
        predictions = []
        for text, features in zip(texts, word_vectors(self.words, texts), strict=True):
            logprobs = log_softmax(self.network(features), axis=1)
            tags = _best_tags(logprobs)
            chance = np.exp(logprobs[np.arange(len(tags)), tags].sum())
            spans, by_type = _spans(tags, split_words(text)), type_chances(np.exp(logprobs))
            predictions.append(Prediction(spans, float(chance), None, ENCODER, probabilities=by_type))
        return predictions


def word_vectors(words: WordEncoder, texts: Sequence[str]) -> Iterator[np.ndarray]:
    return words.encode([calm(text) for text in texts])


def calm(text: str) -> str:
    """A text in capitals, such as a headline, in title case, which the word vectors know better."""
    shouted = sum(map(str.isupper, text)) > 2 * sum(map(str.islower, text))
    return text.title() if shouted and split_words(text.title()) == split_words(text) else text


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
