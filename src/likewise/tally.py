"""Statistics that add up, over chunks and over workers."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass
class Tally:
    def __add__(self, other: Self) -> Self:
        """Numbers and counters are summed. Of texts, the first that is set is kept."""
        pairs = {name: (mine, getattr(other, name)) for name, mine in vars(self).items()}
        return replace(self, **{name: (a or b) if isinstance(a, str) else a + b for name, (a, b) in pairs.items()})
