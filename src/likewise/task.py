"""What a method is given."""

from dataclasses import dataclass, replace

from likewise.predictions import Labelled
from likewise.targets.base import Target
from likewise.targets.classes import CLASSES
from likewise.targets.forms import LabelScheme


@dataclass(frozen=True)
class Task(LabelScheme):
    target: Target = CLASSES
    examples: Labelled = Labelled()  # from the table's own domain
    source: Labelled = Labelled()  # from another
    other: int | None = None  # the label for rows that fit none; it is the last
    only_typical: bool = False  # whether the examples are a label list's, which no person has labelled

    def with_typical(self, texts: Labelled) -> "Task":
        """With a label list's examples. They are easy rows, so they judge a fit only if nothing else can."""
        if not texts:
            return self
        if self.examples:
            return replace(self, source=self.source + texts)
        return replace(self, examples=texts, only_typical=True)
