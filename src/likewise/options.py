"""The options that the command and the Python functions share. Each is declared here once, with its help."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field
from math import inf
from typing import Any

from likewise.errors import InputError

DEFAULT_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LOCAL_LLM = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
ENCODER_HELP = "The sentence-transformers model that turns texts into vectors [all-mpnet-base-v2]."
LLM_HELP = "The LLM to ask: local, a Hugging Face name, a folder, the server's model, or none."

Assignments = Mapping[str, Any] | str | Sequence[str] | None
PathName = str | os.PathLike[str]


def option(metavar: str, help_text: str, default: Any = None, **for_click: Any) -> Any:
    """`hidden` options show only in --help-all."""
    return field(default=default, metadata={"metavar": metavar, "help": help_text, **for_click})


def flag(help_text: str, **for_click: Any) -> Any:
    return option("", help_text, False, is_flag=True, **for_click)


def required(metavar: str, help_text: str, **for_click: Any) -> Any:
    return option(metavar, help_text, MISSING, required=True, **for_click)


@dataclass(frozen=True, kw_only=True)
class Group:
    def __post_init__(self) -> None:
        """Each group checks its own options."""


@dataclass(frozen=True, kw_only=True)
class TableOptions(Group):
    text: str | Sequence[str] | None = option("COL", "The text column [text]. Repeat to join several.", multiple=True)
    pair: Sequence[str] | None = option("COL COL", "Label the relation between two text columns.", nargs=2)
    sheet: str | None = option("NAME", "The workbook's sheet that holds the table.")
    encoding: str | None = option("NAME", "A text file's encoding, where the guess is wrong.")
    missing: Any = option("VALUE", "A value that means 'not labelled', such as NA or -1.", multiple=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pair and (isinstance(self.pair, str) or len(self.pair) != 2):
            raise InputError(f"--pair takes two column names, not {self.pair!r}.")
        if self.pair and self.text:
            raise InputError("--pair cannot go with --text. Choose one.")


@dataclass(frozen=True, kw_only=True)
class RowOptions(TableOptions):
    where: Assignments = option("COL=VALUE", "Work only on the rows with this value.", multiple=True)


@dataclass(frozen=True, kw_only=True)
class TaskOptions(RowOptions):
    entities: bool = flag("Mark things that each text names. --labels gives their types.")
    multi: bool = flag("Any number of labels a row, as a list or joined by ';'.")
    label: str | None = option("COL", "The label column [label]. Rows with a value are examples.")
    examples: Any = option("FILE", "A file of more labelled rows. May be repeated; later files win.", multiple=True)
    source: Any = option("FILE", "Labelled rows of another kind of text.", multiple=True)
    labels: Any = option("A,B|FILE", "Every label that a row may get, as 'name' or 'name: description'.")
    instruction: str | None = option("TEXT", "Tell the LLM what the labels mean.")
    other: Any = option("NAME", "The label for rows that fit no other.")
    rename: Assignments = option("OLD=NEW", "Rename a column of --examples or --source.", multiple=True, hidden=True)


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(Group):
    no_cache: bool = flag("Neither read nor write the cache.", hidden=True)
    device: str | None = option("NAME", "cpu, cuda, cuda:1 or mps [a GPU if there is one]", hidden=True)


@dataclass(frozen=True, kw_only=True)
class SeedOptions(Group):
    seed: int = option("N", "Sets every random choice [0].", 0, type=int)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not str(self.seed).isdecimal():
            raise InputError(f"--seed must be a whole number from 0 up, not {self.seed!r}.")


@dataclass(frozen=True, kw_only=True)
class ModelOptions(SeedOptions, DeviceOptions):
    encoder: Any = option("NAME", ENCODER_HELP)
    effort: str = option("normal|full|high", "full encodes every row. high also adds a second encoder.", "normal")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.effort not in ("normal", "full", "high"):
            raise InputError(f"--effort is normal, full or high, not {self.effort!r}.")


@dataclass(frozen=True, kw_only=True)
class LLMOptions(Group):
    llm: Any = option("NAME", LLM_HELP)
    llm_rows: int | str | None = option("N|all", "Ask the LLM about this many rows [as many as pay].")
    base_url: str | None = option("URL", "An OpenAI-compatible server. Its key is LIKEWISE_API_KEY.")
    concurrency: int = option("N", "How many requests to send at once.", 8, type=int, hidden=True)
    context: int = option("TOKENS", "How much the server's model can read at once.", 4096, type=int, hidden=True)
    price_in: float | None = option("PRICE", "Of a million tokens of prompt.", type=float, hidden=True)
    price_out: float | None = option("PRICE", "Of a million tokens of answer.", type=float, hidden=True)
    max_tokens: int | None = option("N", "Stop asking the server before this many tokens.", type=int, hidden=True)
    max_cost: float | None = option("MONEY", "Stop asking the server before this cost.", type=float, hidden=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.llm_rows not in (None, "all") and not str(self.llm_rows).isdecimal():
            raise InputError(f"--llm-rows must be a whole number or 'all', not {self.llm_rows!r}.")
        if self.base_url and self.llm in (None, "none", "local"):
            raise InputError("--base-url needs the name of the server's model: add --llm NAME.")
        if self.concurrency < 1:
            raise InputError(f"--concurrency must be at least 1, not {self.concurrency}.")
        for name in ("price_in", "price_out", "max_tokens", "max_cost"):
            value, flag = getattr(self, name), f"--{name.replace('_', '-')}"
            if value is not None and not value >= 0:
                raise InputError(f"{flag} must be zero or more, not {value}.")
            if value is not None and not self.base_url:
                raise InputError(f"{flag} applies to a server: add --base-url. To limit a local LLM, use --llm-rows.")
        if (self.price_in is None) != (self.price_out is None) or (self.max_cost is not None and self.price_in is None):
            raise InputError("To count money, give both --price-in and --price-out, each per million tokens.")

    @property
    def allows_llm(self) -> bool:
        return self.llm != "none" and str(self.llm_rows) != "0"

    @property
    def names_llm(self) -> bool:
        return self.allows_llm and self.llm is not None

    @property
    def affordable_tokens(self) -> float:
        """At most so many pass under the caps."""
        cheapest = min(self.price_in or 0, self.price_out or 0)
        by_cost = inf if self.max_cost is None or not cheapest else 1e6 * self.max_cost / cheapest
        return min(by_cost, inf if self.max_tokens is None else self.max_tokens)

    def cost(self, prompt_tokens: float, completion_tokens: float) -> float:
        return (prompt_tokens * (self.price_in or 0) + completion_tokens * (self.price_out or 0)) / 1e6


@dataclass(frozen=True, kw_only=True)
class PrefixOptions(Group):
    prefix: str = option("TEXT", "Goes before the names of the columns that likewise adds.", "")


@dataclass(frozen=True, kw_only=True)
class LabelledOptions(PrefixOptions, TableOptions):
    """For reading a table that likewise has labelled."""

    multi: bool = flag("Rows have any number of labels [if any row shows that].")


@dataclass(frozen=True, kw_only=True)
class OutputOptions(PrefixOptions):
    probabilities: bool = flag("Add a column p_NAME with each label's probability.")
    min_confidence: float = option("P", "Leave rows unlabelled below this confidence, such as 0.8.", 0.0, type=float)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.min_confidence, int | float) and 0 <= self.min_confidence <= 1):
            raise InputError(f"--min-confidence must be from 0 to 1, such as 0.8, not {self.min_confidence!r}.")


@dataclass(frozen=True, kw_only=True)
class Options(OutputOptions, LLMOptions, ModelOptions, TaskOptions):
    """All that a job's result depends on."""

    method: str = option("NAME", "auto, lpl, bids, or a baseline: see docs/methods.md.", "auto", hidden=True)
    set: Assignments = option("KEY=VALUE", "A setting of that method.", multiple=True, hidden=True)


def assignments(given: Mapping[str, Any] | str | Sequence[str] | None, flag: str) -> list[tuple[str, Any]]:
    """A mapping, or texts of the form KEY=VALUE, as pairs."""
    if isinstance(given, Mapping):
        return [(str(key), value) for key, value in given.items()]
    pairs = []
    for text in [given] if isinstance(given, str) else given or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{flag} takes NAME=VALUE, not {text!r}.")
        pairs.append((key.strip(), value))
    return pairs


def one_or_more(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, list | tuple | set) else [given]
