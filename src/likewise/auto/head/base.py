"""What the model needs of a head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from likewise.auto.head.calibration import Calibration
from likewise.auto.known import Known
from likewise.backends import Backends
from likewise.predictions import ENCODER, Item, Labelled, Prediction
from likewise.targets.classes import predictions_of
from likewise.task import Task

SURE = 0.8  # a teacher's answer that leans on the head teaches it only if it is this likely
DOUBTED_ODDS = 30  # against a given label, when it is held out


@dataclass(frozen=True)
class Head(ABC):
    task: Task
    sample: Sequence[Item]  # the table's rows that the fit sees
    backends: Backends
    labelled: Labelled  # the people's rows that it learnt from

    search_rows: ClassVar[int] = 20_000  # how many it can predict while a person waits

    @abstractmethod
    def refit(self, task: Task, known: Known) -> "Head": ...

    @abstractmethod
    def predict(self, items: Sequence[Item]) -> list[Prediction]: ...

    @abstractmethod
    def held_out(self) -> tuple[Labelled, list[Prediction]]:
        """Some labelled rows, and what the head would say of them had it not been taught them."""

    @abstractmethod
    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        """Of length 1, and near for similar items. `smooth` ones show clusters better."""

    @property
    def is_blind(self) -> bool:
        """Whether nothing has taught it, so that it gives no answers."""
        return False

    @property
    def needs_teacher(self) -> bool:
        """Whether it has no examples from the table itself, so that a teacher's answers count in full."""
        return self.is_blind

    @property
    def wants_llm(self) -> bool:
        """Whether the local LLM is worth running even where the user named none."""
        return self.needs_teacher

    @property
    def is_diffuse(self) -> bool:
        """Whether the table's rows lie too far apart to form clusters."""
        return False

    @property
    def gap(self) -> float:
        """The share of the table that is unlike every example, where that is more than chance would leave."""
        return 0.0

    def doubted(self) -> dict[Item, int]:
        """Examples that look wrong, with the likelier label."""
        return {}

    def for_prediction(self) -> Self:
        """Without what only `refit` needs."""
        return self


@dataclass(frozen=True)
class ClassHead(Head):
    calibration: Calibration
    validation: Labelled  # examples that were held out
    validation_probabilities: np.ndarray

    def predictions(self, probabilities: np.ndarray, cut: np.ndarray) -> list[Prediction]:
        return predictions_of(probabilities, self.calibration(probabilities), ENCODER, cut)

    def held_out(self) -> tuple[Labelled, list[Prediction]]:
        return self.validation, self.predictions(self.validation_probabilities, np.zeros(len(self.validation), bool))

    def doubted(self) -> dict[Item, int]:
        return {
            item: int(row.argmax())
            for (item, label), row in zip(self.validation, self.validation_probabilities, strict=True)
            if row.max() > max(SURE, DOUBTED_ODDS * row[label])
        }
