"""The table's own labels that are likeliest to be wrong, as `check` ranks them, and why."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from likewise import progress
from likewise.auto.checking.suspects import FEWEST_TEXTS, find_suspects, worst_of
from likewise.auto.head.neighbours import nearest
from likewise.auto.model import Model
from likewise.auto.sampler import MAX_ROWS
from likewise.predictions import Labelled, copy_key
from likewise.remarks import collecting
from likewise.review.ledger import Ledger
from likewise.review.texts import Given, Texts

SIMILAR = 3


class Doubt(NamedTuple):
    suggested: Any  # with the labels' names at the time
    chance: float  # that the table's label is wrong
    similar: list[Given]


@dataclass(frozen=True)
class Suspects:
    doubts: dict[Given, Doubt]  # the likeliest to be wrong first
    remarks: list[str]

    @staticmethod
    def possible(texts: Texts) -> bool:
        target, labels = texts.job.layout.target, texts.job.labels.values
        return len(texts.given) >= FEWEST_TEXTS and len(labels) > target.one_label and not target.has_offsets

    @classmethod
    def of(cls, model: Model, ledger: Ledger) -> "Suspects":
        """Judged without the person's corrections, so that a restart goes on with the same list."""
        job, stated = ledger.job, list(ledger.texts.given)
        judged = Labelled.of((item, ledger.current(answer)) for item, answer in job.task.examples)
        with collecting([]) as remarks, progress.shown():
            found = {(one.item, one.given): one for one in find_suspects(model, judged)}
        keys = {given: (given.item, ledger.in_table(given)) for given in stated}
        verdicts = {given: found[key] for given, key in keys.items() if key in found}
        worst = worst_of(verdicts)
        if not worst:
            return cls({}, remarks)
        others = stated[:: -(-len(stated) // MAX_ROWS)]
        vectors = (model.head.vectors([given.item for given in some]) for some in (worst, others))
        doubts = {}
        for given, rows in zip(worst, nearest(next(vectors), next(vectors), 2 * SIMILAR)[0].tolist(), strict=True):
            similar = [others[row] for row in rows if copy_key(others[row].item) != copy_key(given.item)]
            doubts[given] = Doubt(ledger.named(verdicts[given].suggested), verdicts[given].chance, similar[:SIMILAR])
        return cls(doubts, remarks)

    def suggestion(self, given: Given, ledger: Ledger) -> Any:
        """None if the row is not in doubt, or no longer is since two labels were merged."""
        if given not in self.doubts:
            return None
        target, mark = ledger.job.layout.target, self.doubts[given].suggested
        if any(ledger.labels.index(ledger.name_now(name)) is None for name in target.labels_in(mark)):
            return None  # a renaming was undone
        answer = ledger.answer(target.relabelled(mark, ledger.name_now))
        return None if answer == ledger.in_table(given) else answer

    def first_waiting(self, ledger: Ledger) -> Given | None:
        unseen = (given for given in self.doubts if given not in ledger.corrections)
        return next((given for given in unseen if self.suggestion(given, ledger) is not None), None)

    def left(self, ledger: Ledger) -> int:
        return len(self.doubts) - sum(given in self.doubts for given in ledger.corrections)
