"""The distilled copy of a model that gives several labels a row."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit

from likewise.auto.distilled import GIVEN_COPIES, MAX_ROWS, ClassStudent
from likewise.auto.head.link import SetRule
from likewise.backends import Backends
from likewise.predictions import ENCODER, GIVEN, Item, Prediction
from likewise.runtime.training import Network
from likewise.targets.multi import indicators
from likewise.task import Task


class MultiStudent(ClassStudent):
    @classmethod
    def fit(cls, task: Task, labelled: Mapping[Item, Prediction], backends: Backends) -> Self:
        """The targets lie halfway between a row's labels and its probabilities, so that they carry its threshold."""
        order = np.random.default_rng(backends.seed).permutation(len(labelled)).tolist()
        items, rows = list(labelled), list(labelled.values())
        order = sorted(order, key=lambda place: rows[place].decided_by != GIVEN)[:MAX_ROWS]
        targets = indicators([rows[place].answer for place in order], len(task.labels)).toarray()
        for target, row in zip(targets, (rows[place] for place in order), strict=True):
            target += 0 if row.probabilities is None else (row.probabilities - target) / 2
        encoders: list[Any] = [backends.encoder, backends.pair_encoder] if task.paired else [backends.encoder]
        features = encoders[-1].encode([items[place] for place in order]).layers.reshape(len(order), -1)
        shown = np.repeat(np.arange(len(order)), [GIVEN_COPIES if rows[i].decided_by == GIVEN else 1 for i in order])
        return cls(
            encoders, Network.fit(features[shown], targets[shown], len(task.labels), backends.seed, exclusive=False)
        )

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        encoded = self.encoders[-1].encode(items)
        return SetRule().predictions(expit(self.network(encoded.layers.reshape(len(items), -1))), ENCODER, encoded.cut)
