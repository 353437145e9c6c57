"""How a row is shown to an LLM and how the answer is read back. Classes, pairs and entities differ only in this."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import entr, softmax

from likewise import task as tasks
from likewise.llms.protocol import LLM, NO_VALID_ANSWER, Answer, Choice, Writing, Written
from likewise.targets.mentions import locate, split_mentions
from likewise.task import CUT, Item, Prediction, Span, Task, joined_notes

CHARACTERS_PER_WORD = 12  # bounds a text that has no spaces
ENTITY_TOKENS = 50
UNSCORED = 0.7  # the confidence in an answer that came without probabilities
NO_ENTITIES = re.compile(r"\W*(none|no entities|n/a)\W*|\[\]", re.I)


def shorten(text: str, words: int) -> str:
    """The opening of a text, on one line."""
    opening = islice(re.finditer(r"\S+", text), words)
    return " ".join(match[0] for match in opening)[: words * CHARACTERS_PER_WORD]


def flat(item: Item) -> str:
    return " ".join(item) if isinstance(item, tuple) else item


@dataclass(frozen=True)
class Reading:
    """An answer, or None and the reason."""

    answer: Any = None
    confidence: float = 0.0  # LPL's Conf
    entropy: float = 0.0
    shares: Sequence[float] = ()  # of the labels
    error: str = ""

    @classmethod
    def of(cls, answer: Answer) -> "Reading":
        if answer.best is None:
            return cls(error=answer.error)
        shares = softmax(answer.scores)
        return cls(answer.best, math.exp(answer.scores[answer.best]), float(entr(shares).sum()), shares.tolist())

    def prediction(self, decided_by: str = tasks.LLM, note: str = "") -> Prediction:
        if self.answer is None:
            return Prediction(note=joined_notes(self.error, note))
        if not self.shares:
            return Prediction(self.answer, self.confidence, None, decided_by, joined_notes(self.error, note))
        others = [label for label in np.argsort(np.negative(self.shares), kind="stable") if label != self.answer]
        second = int(others[0]) if len(others) == 1 or self.shares[others[0]] > self.shares[others[1]] else None
        return Prediction(self.answer, self.shares[self.answer], second, decided_by, note)


@dataclass(frozen=True)
class Form(ABC):
    task: Task
    words: int = 100  # of a text; the rest is not shown
    cue: str = " Prediction:"
    gap: str = "\n"  # after a demonstration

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

    def note(self, item: Item) -> str:
        return CUT if flat(self.shortened(item)) != " ".join(flat(item).split()) else ""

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


class ClassForm(Form):
    @property
    def strata(self) -> int:
        return len(self.task.labels)

    def stratum(self, answer: int) -> int:
        return answer

    @property
    def noun(self) -> str:
        return "pair" if self.task.kind == "pairs" else "text"

    def instruction(self, labels: Sequence[int] | None = None) -> str:
        return f"{self._own_words()}Label each {self.noun} as one of: {self._options(labels)}.{self.gap}"

    def written(self, item: Item, answer: int) -> str:
        return self.task.labels[answer]

    def probe(self, item: Item, answer: int | None = None) -> str:
        short, adjective = self.shortened(item), "" if answer is None else f"{self.task.labels[answer]} "
        quoted = f'"{short}"' if isinstance(short, str) else f'"{short[0]}" and "{short[1]}"'
        options = ", ".join(self.task.labels)
        return f"Which label does the {adjective}{self.noun} {quoted} have? Options: {options}. Answer:"

    def ask(self, llm: LLM, contexts: Sequence[str], items: Sequence[Item]) -> list[Reading]:
        options = tuple(self.task.labels)
        choices = [
            Choice(context, (self.show(item),), options, self.cue, first_token=True)
            for context, item in zip(contexts, items, strict=True)
        ]
        return [Reading.of(answers[0]) for answers in llm.choose(choices)]


@dataclass(frozen=True)
class EntityForm(Form):
    geometric_mean: bool = False  # of the tokens' probabilities, in place of their product

    @property
    def strata(self) -> int:
        return 1

    def stratum(self, answer: tuple[Span, ...]) -> int:
        return 0

    def instruction(self) -> str:
        return (
            f"{self._own_words()}List the entities of each text on one line, as type: mention; type: mention, "
            f"or write none. The types are: {self._options()}.{self.gap}"
        )

    def written(self, item: str, answer: tuple[Span, ...]) -> str:
        shown = self.shortened(item)
        mentions = ((self.task.labels[kind], " ".join(item[start:end].split())) for start, end, kind in answer)
        return (
            "; ".join(f"{kind}: {mention}" for kind, mention in dict.fromkeys(mentions) if mention in shown) or "none"
        )

    def probe(self, item: str, answer: tuple[Span, ...] | None = None) -> str:
        question = f'Which entities does the text "{self.shortened(item)}" have? Answer:'
        return question if answer is None else f"{question} {self.written(item, answer)}"

    def ask(self, llm: LLM, contexts: Sequence[str], items: Sequence[str]) -> list[Reading]:
        prompts = (f"{context}{self.show(item)}{self.cue}" for context, item in zip(contexts, items, strict=True))
        replies = llm.generate([Writing(prompt, ENTITY_TOKENS, one_line=True) for prompt in prompts])
        return [self.read(item, reply) for item, reply in zip(items, replies, strict=True)]

    def read(self, text: str, reply: Written) -> Reading:
        """Mentions that are not in the text are dropped. A reply with none left is invalid, not "no entities"."""
        types = {name.casefold(): i for i, name in enumerate(self.task.labels)}
        said = reply.text.removeprefix(self.cue.strip()).strip()
        mentions = split_mentions(said)[: -1 if reply.cut_off else None]  # the last may be half written
        known = [(types[kind.casefold()], mention) for kind, mention in mentions if kind.casefold() in types]
        spans = tuple(
            Span(*span) for span in locate(text, known) or locate(text, [(k, m.strip('".')) for k, m in known])
        )
        if not spans and not NO_ENTITIES.fullmatch(said):
            return Reading(error=reply.error or NO_VALID_ANSWER)
        logprob = sum(reply.logprobs) / (max(1, len(reply.logprobs)) if self.geometric_mean else 1)
        doubts = reply.entropies or [-logprob for logprob in reply.logprobs] or [0.0]
        confidence = math.exp(logprob) if reply.logprobs else UNSCORED
        return Reading(spans, confidence, float(np.mean(doubts)), error="answer cut off" * reply.cut_off)


def form_of(task: Task, *, geometric_mean: bool = False) -> Form:
    return EntityForm(task, geometric_mean=geometric_mean) if task.kind == "entities" else ClassForm(task)
