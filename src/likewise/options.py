"""The options that the command and the Python API share, by the same names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from likewise.errors import InputError, suggestion

DEFAULT_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LOCAL_LLM = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


@dataclass(frozen=True)
class Options:
    """Each is described in docs/commands.md. `examples` and `source` are tables, or lists of tables."""

    text: str | Sequence[str] | None = None
    pair: Sequence[str] | None = None
    entities: bool = False
    label: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    missing: Any = None
    where: Mapping[str, Any] | str | Sequence[str] | None = None
    examples: Any = None
    source: Any = None
    rename: Mapping[str, str] | str | Sequence[str] | None = None
    labels: Any = None
    instruction: str | None = None
    other: Any = None
    min_confidence: float = 0.0
    save: Any = None
    method: str = "auto"
    set: Mapping[str, Any] | str | Sequence[str] = field(default_factory=dict)
    encoder: str | None = None
    effort: str = "normal"
    llm: Any = None
    llm_rows: int | str | None = None
    base_url: str | None = None
    concurrency: int = 8
    context: int = 4096
    price_in: float | None = None
    price_out: float | None = None
    max_tokens: int | None = None
    max_cost: float | None = None
    seed: int = 0
    no_cache: bool = False
    device: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.min_confidence, int | float) and 0 <= self.min_confidence <= 1):
            raise InputError(f"--min-confidence must be from 0 to 1, such as 0.8, not {self.min_confidence!r}.")
        if self.llm_rows not in (None, "all") and not str(self.llm_rows).isdecimal():
            raise InputError(f"--llm-rows must be a whole number or 'all', not {self.llm_rows!r}.")
        if not str(self.seed).isdecimal():
            raise InputError(f"--seed must be a whole number from 0 up, not {self.seed!r}.")
        if self.effort not in ("normal", "high"):
            raise InputError(f"--effort is normal or high, not {self.effort!r}.")
        if self.pair and (self.text or self.entities):
            raise InputError("--pair cannot go with --text or --entities. Choose one kind of task.")
        if self.pair and (isinstance(self.pair, str) or len(self.pair) != 2):
            raise InputError(f"--pair takes two column names, not {self.pair!r}.")
        self._check_server()

    def _check_server(self) -> None:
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

    @classmethod
    def of(cls, given: Mapping[str, Any], useless: Sequence[str] = ()) -> "Options":
        """`useless` are the options that the caller would ignore."""
        known = [option.name for option in fields(cls)]
        for name, value in given.items():
            if name in useless and value not in (getattr(cls(), name), "none"):
                raise InputError(f"The option {name!r} has no use here. Leave it out.")
            if name not in known:
                raise InputError(f"There is no option {name!r}.{suggestion(name, known)} See docs/python.md.")
        # A zip can be read only once.
        lists: dict[str, Any] = {name: list(value) for name, value in given.items() if isinstance(value, zip)}
        return cls(**{**given, **lists})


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
