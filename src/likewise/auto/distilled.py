"""A small network that learns from a whole labelled table, and needs neither the table nor an LLM afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from likewise.auto.head.kernel import rank_within
from likewise.auto.novelty import Novelty
from likewise.auto.other import with_other
from likewise.encoders.encoder import Encoder
from likewise.encoders.pairs import PairEncoder
from likewise.runtime.training import Network
from likewise.task import CUT, ENCODER, Item, Prediction

MAX_ROWS = 60_000
GIVEN_COPIES = 3


@dataclass(frozen=True)
class Student:
    encoder: Encoder | PairEncoder
    network: Network
    novelty: Novelty | None = None  # its label is the last

    @classmethod
    def fit(
        cls, encoder: Encoder | PairEncoder, items: Sequence[Item], rows: Sequence[Prediction], classes: int, seed: int
    ) -> "Student":
        """The targets are the table's confidences, so that the network inherits their calibration."""
        labels, sure = np.array([row.answer for row in rows]), np.array([row.confidence or 0.0 for row in rows])
        order = np.lexsort([np.random.default_rng(seed).random(len(rows)), sure < 1])
        # Of a large table: the given rows, the first of each label, then a random part.
        order = order[np.argsort((sure[order] < 1) & (rank_within(labels[order]) >= 20), kind="stable")[:MAX_ROWS]]
        targets = np.repeat((1 - sure[order])[:, None] / (classes - 1), classes, axis=1).astype(np.float32)
        for place, row in enumerate(rows[i] for i in order):
            if row.runner_up is not None and row.runner_up != row.answer:
                targets[place] /= 2
                targets[place, row.runner_up] += min((1 - sure[order[place]]) / 2, 0.9 * sure[order[place]])
            targets[place, row.answer] = sure[order[place]]
        doubt = 1 / (1 + (len(order) / classes) ** 2)  # a handful of rows can make nobody sure
        targets += doubt * (1 / classes - targets)
        features = encoder.encode([items[i] for i in order]).layers.reshape(len(order), -1)
        shown = np.repeat(np.arange(len(order)), np.where(sure[order] < 1, 1, GIVEN_COPIES))
        return cls(
            encoder, Network.fit(features[shown], (targets / targets.sum(1, keepdims=True))[shown], classes, seed)
        )

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        encoded = self.encoder.encode(items)
        shares = softmax(self.network(encoded.layers.reshape(len(items), -1)), axis=1)
        ranked = np.argsort(-shares, axis=1, kind="stable")[:, :2].tolist()
        predictions = [
            Prediction(best, min(0.999, float(row[best])), second, ENCODER, CUT if cut else "")
            for row, (best, second), cut in zip(shares, ranked, encoded.cut, strict=True)
        ]
        if self.novelty:
            return with_other(predictions, self.novelty.chance(encoded.layers), shares.shape[1] - 1)
        return predictions
