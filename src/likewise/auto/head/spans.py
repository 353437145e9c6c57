"""The head for entities: a tagger where any spans are known, else a published recogniser of the usual types."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from likewise.auto.head.base import Head
from likewise.auto.head.tagger import Tagger
from likewise.auto.known import Known, Source
from likewise.backends import Backends
from likewise.encoders.recogniser import EntityFinder, tag_of
from likewise.predictions import ENCODER, Item, Labelled, Note, Prediction
from likewise.targets.spans import Span
from likewise.task import Task

ENOUGH_EXAMPLES = 40  # to hold some out, and to demonstrate without the source
NOTHING_FOUND = 0.9  # the recogniser's confidence in a text where it finds no entity
OWN_SPANS = 0.95  # in an example's spans, on a row with the same text


@dataclass(frozen=True)
class Recogniser:
    finder: EntityFinder
    types: dict[str | None, int]

    def predict(self, texts: Sequence[str]) -> list[Prediction]:
        predictions = []
        for entities in self.finder.find(texts):
            kept = {Span(start, end, self.types[tag]): sure for start, end, tag, sure in entities if tag in self.types}
            predictions.append(Prediction(tuple(kept), NOTHING_FOUND * prod(kept.values()), None, ENCODER))
        return predictions


@dataclass(frozen=True)
class SpanHead(Head):
    examples: Labelled
    predictor: Tagger | Recogniser | None

    search_rows = 400

    @classmethod
    def fit(cls, task: Task, sample: Sequence[Item], known: Known, backends: Backends) -> "SpanHead":
        examples, tags = known.labelled(Source.EXAMPLE), list(map(tag_of, task.labels))
        whole = [entry for entry in known.from_source(Source.TEACHER) if entry.said and not entry.said.notes]
        taught = Labelled.of((entry.item, entry.answer) for entry in whole)
        predictor: Tagger | Recogniser | None = None
        if task.labels and (len(examples) or len(task.source) or any(taught.answers)):
            predictor = Tagger.fit(backends.word_encoder, [examples, taught, task.source], len(tags), backends.seed)
        elif tags and all(tags) and backends.english and not backends.asking.names_llm:
            predictor = Recogniser(backends.entity_finder, {tag: kind for kind, tag in enumerate(tags)})
        labelled = examples if len(examples) >= ENOUGH_EXAMPLES else examples + task.source
        return cls(task, sample, backends, labelled, examples, predictor)

    def refit(self, task: Task, known: Known) -> "SpanHead":
        return self.fit(task, self.sample, known, self.backends)

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        if self.predictor is None:
            return [Prediction(notes=Note.NOT_ASKED)] * len(items)
        own = dict(iter(self.examples))
        found = iter(self.predictor.predict([item for item in items if item not in own]))
        return [Prediction(own[item], OWN_SPANS, None, ENCODER) if item in own else next(found) for item in items]

    def held_out(self) -> tuple[Labelled, list[Prediction]]:
        """By a second tagger, which lacks a quarter of the examples or, where those are few, of the source."""
        groups, seed = [self.examples, self.task.source], self.backends.seed
        at = 0 if len(self.examples) >= ENOUGH_EXAMPLES or not len(self.task.source) else 1
        order = np.random.default_rng(seed).permutation(len(groups[at]))
        held, groups[at] = map(groups[at].take, np.split(order, [min(2 * ENOUGH_EXAMPLES, len(order) // 4)]))
        if not len(held):
            return held, []
        return held, Tagger.fit(self.backends.word_encoder, groups, len(self.task.labels), seed).predict(held.items)

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        return self.backends.encoder.encode(items).vectors

    @property
    def is_blind(self) -> bool:
        return self.predictor is None
