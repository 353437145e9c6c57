"""How a row is shown to an LLM and how the answer is read back."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar

from likewise.llms.protocol import LLM
from likewise.predictions import Item, Note, Prediction, flat

CHARACTERS_PER_WORD = 12  # bounds a text that has no spaces
REPLY_TOKENS = 50


def shorten(text: str, words: int) -> str:
    """The opening of a text, on one line."""
    opening = islice(re.finditer(r"\S+", text), words)
    return " ".join(match[0] for match in opening)[: words * CHARACTERS_PER_WORD]


@dataclass(frozen=True)
class LabelScheme:
    """The part of a task that a prompt states."""

    labels: Sequence[str]
    descriptions: Sequence[str]  # one for each label, perhaps empty
    instruction: str = ""
    paired: bool = False  # whether an item is two texts

    @property
    def noun(self) -> str:
        return "pair" if self.paired else "text"


@dataclass(frozen=True, slots=True)
class Reading(Prediction):
    """An LLM's answer, with what the papers read from its tokens."""

    likelihood: float = 0.0  # LPL's Conf
    entropy: float = 0.0


@dataclass(frozen=True)
class Form(ABC):
    task: LabelScheme
    words: int = 100  # of a text; the rest is not shown
    cue: str = " Prediction:"
    gap: str = "\n"  # after a demonstration
    geometric_mean: bool = False  # of a written answer's token probabilities, in place of their product

    wanted: ClassVar[str] = "the one label that fits it best"

    @property
    @abstractmethod
    def strata(self) -> int:
        """Demonstrations are balanced across this many groups."""

    @abstractmethod
    def stratum(self, answer: Any) -> int: ...

    @abstractmethod
    def instruction(self) -> str: ...

    @abstractmethod
    def written(self, item: Item, answer: Any) -> str:
        """An answer as a demonstration shows it."""

    @abstractmethod
    def probe(self, item: Item, answer: Any = None) -> str:
        """LPL's plain probe or, with an answer, its perturbed one."""

    @abstractmethod
    def ask(self, llm: LLM, contexts: Sequence[str], items: Sequence[Item]) -> list[Reading]: ...

    def shortened(self, item: Item) -> Item:
        """A pair loses words from its premise first."""
        if isinstance(item, str):
            return shorten(item, self.words)
        second = shorten(item[1], self.words * 3 // 4)
        return shorten(item[0], self.words - len(second.split())), second

    def note(self, item: Item) -> Note:
        return Note.CUT if flat(self.shortened(item)) != " ".join(flat(item).split()) else Note.NONE

    def noted(self, items: Sequence[Item], readings: Sequence[Reading]) -> list[Reading]:
        return [replace(one, notes=one.notes | self.note(item)) for item, one in zip(items, readings, strict=True)]

    def show(self, item: Item) -> str:
        short = self.shortened(item)
        return f"Text: {short}" if isinstance(short, str) else f"Premise: {short[0]} Hypothesis: {short[1]}"

    def demonstration(self, item: Item, answer: Any) -> str:
        return f"{self.show(item)}{self.cue} {self.written(item, answer)}{self.gap}"

    def _options(self, labels: Sequence[int] | None = None) -> str:
        names, described = self.task.labels, self.task.descriptions
        chosen = range(len(names)) if labels is None else labels
        return ", ".join(f"{names[i]} ({described[i]})" if described[i] else names[i] for i in chosen)

    def _own_words(self) -> str:
        return f"{self.task.instruction.strip()} " if self.task.instruction else ""
