"""What can be asked of an LLM, local or served. Every call takes a list, so that work can be shared."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from likewise.predictions import Failure
from likewise.tally import Tally

SURENESS = ("high", "medium", "low")


@dataclass(frozen=True)
class Choice:
    """Which option fits each row? The rows share the context, which is computed or paid for once."""

    context: str  # the instruction and any demonstrations
    rows: tuple[str, ...]
    options: tuple[str, ...]
    cue: str = "\nLabel:"  # what stands between a row and its answer
    listed: bool = True  # whether the context lists the options; a model that writes its answer must be told them
    chat: bool = False  # use the model's chat template, if it has one, in place of plain completion
    first_token: bool = False  # score only each option's first token, unless two options share one
    together: bool = False  # the model reads all the rows before it answers any
    # Set for a served model that is to say how sure it is. It names the question, so that a row's answer is cached
    # apart from its batch. Such choices are sent in the order given, and their rows come most wanted first.
    question: str = ""
    several: bool = False  # any number of the options may fit a row; only a served model is asked so


@dataclass(frozen=True)
class Answer:
    """A log-probability for each option, or the reason why there is none."""

    scores: Sequence[float] = ()
    failure: Failure | None = None
    sure: str = ""  # one of SURENESS, where the model stated it

    @classmethod
    def naming(cls, option: int, options: int) -> "Answer":
        """For a model that only names its choice, which is then taken to be at least 90% likely."""
        unchosen = -max(4.0, math.log(9 * max(1, options - 1)))
        return cls([0.0 if i == option else unchosen for i in range(options)])

    @classmethod
    def listing(cls, chosen: Collection[int], options: int) -> "Answer":
        """For a model that names several. Each option's probability stands alone."""
        return cls([0.0 if i in chosen else -4.0 for i in range(options)])

    @property
    def chosen(self) -> list[int]:
        """The options that are likelier than not."""
        return [option for option, score in enumerate(self.scores) if score > math.log(0.5)]

    @property
    def best(self) -> int | None:
        return max(range(len(self.scores)), key=self.scores.__getitem__, default=None)


@dataclass(frozen=True)
class Structured:
    """A question whose answer is JSON. Only a whole answer that `is_valid` counts, and is kept."""

    context: str  # the instruction and any demonstrations
    question: str
    max_tokens: int
    schema: Mapping[str, Any]
    is_valid: Callable[[str], bool]


def object_schema(**properties: Any) -> dict[str, Any]:
    """As strict servers want it: every property is required, and no other is allowed."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


@dataclass(frozen=True)
class Writing:
    """A request for free text."""

    prompt: str
    max_tokens: int
    chat: bool = False
    one_line: bool = False
    temperature: float = 0.0
    seed: int = 0
    # The same request, for a served model. A local one is too small to gain from it, and completes the prompt.
    structured: Structured | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Written:
    text: str = ""
    logprobs: Sequence[float] = ()  # per token; empty where a server gives none
    entropies: Sequence[float] = ()
    cut_off: bool = False
    failure: Failure | None = None


@dataclass
class Usage(Tally):
    """Work really done. What the cache answered is counted in `cached` alone."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: int = 0
    seconds: float = 0.0
    gave_up: int = 0  # requests that used up their attempts
    halted: str = ""  # once set, the reason why nothing more is sent

    @property
    def llm_tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


@dataclass(frozen=True)
class Sharing:
    """How far it pays to share one prompt between rows."""

    rows: int
    options: int
    demonstrations: int  # per option, where options are many
    spare_options: bool  # whether one more option costs so little that shortlists should be filled up


class LLM(Protocol):
    name: str
    usage: Usage
    sharing: Sharing
    scores_answers: bool  # whether its answers come with real probabilities
    scores_text: bool  # whether `logprob` works

    def fits(self, prompt: str, reply_tokens: int = 16) -> bool: ...

    def choose(self, choices: Sequence[Choice]) -> list[list[Answer]]: ...

    def logprob(self, pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
        """For each (prefix, continuation), the log-probability of every token of the continuation."""

    def generate(self, requests: Sequence[Writing]) -> list[Written]: ...
