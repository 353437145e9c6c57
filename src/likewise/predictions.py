"""Rows and what is said of them. Light enough for every layer to import."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Flag, StrEnum, auto
from typing import Any, NamedTuple

Item = Any  # a text, or for pairs a tuple of two

GIVEN, ENCODER, LLM = "given", "encoder", "llm"
KEPT_CELLS = 5_000_000  # past so many rows x labels, probabilities are kept only if they are asked for


class Note(Flag):
    """What a person should know about a row. `job.output` has the words."""

    NONE = 0
    UNSURE = auto()
    CUT = auto()
    CUT_FOR_LLM = auto()
    ANSWER_CUT = auto()
    HINT_USED = auto()
    NOT_ASKED = auto()
    COPY = auto()
    BLANK = auto()
    BLANK_SIDE = auto()
    LEFT_OUT = auto()
    HEADER = auto()
    FOOTER = auto()


class Cause(StrEnum):
    CAPPED = "the cap on tokens or money was reached"
    TOO_LONG = "the prompt does not fit the model's window"
    NO_VALID_ANSWER = "no valid answer"
    REFUSED = "the server refused this text"
    REQUEST_FAILED = "the request failed"


class Failure(NamedTuple):
    """Why an LLM gave no answer."""

    cause: Cause
    detail: str = ""  # closer words than the cause's own

    def __str__(self) -> str:
        return self.detail or self.cause


CAPPED, TOO_LONG = Failure(Cause.CAPPED), Failure(Cause.TOO_LONG)
NO_VALID_ANSWER = Failure(Cause.NO_VALID_ANSWER)


@dataclass(frozen=True)
class Labelled:
    """An answer is in its target's form: an index into the labels, say, or a tuple of spans."""

    items: Sequence[Item] = ()
    answers: Sequence[Any] = ()

    @classmethod
    def of(cls, pairs: Any) -> "Labelled":
        return cls(*map(list, zip(*pairs, strict=True)))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Any:
        return zip(self.items, self.answers, strict=True)

    def __add__(self, other: "Labelled") -> "Labelled":
        return Labelled([*self.items, *other.items], [*self.answers, *other.answers])

    def take(self, rows: Any) -> "Labelled":
        return Labelled([self.items[row] for row in rows], [self.answers[row] for row in rows])


@dataclass(frozen=True, slots=True)
class Prediction:
    """Where `answer` is None, `notes` or `failure` says why."""

    answer: Any = None
    confidence: float | None = None
    runner_up: int | None = None
    decided_by: str | None = None
    notes: Note = Note.NONE
    failure: Failure | None = None
    probabilities: Any = field(default=None, compare=False)  # an array with one for each label, where there is one


@dataclass(frozen=True)
class Outcome:
    """A prediction for each item, and the method's own figures. `trace` holds a value per item under each name."""

    predictions: list[Prediction]
    figures: dict[str, Any] = field(default_factory=dict)
    trace: dict[str, list[Any]] = field(default_factory=dict)
    doubted: dict[Item, int] = field(default_factory=dict)  # examples that look wrong, with the likelier label


def flat(item: Item) -> str:
    return " ".join(item) if isinstance(item, tuple) else item


def copy_key(item: Item) -> str:
    """The same for items that differ only in case and spacing."""
    return "\n".join(" ".join(text.casefold().split()) for text in ([item] if isinstance(item, str) else item))


def keeps_probabilities(rows: int, labels: int, *, wanted: bool) -> bool:
    """Those of a small table are kept unasked."""
    return wanted or rows * labels <= KEPT_CELLS
