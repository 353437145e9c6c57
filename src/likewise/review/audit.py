"""The audit: a stored random sample of rows, which the page never shows with a suggestion."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from likewise.auto.labelling import sample_hash
from likewise.job.matching import text_key
from likewise.job.prepare import Job
from likewise.job.taught import Taught
from likewise.predictions import Item, Prediction
from likewise.review.journal import Event
from likewise.review.ledger import AUDIT, LABEL, Ledger
from likewise.review.texts import Texts
from likewise.targets.metrics import interval

DRAW_ROWS, DRAW_SHARE = 200, 0.25  # at a time; the rest of a small table stays free for labelling


class Audit:
    """A repeated text counts each time that the sample meets it, though it is asked about only once."""

    def __init__(self, job: Job, texts: Texts, events: Iterable[Event], where: str, seed: int) -> None:
        seen, ranks = Counter[Item](), []
        for item in job.open_rows():
            seen[item] += 1
            ranks.append((sample_hash((text_key(item), seen[item]), seed), item))
        self.order = [item for _, item in sorted(ranks)]  # random, and the same however the table is sorted
        self.size = max(1, min(DRAW_ROWS, int(DRAW_SHARE * len(ranks))))
        self.hinted = set[Item]()  # offered with a suggestion, and so never drawn
        self.sample = list[Item]()
        for event in events:
            self.hinted.update(item for one in event.proposals for text in one["typical"] for item in texts.like(text))
            unsampled = [row["text"] for row in event.rows if event.mode == AUDIT and not event.tab]  # in format 1
            for text in [*(event.sample if event.where == where else []), *unsampled]:
                self.sample += [item for item in texts.like(text)[:1] if item in texts.open]

    def waiting(self, ledger: Ledger) -> list[Item]:
        return [item for item in self.sample if item not in ledger.decisions]

    def next_draw(self, ledger: Ledger) -> list[Item]:
        drawn = Counter(self.sample)

        def is_free(item: Item) -> bool:
            drawn[item] -= 1
            decision = ledger.decisions.get(item)
            return drawn[item] < 0 and (decision.mode == AUDIT if decision else item not in self.hinted)

        return list(islice(filter(is_free, self.order), self.size))

    def blind(self, ledger: Ledger) -> set[Item]:
        """The sample, and the rows that it would take next."""
        return {*self.sample, *([] if self.waiting(ledger) else self.next_draw(ledger))}

    def figures(self, ledger: Ledger, suggestions: Mapping[Item, Prediction], taught: Taught) -> dict[str, Any]:
        """A row for which the model has no answer is wrong."""
        decided = [(item, one) for item in self.sample if (one := ledger.decisions.get(item)) and one.mode != LABEL]
        right = [
            suggestions[item].answer == ledger.answer(one.mark)
            for item, one in decided
            if one.mark is not None and item in suggestions and item not in taught
        ]
        skipped = sum(one.mark is None for one in ledger.decisions.values())
        return {
            "rows": len(right),
            "right": sum(right),
            "interval": interval(sum(right), len(right)),
            "skipped": skipped,
        }
