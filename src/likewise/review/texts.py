"""The table's distinct texts, and how the page and the journal name one."""

from typing import Any

from likewise.errors import InputError
from likewise.job.matching import row_key, text_key
from likewise.job.prepare import Job
from likewise.predictions import Item


class Texts:
    def __init__(self, job: Job) -> None:
        self.open = dict.fromkeys(job.open_rows())  # those that this review may label
        self.rows: dict[Item, int] = {}  # each one's first row, an open one if there is one
        for row, item in reversed(list(enumerate(job.items))):
            if item and (item not in self.open or (job.chosen[row] and job.given[row] is None)):
                self.rows[item] = row
        self._by_key = {row_key(item): item for item in self.open}
        self._by_text: dict[str, list[Item]] = {}
        for item in self.rows:
            self._by_text.setdefault(text_key(item), []).append(item)

    def named(self, key: str) -> Item:
        if key not in self._by_key:
            raise InputError("That row is not part of this review. Reload the page.")
        return self._by_key[key]

    def like(self, stored: Any) -> list[Item]:
        """A journal's text in today's table, whose spaces or line ends may have changed."""
        item = item_of(stored)
        return [item] if item in self.rows else self._by_text.get(text_key(item), [])


def item_of(stored: Any) -> Item:
    """JSON has a list for a pair."""
    return tuple(stored) if isinstance(stored, list) else stored
