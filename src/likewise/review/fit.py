"""The model at one moment of a review, with all that the page asks of it worked out."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from statistics import fmean

from likewise.auto.known import Known
from likewise.auto.model import Model
from likewise.auto.sampler import pick_items
from likewise.job.taught import Taught
from likewise.predictions import Item, Prediction
from likewise.review.groups import Groups
from likewise.review.ledger import Ledger

QUEUE = 30
TREND_ROWS = 30  # fewer labels move the estimate less than its noise


@dataclass(frozen=True)
class Fit:
    model: Model
    taught: Taught
    suggestions: dict[Item, Prediction]
    queue: list[Item]  # the most useful rows first
    pool: list[Item]  # the rows that have suggestions
    groups: Groups | None  # of those, unless an answer holds for one text alone, as marks do
    expected: float | None  # the mean confidence on rows that nobody has labelled
    history: dict[int, float]  # that figure, by the number of examples

    @classmethod
    def of(cls, model: Model, ledger: Ledger, blind: Collection[Item], last: "Fit | None" = None) -> "Fit":
        history = dict(last.history if last else {})
        if (task := ledger.task()) != model.task:
            model, last = model.refit(Known.of(task), task), None
        barred = {*ledger.decisions, *blind}
        queue = pick_items(model, QUEUE, barred)
        pool, suggestions = list(model.head.sample[: model.head.search_rows]), dict(last.suggestions if last else {})
        new = [item for item in dict.fromkeys([*pool, *queue, *blind]) if item not in suggestions]
        suggestions.update(zip(new, model.predict(new, probabilities=True) if new else [], strict=True))
        sure = [one for item in pool if item not in ledger.decisions and (one := suggestions[item].confidence)]
        pooled = {} if task.target.has_offsets else {item: suggestions[item] for item in pool}
        groups = Groups.of(model.head, pooled, barred) if pooled else None
        # Typical rows are easy, so a model that has met no others thinks too well of itself.
        if expected := fmean(sure) if sure and not task.only_typical else None:
            history[len(task.examples)] = expected
        return cls(model, Taught.by(task), suggestions, queue, pool, groups, expected, history)

    def trend(self) -> dict[str, float] | None:
        """What the latest labels added to the estimate."""
        now = len(self.model.task.examples)
        then = max((count for count in self.history if 0 < count <= now - TREND_ROWS), default=None)
        return {"labels": now - then, "gain": self.expected - self.history[then]} if then and self.expected else None

    def under(self, ledger: Ledger) -> "Fit":
        """Its suggestions count labels by place, so they are void once a label has moved."""
        names = list(self.model.task.labels)
        return self if ledger.labels.names[: len(names)] == names else replace(self, suggestions={}, expected=None)

    def suggestion(self, *items: Item) -> Prediction:
        """For a row, or for a group."""
        if (
            self.groups
            and len(items) > 1
            and all(item in self.suggestions and item in self.groups.places for item in items)
        ):
            return self.groups.suggestion(items)
        return self.suggestions.get(items[0], Prediction())
