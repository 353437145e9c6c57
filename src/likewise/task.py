"""What a method is given."""

from collections.abc import Set
from dataclasses import dataclass, replace

from likewise.predictions import Item, Labelled
from likewise.targets.base import Target
from likewise.targets.classes import CLASSES
from likewise.targets.forms import LabelScheme

FEWEST_FOR_OTHER = 10  # examples, to learn how near a fitting row lies
NO_ROWS = Labelled()


@dataclass(frozen=True)
class Task(LabelScheme):
    target: Target = CLASSES
    examples: Labelled = Labelled()  # from the table's own domain
    source: Labelled = Labelled()  # from another
    other: int | None = None  # the label for rows that fit none; it is the last
    typical: frozenset[Item] = frozenset()  # of those rows, the ones from a label list, which no person has labelled

    @property
    def only_typical(self) -> bool:
        return bool(self.examples) and self.typical.issuperset(self.examples.items)

    def with_examples(self, more: Labelled = NO_ROWS, *, typical: Labelled = NO_ROWS) -> "Task":
        """With more rows from a person, or typical ones. These move to the source once a person's can replace them."""
        examples, source = (_without(rows, self.typical) for rows in (self.examples, self.source))
        examples += more
        typical = _without(self.examples + self.source + typical, {*examples.items, *source.items})
        if len(examples) >= (1 if self.other is None else FEWEST_FOR_OTHER):
            return replace(self, examples=examples, source=source + typical, typical=frozenset(typical.items))
        return replace(self, examples=examples + typical, source=source, typical=frozenset(typical.items))


def _without(rows: Labelled, items: Set[Item]) -> Labelled:
    return Labelled.of(row for row in rows if row[0] not in items) if items else rows
