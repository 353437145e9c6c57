"""The first stage of a cascade: a small network on a bag of tokens, which takes the rows that need no encoder.

It is taught by the full model, and runs none of the encoder's layers.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise.auto.head.calibration import MOST, softmax_in_place
from likewise.blocks import blocks
from likewise.encoders.bags import Bags
from likewise.encoders.encoder import Encoder
from likewise.predictions import ENCODER, Prediction
from likewise.runtime.training import Network
from likewise.targets.classes import predictions_of, soft_targets

# The errors that the full model may expect it to add: a share of its own, and of all rows by the number of labels.
# Tuned on hidden train rows of six sets. With few labels those errors are real, and with many about half of them.
OF_ERRORS, LABELS, OF_ROWS = 0.06, [3, 30], [0.003, 0.005]
RECHECKED = 2  # times that share of the rows, where its answers are not the last word
FEWEST_HELD_OUT, MOST_HELD_OUT, HELD_OUT_SHARE = 400, 1500, 0.25
# Of the rows. With fewer it is not worth its while. With more, a label too rare to be held out could be lost.
LEAST_SHARE, MOST_SHARE = 0.2, 0.9
BINS = 6  # of its calibration
SPEEDUP = 3  # of its training; a longer one takes no more rows


@dataclass(frozen=True)
class Skimmer:
    """Its network has an output for each label, and a last one for the full model's doubt."""

    bags: Bags
    network: Network
    least_ease: np.ndarray  # of a row that it takes
    calibration: np.ndarray  # two rows: its top probability, and how sure the full model is of that label

    @classmethod
    def fit(
        cls,
        encoder: Encoder,
        said: Mapping[str, Prediction],
        sampled: int,
        classes: int,
        seed: int,
        *,
        final: bool = True,
    ) -> "Skimmer | None":
        """From the full model's answers. The first `sampled` texts are a random sample of the table.

        Some of those are held out, to find how many rows it may take and how sure it may be of them.
        """
        held = min(MOST_HELD_OUT, int(HELD_OUT_SHARE * sampled))
        if held < FEWEST_HELD_OUT or not len(encoder.token_vectors):
            return None
        texts, answers = list(said), list(said.values())
        features = (bags := Bags.fit(encoder, texts))(texts)[0]
        network = Network.fit(features[held:], _targets(answers[held:], classes), classes + 1, seed, speedup=SPEEDUP)
        probabilities, ease = _judge(network, features[:held])
        order, believed = np.argsort(-ease, kind="stable"), soft_targets(answers[:held], classes)
        chances = believed[np.arange(held), probabilities.argmax(1)]
        sure = np.array([one.confidence or 0.0 for one in answers[:held]])
        of_rows = np.interp(classes, LABELS, OF_ROWS) * (1 if final else RECHECKED)
        allowed = min(OF_ERRORS * (1 - sure).sum(), of_rows * held)
        losses = np.cumsum((sure - chances).clip(0)[order])
        taken = order[: min(np.searchsorted(losses, allowed), int(MOST_SHARE * held))]
        if len(taken) < LEAST_SHARE * held:
            return None
        return cls(bags, network, ease[taken[-1:]], _binned(probabilities[taken].max(1), chances[taken]))

    def arrays(self) -> dict[str, np.ndarray]:
        """To store."""
        own = {"rarity": self.bags.rarity, "least_ease": self.least_ease, "calibration": self.calibration}
        return vars(self.network) | own

    @classmethod
    def of_arrays(cls, encoder: Encoder, rarity: Any, least_ease: Any, calibration: Any, **network: Any) -> "Skimmer":
        return cls(Bags(encoder, rarity), Network(**network), least_ease, calibration)

    def skim(self, texts: Sequence[str]) -> dict[str, Prediction]:
        """The texts that it takes, each on its own merits."""
        found: dict[str, Prediction] = {}
        for some in (texts[rows] for rows in blocks(len(texts))):
            features, cut = self.bags(some)
            probabilities, ease = _judge(self.network, features)
            taken = np.flatnonzero((ease >= self.least_ease) & features.any(1))
            probabilities = probabilities[taken].astype(float)
            confidence = np.interp(probabilities.max(1), *self.calibration)
            probabilities += (1 - probabilities.sum(1, keepdims=True)).clip(0) / probabilities.shape[1]  # the doubt
            said = predictions_of(probabilities, confidence, ENCODER, cut[taken])
            found.update(zip((some[row] for row in taken.tolist()), said, strict=True))
        return found

    def before(
        self, predict: Callable[[Sequence[str]], list[Prediction]], texts: Sequence[str], spared: Container[str] = ()
    ) -> list[Prediction]:
        """The cascade: `predict` gets the texts that it leaves, and those that are `spared`."""
        taken = self.skim([text for text in texts if text not in spared])
        left = [text for text in texts if text not in taken]
        in_turn = iter(predict(left) if left else [])
        return [taken.get(text) or next(in_turn) for text in texts]


def _targets(answers: Sequence[Prediction], classes: int) -> np.ndarray:
    """The labels keep their soft targets as far as the full model is sure, and the answer all of its own."""
    targets, sure = soft_targets(answers, classes), np.array([one.confidence or 0.0 for one in answers], np.float32)
    targets *= sure[:, None]
    targets[np.arange(len(answers)), [one.answer for one in answers]] = sure
    return np.c_[targets, (1 - targets.sum(1)).clip(0)]


def _judge(network: Network, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels' probabilities, and each row's ease.

    A row is easy if one label leads by far, or if the full model would only guess too. A little doubt counts for less.
    """
    probabilities, doubt = np.hsplit(softmax_in_place(network(features)), [-1])
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return probabilities, first - second + doubt[:, 0] ** 1.5


def _binned(tops: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """A rising curve from the origin through the means of a few bins."""
    bins = np.array_split(np.argsort(tops), BINS)
    return np.array([np.sort([0, *(one[rows].mean() for rows in bins)]) for one in (tops, chances)]).clip(max=MOST)
