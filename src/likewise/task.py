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

    def with_typical(self, texts: Labelled) -> "Task":
        """With a label list's examples. They are easy rows, so they judge a fit only if nothing else can."""
        if not texts:
            return self
        return replace(self, source=self.source + texts) if self.examples else replace(self, examples=texts)
