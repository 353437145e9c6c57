"""Each row's chance of having each label, from whichever columns a labelled table has."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from likewise.errors import InputError, listing, suggestion
from likewise.evaluation.labelled import LabelledTable
from likewise.tables.table import as_text
from likewise.targets.labels import LabelSet
from likewise.targets.multi import indicators

RUNNER_UP = 0.5  # its part of a wrong prediction's chance; about so on Banking77's train rows


@dataclass(frozen=True)
class Ranks:
    """Each row's two likeliest labels, or -1, and how its chance is shared out."""

    best: np.ndarray
    second: np.ndarray
    to_best: np.ndarray
    to_second: np.ndarray
    to_others: np.ndarray  # times a label's `common`
    common: np.ndarray  # by label: its share of the rows


@dataclass(frozen=True)
class Chances:
    labelled: LabelledTable
    labels: LabelSet

    @classmethod
    def of(cls, labelled: LabelledTable, more_labels: Iterable[Any] = ()) -> "Chances":
        return cls(labelled, labelled.all_labels(more_labels))

    def need(self, name: Any) -> int:
        if (label := self.labels.index(name)) is None:
            raise InputError(
                f"There is no label {name!r} in {self.labelled.table.title}, which has {listing(self.labels.names)}."
                f"{suggestion(as_text(name), self.labels.names)} Name one of those in --for."
            )
        return label

    def indicators(self, marks: Iterable[Any]) -> Any:
        """Sparse, of marks x labels."""
        target, place = self.labelled.layout.target, lru_cache(None, typed=True)(self.labels.place)
        answers = [() if mark is None else set(map(place, target.labels_in(mark))) for mark in marks]
        return indicators(answers, len(self.labels.values)).tocsc()

    @cached_property
    def answered(self) -> np.ndarray:
        return np.array([mark is not None for mark in self.labelled.predicted], bool)

    @cached_property
    def known(self) -> np.ndarray:
        """The rows whose label was given, and their copies."""
        return self.answered & ~np.array(self.labelled.scorable, bool)

    @cached_property
    def unsure(self) -> np.ndarray:
        """The rows that --min-confidence left without a label."""
        return ~self.answered & ~np.isnan(self._confidence)

    def predicted(self, label: int) -> np.ndarray:
        has, matrix = np.zeros(len(self.answered), bool), self._predicted
        has[matrix.indices[matrix.indptr[label] : matrix.indptr[label + 1]]] = True
        return has

    def column(self, label: int) -> np.ndarray:
        """One label at a time, so that memory does not grow with rows x labels."""
        chances = self._from_confidence(label) if self.labelled.layout.target.one_label else self._from_sets(label)
        if label in self._stated:
            stated = self.labelled.probabilities(self._stated[label])
            np.copyto(chances, stated, where=~np.isnan(stated))
        np.copyto(chances, self.predicted(label), where=self.known)
        return chances

    def _from_sets(self, label: int) -> np.ndarray:
        """Half of a row's doubt falls on its own labels, and half on the others by how common they are."""
        doubt, has = (1 - np.nan_to_num(self._confidence, nan=1)) / 2, self.predicted(label)
        common = (has.sum() + 1) / (self._predicted.sum() + len(self.labels.values))
        return np.where(has, 1 - doubt / np.maximum(self._predicted.sum(1), 1), doubt * common) * self.answered

    def _from_confidence(self, label: int) -> np.ndarray:
        """What the answer lacks goes partly to the runner-up, and else to the other labels by how common they are."""
        ranks = self._ranks
        chances = ranks.to_others * ranks.common[label]
        np.copyto(chances, ranks.to_second, where=ranks.second == label)
        np.copyto(chances, ranks.to_best, where=ranks.best == label)
        return chances

    @cached_property
    def _ranks(self) -> Ranks:
        first = np.where(self.answered, self._predicted @ np.arange(len(self.labels.values)), -1).astype(int)
        place = cache(self.labels.place)
        other = np.array([place(name) if name else -1 for name in self.labelled.cells("runner_up")], int)
        best, second = np.where(self.unsure, other, first), np.where(self.unsure | (other == first), -1, other)
        counts = np.bincount(best[best >= 0], minlength=len(self.labels.values)) + 1
        sure, common = np.nan_to_num(self._confidence, nan=1), np.r_[counts / counts.sum(), 0]  # the last is for -1
        others, doubt = 1 - common[best] - common[second], (1 - sure) * (best >= 0)
        to_second = np.where(second < 0, 0, np.where(others > 1e-9, RUNNER_UP, 1)) * doubt
        return Ranks(best, second, sure, to_second, (doubt - to_second) / np.maximum(others, 1e-9), common)

    @cached_property
    def _predicted(self) -> Any:
        return self.indicators(self.labelled.predicted)

    @cached_property
    def _confidence(self) -> np.ndarray:
        return np.array(self.labelled.confidence, float)

    @cached_property
    def _stated(self) -> dict[int, str]:
        return {self.labels.place(name): name for name in self.labelled.probability_labels}
