"""The one table of everything that is known about labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from typing import Any, NamedTuple

from likewise.predictions import Item, Labelled, Prediction
from likewise.task import Task


class Source(IntEnum):
    """Where an answer came from. Where two cover one text, the earlier of these counts."""

    EXAMPLE = auto()  # a person, on the table's own domain
    TEACHER = auto()  # on its own, so that its answers can also validate the head
    OTHER_DOMAIN = auto()
    NAME = auto()  # a label's name, as one more example
    TEACHER_AND_HEAD = auto()  # a teacher that only revised the head's own prediction


class Entry(NamedTuple):
    item: Item
    answer: Any
    source: Source
    weight: float = 1.0  # the chance that it is right
    round: int = 0
    said: Prediction | None = None  # a teacher's whole answer, or its failure


@dataclass(frozen=True)
class Known:
    entries: Sequence[Entry] = ()

    @classmethod
    def of(cls, task: Task) -> "Known":
        groups = {Source.EXAMPLE: task.examples, Source.OTHER_DOMAIN: task.source}
        return cls([Entry(item, answer, source) for source, rows in groups.items() for item, answer in rows])

    def with_answers(self, items: Iterable[Item], answers: Iterable[Prediction], source: Source) -> "Known":
        """One more round. A later answer about an item replaces an earlier one."""
        said = dict(zip(items, answers, strict=True))
        turn = 1 + max((entry.round for entry in self.entries), default=0)
        new = [Entry(item, one.answer, source, one.confidence or 0.0, turn, one) for item, one in said.items()]
        return Known([*(entry for entry in self.entries if not (entry.said and entry.item in said)), *new])

    def from_source(self, source: Source) -> list[Entry]:
        return [entry for entry in self.entries if entry.source is source and entry.answer is not None]

    def labelled(self, source: Source) -> Labelled:
        return Labelled.of((entry.item, entry.answer) for entry in self.from_source(source))

    @cached_property
    def asked(self) -> dict[Item, Prediction]:
        return {entry.item: entry.said for entry in self.entries if entry.said}
