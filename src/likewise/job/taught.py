"""Which texts taught a model. No score may count one of them, or a copy of one."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from likewise.job.matching import text_key
from likewise.predictions import Item
from likewise.task import Task

CLOSING = " .,;!?…。，、；！？؟।"


@dataclass(frozen=True)
class Taught:
    hashes: frozenset[int] = frozenset()

    @classmethod
    def of(cls, items: Iterable[Item | None]) -> "Taught":
        return cls(frozenset(_hash(item) for item in items if item))

    @classmethod
    def by(cls, task: Task) -> "Taught":
        return cls.of([item for item in (*task.examples.items, *task.source.items) if item not in task.typical])

    def __contains__(self, item: Item | None) -> bool:
        return bool(item and self.hashes) and _hash(item) in self.hashes


def _hash(item: Item) -> int:
    """A copy may also differ in letter case and in its closing punctuation. Saved models hold these numbers."""
    text = text_key(item).casefold()
    digest = hashlib.blake2b((text.rstrip(CLOSING) or text).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)
