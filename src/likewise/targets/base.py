"""What every kind of answer must be able to do. Other code calls its methods and reads its traits.

A *mark* is an answer as a table holds it, with the labels' own spellings. An *answer* has their indices instead.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from likewise.predictions import Item, Prediction
from likewise.targets.forms import Form
from likewise.targets.labels import LabelSet


class Target(ABC):
    name: ClassVar[str]  # in stored files
    columns: ClassVar[tuple[str, ...]]  # the label column's default name, then those that other tools give it
    metric: ClassVar[str]  # the one of its `figures` that ranks methods
    form: ClassVar[type[Form]]
    one_label: ClassVar[bool] = False  # whether an answer is exactly one of the labels
    several_labels: ClassVar[bool] = False  # whether it is any number of them, for the row as a whole
    has_offsets: ClassVar[bool] = False  # whether an answer points into the text, which must then stay as it is

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def parse(self, cell: Any, item: Item, where: Callable[[], str]) -> Any:
        """The mark in a cell that is not blank, or None. `where` names the row for a message."""

    @abstractmethod
    def labels_in(self, mark: Any) -> list[Any]:
        """Of a mark or an answer."""

    @abstractmethod
    def relabelled(self, mark: Any, new_label: Callable[[Any], Any]) -> Any:
        """With each label replaced. With `LabelSet.place`, this turns a mark into an answer."""

    @abstractmethod
    def cell(self, answer: Any, item: Item, labels: LabelSet) -> Any: ...

    @abstractmethod
    def described(self, mark: Any, text: str) -> str:
        """For a person to read. The text's leading apostrophe or line ends make no difference."""

    @abstractmethod
    def figures(self, predicted: Sequence[Any], gold: Sequence[Any], items: Sequence[Item]) -> dict[str, Any]:
        """`metric`, its `interval`, `macro_f1`, each label's own under `classes`, and any more. None is wrong."""

    @abstractmethod
    def widget(self, item: Item, suggestion: Prediction) -> dict[str, Any]:
        """What the review page needs to show a row."""

    def probabilities(self, prediction: Prediction, labels: int) -> Any:
        """For each label, the chance that the row has it."""
        if prediction.probabilities is not None:
            return prediction.probabilities
        # An answer that came without any, as an LLM's spans do: half of its doubt goes to the labels that it lacks.
        has, doubt = set(self.labels_in(prediction.answer or ())), (1 - (prediction.confidence or 0)) / 2
        return [1 - doubt if label in has else doubt / labels for label in range(labels)]

    def moved(self, mark: Any, old: Item, new: Item, where: str) -> Any:
        """A mark as it applies to another copy of its text."""
        return mark

    def arrow_type(self, label: Any) -> Any:
        """Of a cell, given that of a label."""
        return label
