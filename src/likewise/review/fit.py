"""The model at one moment of a review, with all that the page asks of it worked out."""

from collections.abc import Collection, Container
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from likewise.auto.known import Known
from likewise.auto.model import Model
from likewise.auto.sampler import pick_items
from likewise.job.taught import Taught
from likewise.predictions import Item, Prediction
from likewise.review.ledger import Ledger

QUEUE = 30
TREND_ROWS = 30  # fewer labels move the estimate less than its noise
GROUP = 9  # one for each digit


@dataclass(frozen=True)
class Fit:
    model: Model
    taught: Taught
    suggestions: dict[Item, Prediction]
    queue: list[Item]  # the most useful rows first
    pool: list[Item]  # from which groups are made
    vectors: np.ndarray | None  # of the pool, where rows can be grouped
    expected: float | None  # the mean confidence on rows that nobody has labelled
    history: dict[int, float]  # that figure, by the number of examples

    @classmethod
    def of(cls, model: Model, ledger: Ledger, blind: Collection[Item], last: "Fit | None" = None) -> "Fit":
        history = dict(last.history if last else {})
        if (task := ledger.task()) != model.task:
            model, last = model.refit(Known.of(task), task), None
        queue = pick_items(model, QUEUE, {*ledger.decisions, *blind})
        pool, suggestions = list(model.head.sample[: model.head.search_rows]), dict(last.suggestions if last else {})
        new = [item for item in dict.fromkeys([*pool, *queue, *blind]) if item not in suggestions]
        suggestions.update(zip(new, model.predict(new, probabilities=True) if new else [], strict=True))
        sure = [one for item in pool if item not in ledger.decisions and (one := suggestions[item].confidence)]
        vectors = model.head.vectors(pool) if task.target.one_label else None
        if expected := fmean(sure) if sure else None:
            history[len(task.examples)] = expected
        return cls(model, Taught.by(task), suggestions, queue, pool, vectors, expected, history)

    def trend(self) -> dict[str, float] | None:
        """What the latest labels added to the estimate."""
        now = len(self.model.task.examples)
        then = max((count for count in self.history if 0 < count <= now - TREND_ROWS), default=None)
        return {"labels": now - then, "gain": self.expected - self.history[then]} if then and self.expected else None

    def under(self, ledger: Ledger) -> "Fit":
        """Its suggestions count labels by place, so they are void once a label has moved."""
        names = list(self.model.task.labels)
        return self if ledger.labels.names[: len(names)] == names else replace(self, suggestions={}, expected=None)

    def suggestion(self, item: Item) -> Prediction:
        return self.suggestions.get(item, Prediction())

    def group(self, first: Item, barred: Container[Item]) -> list[Item]:
        """The rows nearest to this one that have the same suggestion."""
        if self.vectors is None or first not in self.pool:
            return [first]
        group, answer = [first], self.suggestion(first).answer
        for row in np.argsort(-(self.vectors @ self.vectors[self.pool.index(first)])).tolist():
            item = self.pool[row]
            if item != first and item not in barred and self.suggestion(item).answer == answer:
                group.append(item)
            if len(group) == GROUP:
                break
        return group
