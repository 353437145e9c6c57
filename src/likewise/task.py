"""What a method is given."""

from dataclasses import dataclass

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
