"""The one fitted model, under `label`, `pick`, `review`, `Classifier` and Ray's workers; and what can teach it."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from likewise import progress
from likewise.auto.head.base import Head
from likewise.auto.known import Known, Source
from likewise.auto.other import Other
from likewise.auto.skimmer import Skimmer
from likewise.predictions import Item, Note, Prediction
from likewise.task import Task

CHUNK_ROWS = 8192


@dataclass(kw_only=True)
class Teacher(ABC):
    """A source of answers that costs something to ask."""

    price: float = 0.0  # tokens a row
    error_rate: float = 0.0  # of its answers on held-out examples, where there were any
    source: Source = Source.TEACHER_AND_HEAD
    least_gain: float = 0.0  # that pays for a row
    rounds: int = 2  # over which its rows are spread, so that later ones gain from a refit
    batch: int = 1  # so many rows share the price of a prompt
    figures: dict[str, Any] = field(default_factory=dict)

    @abstractmethod
    def ask(self, model: "Model", items: Sequence[Item], priors: Sequence[Prediction]) -> list[Prediction]:
        """What to believe of each item, given its prior and the teacher's answer; or why there is no answer."""

    def gains(self, model: "Model", items: Sequence[Item], priors: Sequence[Prediction]) -> np.ndarray:
        """For each item, the chance that asking puts it right. Below zero, it is never asked."""
        return np.array([1 - (prior.confidence or 0.0) for prior in priors]) * (1 - self.error_rate)

    def finish(self, model: "Model") -> "Model":
        """After the last round."""
        return model


@dataclass(frozen=True)
class Model:
    known: Known
    head: Head
    other: Other | None = None
    teacher: Teacher | None = None
    least_gain: float = 0.0  # for which a row is asked
    spare_rows: int = 0  # how many rows beyond the sample may be asked, over the whole table
    skimmer: Skimmer | None = None
    spared: frozenset[Item] = frozenset()  # rows that the fit has seen, which the skimmer leaves to the head

    @property
    def task(self) -> Task:
        return self.head.task

    def refit(self, known: Known, task: Task | None = None) -> "Model":
        """`task` may have more labels than before."""
        return replace(self, known=known, head=self.head.refit(task or self.task, known))

    def priors(self, items: Sequence[Item]) -> list[Prediction]:
        """What is believed without asking any more: a teacher's answer where there is one, else the head's."""
        asked = self.known.asked
        answered = {item for item in items if item in asked and asked[item].answer is not None}
        by_head = iter(self.head.predict([item for item in items if item not in answered]))
        return [asked[item] if item in answered else _revised(next(by_head), asked.get(item)) for item in items]

    def worth_asking(
        self, items: Sequence[Item], priors: Sequence[Prediction], most: int, settled: Container[Item]
    ) -> list[int]:
        """The places of the items that gain most from the teacher, in their own order."""
        if not (self.teacher and most):
            return []
        gains = self.teacher.gains(self, items, priors)
        order = np.argsort(-gains, kind="stable")[: (gains >= self.least_gain).sum()].tolist()
        return sorted([place for place in order if items[place] not in settled][:most])

    def predict(self, items: Sequence[Item], ask: int = 0, *, probabilities: bool = False) -> list[Prediction]:
        """Chunk by chunk. At most `ask` of the items beyond the sample go to the teacher."""
        predictions, settled = list[Prediction](), {*self.head.sample, *self.known.asked} if ask else set()
        for start, chunk in progress.chunks("Labelling", items, CHUNK_ROWS):
            skimmer = None if self.teacher and ask else self.skimmer  # a teacher weighs the head's own priors
            found = skimmer.before(self.priors, chunk, self.spared) if skimmer else self.priors(chunk)
            places = self.worth_asking(chunk, found, share_of(ask, start, len(chunk), len(items)), settled)
            if self.teacher and places:
                answers = self.teacher.ask(self, [chunk[i] for i in places], [found[i] for i in places])
                for place, answer in zip(places, answers, strict=True):
                    found[place] = _revised(found[place], answer)
            found = self.other.apply(chunk, found) if self.other else found
            predictions += found if probabilities else [replace(one, probabilities=None) for one in found]
        return predictions


def _revised(prior: Prediction, said: Prediction | None) -> Prediction:
    if said is None:
        return prior
    if said.answer is not None:
        return said
    return replace(prior, notes=prior.notes & ~Note.NOT_ASKED, failure=said.failure) if said.failure else prior


def share_of(budget: int, start: int, count: int, total: int) -> int:
    """The part of a budget that falls to `count` of `total` rows. The parts add up to the whole."""
    return budget * (start + count) // total - budget * start // total
