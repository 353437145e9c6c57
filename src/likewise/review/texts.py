"""The table's distinct texts, and how the page and the journal name one."""

from dataclasses import dataclass
from typing import Any

from likewise.errors import InputError
from likewise.job.matching import row_key, text_key
from likewise.job.prepare import Job
from likewise.predictions import Item
from likewise.targets.base import Target
from likewise.targets.labels import LabelSet, unpadded_key


@dataclass(frozen=True)
class Given:
    """The rows to which the table itself gives this label for this text. A copy with another label is not one."""

    item: Item
    label: Any  # in the one form that all of its spellings share

    @classmethod
    def of(cls, item: Item, mark: Any, target: Target) -> "Given":
        return cls(item, target.relabelled(mark, unpadded_key))


class Texts:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.open = dict.fromkeys(job.open_rows())  # those that this review may label
        self.rows: dict[Item, int] = {}  # each one's first row, an open one if there is one
        for row, item in reversed(list(enumerate(job.items))):
            if item and (item not in self.open or (job.chosen[row] and job.given[row] is None)):
                self.rows[item] = row
        self.given: dict[Given, int] = {}  # each one's first row
        for row, answer in enumerate(job.given):
            if answer is not None and job.items[row] and job.chosen[row]:
                self.given.setdefault(self.stated(job.items[row], answer), row)
        self._by_key = {key_of(row): row for row in [*self.open, *self.given]}
        self._by_text: dict[str, list[Item]] = {}
        for item in self.rows:
            self._by_text.setdefault(text_key(item), []).append(item)

    def stated(self, item: Item, answer: Any) -> Given:
        """From one of the job's own answers."""
        target = self.job.layout.target
        return Given.of(item, target.relabelled(answer, self.job.labels.names.__getitem__), target)

    def place(self, row: Item | Given) -> int:
        return self.given[row] if isinstance(row, Given) else self.rows[row]

    def shows(self, row: Item | Given) -> bool:
        return row in self.open or row in self.given

    def named(self, key: str) -> Item | Given:
        if key not in self._by_key:
            raise InputError("That row is not part of this review. Reload the page.")
        return self._by_key[key]

    def stored(self, row: Item | Given) -> dict[str, Any]:
        """As the journal names it."""
        if not isinstance(row, Given):
            return {"text": row}
        labels = LabelSet(self.job.labels.names, self.job.labels.descriptions)
        return {
            "text": row.item,
            "given": self.job.layout.target.cell(self.job.given[self.given[row]], row.item, labels),
        }

    def like(self, stored: Any) -> list[Item]:
        """A journal's text in today's table, whose spaces or line ends may have changed."""
        item = item_of(stored)
        return [item] if item in self.rows else self._by_text.get(text_key(item), [])


def text_of(row: Item | Given) -> Item:
    return row.item if isinstance(row, Given) else row


def key_of(row: Item | Given) -> str:
    return f"{row_key(row.item)}-{row_key(row.label)}" if isinstance(row, Given) else row_key(row)


def item_of(stored: Any) -> Item:
    """JSON has a list for a pair."""
    return tuple(stored) if isinstance(stored, list) else stored
