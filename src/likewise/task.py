"""What a method is given."""

from dataclasses import dataclass, replace

from likewise.predictions import Item, Labelled
from likewise.targets.base import Target
from likewise.targets.classes import CLASSES
from likewise.targets.forms import LabelScheme

FEWEST_FOR_OTHER = 10  # examples, to learn how near a fitting row lies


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

    def with_typical(self, texts: Labelled) -> "Task":
        """With a label list's examples. They are easy rows, so they judge a fit only if nothing else can."""
        task = replace(self, typical=frozenset(texts.items) - {*self.examples.items, *self.source.items})
        if len(self.examples) >= (1 if self.other is None else FEWEST_FOR_OTHER):
            return replace(task, source=self.source + texts)
        return replace(task, examples=self.examples + texts)

    def with_examples(self, more: Labelled) -> "Task":
        """Typical texts make way for them."""
        task = replace(self, typical=self.typical - set(more.items))
        if self.only_typical and more:
            return replace(task, examples=more, source=self.source + self.examples)
        return replace(task, examples=self.examples + more)
