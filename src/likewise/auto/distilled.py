"""The model's distilled copy: a small network that learns from a whole labelled table, and is what --save stores."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from likewise.auto.head.calibration import MOST
from likewise.auto.head.stacked import rank_within
from likewise.auto.head.tagger import Tagger
from likewise.auto.head.training_set import label_names
from likewise.auto.novelty import Novelty
from likewise.auto.other import before_other, fit_novelty, with_other
from likewise.backends import Backends
from likewise.blocks import blocks
from likewise.encoders.encoder import Encoder
from likewise.encoders.pairs import PairEncoder
from likewise.encoders.words import WordEncoder
from likewise.predictions import ENCODER, GIVEN, Item, Labelled, Prediction
from likewise.runtime.cache import Cache
from likewise.runtime.hardware import Hardware
from likewise.runtime.hub import ModelFiles
from likewise.runtime.training import Network
from likewise.targets.classes import predictions_of, soft_targets
from likewise.task import Task

MAX_ROWS = 60_000
GIVEN_COPIES = 3


@dataclass(frozen=True)
class Student(ABC):
    encoders: Sequence[Any]  # the last one feeds the network
    network: Network
    novelty: Novelty | None = None  # its label is the last

    @classmethod
    @abstractmethod
    def fit(cls, task: Task, labelled: Mapping[Item, Prediction], backends: Backends) -> Self: ...

    @staticmethod
    @abstractmethod
    def open_encoders(files: Sequence[ModelFiles], hardware: Hardware, cache: Cache) -> list[Any]: ...

    @abstractmethod
    def predict(self, items: Sequence[Item]) -> list[Prediction]: ...

    @abstractmethod
    def probe(self, text: str) -> np.ndarray:
        """What the first encoder makes of a text."""


class ClassStudent(Student):
    @classmethod
    def fit(cls, task: Task, labelled: Mapping[Item, Prediction], backends: Backends) -> Self:
        """The targets are the table's confidences, so that the network inherits their calibration."""
        novelty = None
        if task.other is not None:
            novelty, labelled = _apart_from_other(task, labelled, backends.encoder, task.other)
        labelled = {name: Prediction(label, 0.9) for name, label in label_names(task)} | dict(labelled)
        items, rows, classes, seed = list(labelled), list(labelled.values()), len(task.labels), backends.seed
        encoders: list[Any] = [backends.encoder, backends.pair_encoder] if task.paired else [backends.encoder]
        labels, sure = np.array([row.answer for row in rows]), np.array([row.confidence or 0.0 for row in rows])
        order = np.lexsort([np.random.default_rng(seed).random(len(rows)), sure < 1])
        # Of a large table: the given rows, the first of each label, then a random part.
        order = order[np.argsort((sure[order] < 1) & (rank_within(labels[order]) >= 20), kind="stable")[:MAX_ROWS]]
        targets = soft_targets([rows[i] for i in order], classes)
        doubt = 1 / (1 + (len(order) / classes) ** 2)  # a handful of rows can make nobody sure
        targets += doubt * (1 / classes - targets)
        features = encoders[-1].encode([items[i] for i in order]).layers.reshape(len(order), -1)
        shown = np.repeat(np.arange(len(order)), np.where(sure[order] < 1, 1, GIVEN_COPIES))
        network = Network.fit(features[shown], (targets / targets.sum(1, keepdims=True))[shown], classes, seed)
        return cls(encoders, network, novelty)

    @staticmethod
    def open_encoders(files: Sequence[ModelFiles], hardware: Hardware, cache: Cache) -> list[Any]:
        encoder = Encoder(files[0], hardware, cache)
        return [encoder, *(PairEncoder(more, encoder) for more in files[1:])]

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        encoded = self.encoders[-1].encode(items)
        probabilities = softmax(self.network(encoded.layers.reshape(len(items), -1)), axis=1)
        predictions = predictions_of(
            probabilities, probabilities.max(1).astype(float).clip(max=MOST), ENCODER, encoded.cut
        )
        if self.novelty:
            return with_other(predictions, self.novelty.chance(encoded.layers), probabilities.shape[1] - 1)
        return predictions

    def probe(self, text: str) -> np.ndarray:
        return self.encoders[0].encode([text]).layers


def _apart_from_other(
    task: Task, labelled: Mapping[Item, Prediction], encoder: Encoder, other: int
) -> tuple[Novelty, dict[Item, Prediction]]:
    """What finds the rows that fit no label, and the rows as they were before it. Else it would count twice."""
    given = {item: row for item, row in labelled.items() if row.decided_by == GIVEN}
    items = [item for item in labelled if item not in given]
    items = items[:: -(-len(items) // MAX_ROWS) or 1]
    novelty = fit_novelty(task, encoder, items)
    for some in (items[rows] for rows in blocks(len(items))):
        rows = before_other([labelled[item] for item in some], novelty.chance(encoder.encode(some).layers), other)
        given |= {item: row for item, row in zip(some, rows, strict=True) if row}
    return novelty, given


class SpanStudent(Student):
    @classmethod
    def fit(cls, task: Task, labelled: Mapping[Item, Prediction], backends: Backends) -> Self:
        predicted = Labelled.of((item, row.answer) for item, row in labelled.items() if row.decided_by != GIVEN)
        groups = [task.examples, predicted, task.source]
        return cls(
            [backends.word_encoder], Tagger.fit(backends.word_encoder, groups, len(task.labels), backends.seed).network
        )

    @staticmethod
    def open_encoders(files: Sequence[ModelFiles], hardware: Hardware, cache: Cache) -> list[Any]:
        return [WordEncoder(files[0], hardware)]

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        return Tagger(self.encoders[0], self.network).predict(items)

    def probe(self, text: str) -> np.ndarray:
        return next(iter(self.encoders[0].encode([text])))
