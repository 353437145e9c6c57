"""The head for entities: what published models find from the types' names, blended with a tagger of known spans."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from likewise.auto.head.base import Head
from likewise.auto.head.blend import Blend, fit_blend
from likewise.auto.head.start import Start, recognised_types
from likewise.auto.head.tagger import Tagger
from likewise.auto.known import Known, Source
from likewise.backends import Backends
from likewise.errors import listing
from likewise.predictions import ENCODER, Item, Labelled, Note, Prediction
from likewise.remarks import remark
from likewise.task import Task

ENOUGH_EXAMPLES = 40  # to hold some out, and to demonstrate without the source
AMPLE_SPANS = 1000  # of every type, for the tagger to need no answers to questions
OWN_SPANS = 0.95  # the confidence in an example's spans, on a row with the same text


@dataclass(frozen=True)
class SpanHead(Head):
    examples: Labelled
    predictor: Tagger | Blend | None
    validation: tuple[Labelled, list[Prediction]] | None = None  # examples that the fit held out

    search_rows = 400

    @classmethod
    def fit(
        cls, task: Task, sample: Sequence[Item], known: Known, backends: Backends, start: Start | None = None
    ) -> "SpanHead":
        examples, taught = known.labelled(Source.EXAMPLE), _taught(known)
        rows = examples + taught + task.source
        shown = Counter(span.type for spans in rows.answers for span in spans)
        if not backends.english and (unseen := [name for kind, name in enumerate(task.labels) if not shown[kind]]):
            remark(
                f"No model at hand finds entities from their names outside English, and no labelled row shows "
                f"{listing(unseen)}. Mark a few of each."
            )
        recognised = recognised_types(task).values()
        others = [kind for kind in range(len(task.labels)) if kind not in recognised]
        asked = others if any(shown[kind] < AMPLE_SPANS for kind in others) else []
        # With nothing labelled, an LLM that the user named leads.
        if not (backends.english and (asked or recognised)) or (backends.asking.names_llm and not len(rows)):
            return cls.tagger_alone(task, sample, known, backends)
        if not (start and start.asked == asked):
            start = Start(task, [*sample, *examples.items], backends, asked)
        if not len(rows):
            return cls(task, sample, backends, rows, examples, Blend.of(start))
        blend, held, said = fit_blend(start, [examples, taught], task.source)
        is_enough = len(examples) >= (ENOUGH_EXAMPLES if len(task.source) else 1)
        validation = (held, said) if is_enough else None
        return cls(task, sample, backends, _demonstrations(examples, task), examples, blend, validation)

    @classmethod
    def tagger_alone(cls, task: Task, sample: Sequence[Item], known: Known, backends: Backends) -> "SpanHead":
        examples, tagger = known.labelled(Source.EXAMPLE), None
        groups = [examples, _taught(known), task.source]
        if task.labels and any(map(len, groups)):
            tagger = Tagger.fit(backends.word_encoder, groups, len(task.labels), backends.seed)
        return cls(task, sample, backends, _demonstrations(examples, task), examples, tagger)

    def refit(self, task: Task, known: Known) -> "SpanHead":
        same = (task.labels, task.descriptions) == (self.task.labels, self.task.descriptions)
        start = self.predictor.start if same and isinstance(self.predictor, Blend) else None
        return self.fit(task, self.sample, known, self.backends, start)

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        if self.predictor is None:
            return [Prediction(notes=Note.NOT_ASKED)] * len(items)
        own = dict(iter(self.examples))
        found = iter(self.predictor.predict([item for item in items if item not in own]))
        return [Prediction(own[item], OWN_SPANS, None, ENCODER) if item in own else next(found) for item in items]

    def held_out(self) -> tuple[Labelled, list[Prediction]]:
        """Else by a second tagger, which lacks a quarter of the examples or, where those are few, of the source."""
        if self.validation:
            return self.validation
        groups, seed = [self.examples, self.task.source], self.backends.seed
        at = 0 if len(self.examples) >= ENOUGH_EXAMPLES or not len(self.task.source) else 1
        order = np.random.default_rng(seed).permutation(len(groups[at]))
        held, groups[at] = map(groups[at].take, np.split(order, [min(2 * ENOUGH_EXAMPLES, len(order) // 4)]))
        if not len(held):
            return held, []
        tagger = Tagger.fit(self.backends.word_encoder, groups, len(self.task.labels), seed)
        predictor = replace(self.predictor, tagger=tagger) if isinstance(self.predictor, Blend) else tagger
        return held, predictor.predict(held.items)

    def for_prediction(self) -> Self:
        """The table is read now, so that no copy of the head reads it again."""
        _ = isinstance(self.predictor, Blend) and self.predictor.start.asker
        return self

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        return self.backends.encoder.encode(items).vectors

    @property
    def is_blind(self) -> bool:
        return self.predictor is None


def _taught(known: Known) -> Labelled:
    """A teacher's whole answers, unless none of them marks anything."""
    whole = [entry for entry in known.from_source(Source.TEACHER) if entry.said and not entry.said.notes]
    taught = Labelled.of((entry.item, entry.answer) for entry in whole)
    return taught if any(taught.answers) else Labelled()


def _demonstrations(examples: Labelled, task: Task) -> Labelled:
    return examples if len(examples) >= ENOUGH_EXAMPLES else examples + task.source
