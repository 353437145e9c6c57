"""What a method is given and what it gives back. Light enough for every layer to import."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Item = Any  # a text, or for pairs a tuple of two
Kind = Literal["classes", "pairs", "entities"]

GIVEN, ENCODER, LLM = "given", "encoder", "llm"
CUT = "text cut"


class Span(NamedTuple):
    start: int
    end: int
    type: int  # an index into the labels


@dataclass(frozen=True)
class Labelled:
    """An answer is an index into the labels or, for entities, a tuple of spans."""

    items: Sequence[Item] = ()
    answers: Sequence[Any] = ()

    def __len__(self) -> int:
        return len(self.items)

    def __add__(self, other: "Labelled") -> "Labelled":
        return Labelled([*self.items, *other.items], [*self.answers, *other.answers])

    def take(self, rows: Any) -> "Labelled":
        return Labelled([self.items[row] for row in rows], [self.answers[row] for row in rows])


@dataclass(frozen=True)
class Task:
    kind: Kind
    labels: Sequence[str]
    descriptions: Sequence[str]  # one for each label, perhaps empty
    instruction: str = ""
    examples: Labelled = Labelled()  # from the table's own domain
    source: Labelled = Labelled()  # from another
    other: int | None = None  # the label for rows that fit none; it is the last


@dataclass(frozen=True, slots=True)
class Prediction:
    """Where `answer` is None, `note` says why."""

    answer: Any = None
    confidence: float | None = None
    runner_up: int | None = None
    decided_by: str | None = None
    note: str = ""


@dataclass(frozen=True)
class Outcome:
    """A prediction for each item, and the method's own figures. `trace` holds a value per item under each name."""

    predictions: list[Prediction]
    figures: dict[str, Any] = field(default_factory=dict)
    trace: dict[str, list[Any]] = field(default_factory=dict)
    doubted: dict[Item, int] = field(default_factory=dict)  # examples that look wrong, with the likelier label


def joined_notes(*notes: str) -> str:
    return "; ".join(dict.fromkeys(note for note in notes if note))
