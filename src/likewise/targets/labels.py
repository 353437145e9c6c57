"""The set of labels: which spellings mean the same, and how each is written back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from likewise.errors import listing
from likewise.tables.limits import past_limit
from likewise.tables.table import as_text, folded

MAX_CLASSES = 1000
SHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NV", "#N/D", "#N/B", "#Н/Д"}  # no labels
INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff\u200e\u200f"))
WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
PADDING = re.compile(r"^0+(?=\d+$)")
# The apostrophe that we put before a would-be formula in a CSV, and a full stop after a word.
TRIMMINGS = re.compile(r"^'(?=[=+\-@])|(?<=[^\W\d]{2})\.$")


def label_key(value: object) -> str:
    """The same for all spellings of one label, and empty for a cell that holds none."""
    return _key(as_text(value))


def unpadded_key(value: object) -> str:
    """Without the leading zeros that a spreadsheet drops from a code such as 01."""
    return PADDING.sub("", label_key(value))


@lru_cache(maxsize=8192)
def _key(text: str) -> str:
    key = (
        ""
        if text in SHEET_ERRORS
        else TRIMMINGS.sub("", folded(unicodedata.normalize("NFKC", text).translate(INVISIBLE)))
    )
    return match[1] if (match := WHOLE_NUMBER.fullmatch(key)) else key


@dataclass(frozen=True)
class LabelSet:
    values: list[Any]  # spelt and typed as the user gave them
    descriptions: list[str]

    @cached_property
    def places(self) -> dict[str, int]:
        """A code is also found without its padding, unless two labels differ only in that."""
        bare = Counter(map(unpadded_key, self.values))
        places = {unpadded_key(one): place for place, one in enumerate(self.values) if bare[unpadded_key(one)] == 1}
        return places | {label_key(value): place for place, value in enumerate(self.values)}

    @cached_property
    def names(self) -> list[str]:
        return [as_text(value) for value in self.values]

    def index(self, value: object) -> int | None:
        key = label_key(value)
        return self.places.get(key if key in self.places else unpadded_key(value))

    def place(self, value: object) -> int:
        """As `index`, for a label that is known to be in the set."""
        place = self.index(value)
        assert place is not None
        return place

    def ending_with(self, value: Any) -> "LabelSet":
        """With this label last, whether it is new or not."""
        pairs = list(zip(self.values, self.descriptions, strict=True))
        place = self.index(value)
        last = (_typed_like(value, set(map(type, self.values))), "") if place is None else pairs.pop(place)
        return LabelSet(*map(list, zip(*pairs, last, strict=True)))


def gather_labels(named: list[tuple[Any, str]], *groups: Iterable[Any], own: Iterable[Any] = ()) -> LabelSet:
    """The named labels, or else all that are used, each in its commonest spelling in the first group to use it.

    `own` are the table's own labels. If they are numbers, so are those from elsewhere.
    """
    kinds = {type(value) for value in own if value is not None}
    spellings: dict[str, Any] = {}
    for group in groups:
        # 1, 1.0 and True are equal to Python, but are not the same spelling.
        counts = Counter((type(value), value.strip() if isinstance(value, str) else value) for value in group)
        earlier = LabelSet(list(spellings.values()), [])  # within one group, 01 and 1 are two codes
        for (_, value), _count in counts.most_common():
            if earlier.index(value) is None:
                spellings.setdefault(label_key(value), _typed_like(value, kinds))
    if named:
        kinds = {type(value) for value in spellings.values()}
        values = [_typed_like(spellings.get(label_key(name), name), kinds) for name, _ in named]
        found = LabelSet(values, [description for _, description in named])
    else:
        found = LabelSet([spellings[key] for key in sorted(spellings)], [""] * len(spellings))
    if any(label_key(value) != unpadded_key(value) for value in found.values):  # codes stay text, all of them
        found = LabelSet(found.names, found.descriptions)
    if len(found.values) > MAX_CLASSES:
        advice = f"Is the right column named by --label? It holds {listing(found.values, 3)}."
        raise past_limit(f"a set of {len(found.values):,} labels", "classes", MAX_CLASSES, advice)
    return found


def _typed_like(value: Any, kinds: set[type]) -> Any:
    """A label that is new, as a number if the others are numbers."""
    if kinds in ({int}, {float}) and (whole := re.fullmatch(r"(-?(?:0|[1-9]\d*))(\.0+)?", as_text(value))):
        return next(iter(kinds))(whole[1])
    return value
