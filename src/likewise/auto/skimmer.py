"""The first stage of a cascade: a bag of tokens, taught by the full model, takes the rows that it is surest of.

It reads the mean of the encoder's token vectors and runs none of its layers, so it is about a hundred times as quick.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from likewise.auto.head.blocks import blocks
from likewise.auto.head.calibration import MOST
from likewise.encoders.bags import Bags
from likewise.encoders.encoder import Encoder
from likewise.predictions import ENCODER, Prediction
from likewise.runtime.training import Network
from likewise.targets.classes import predictions_of, soft_targets

# The errors that the full model expects the skimmer to add, as a share of its own and at most of all rows.
# It overrates itself: on hidden train rows of five sets, under half of them were real.
ADDED_ERRORS, MOST_LOSS = 0.06, 0.01
FEWEST_HELD_OUT, MOST_HELD_OUT, HELD_OUT_SHARE = 400, 1500, 0.25
LEAST_SHARE = 0.2  # of the rows. A skimmer that takes fewer is not worth its while.
BINS = 6
HASTE = 3


@dataclass(frozen=True)
class Skimmer:
    """A row's margin is the gap between its two likeliest labels. It takes those that reach the first of `margins`."""

    bags: Bags
    network: Network
    margins: np.ndarray
    confidences: np.ndarray  # at those margins: how sure the full model is of the skimmer's label

    @classmethod
    def fit(
        cls, encoder: Encoder, said: Mapping[str, Prediction], fair: int, classes: int, seed: int
    ) -> "Skimmer | None":
        """From the full model's answers. The first `fair` texts are a random sample of the table.

        Some of those are held out, to find how many rows it may take and how sure it may be of them.
        """
        held = min(MOST_HELD_OUT, int(HELD_OUT_SHARE * fair))
        if held < FEWEST_HELD_OUT or not len(encoder.token_vectors):
            return None
        texts, answers = list(said), list(said.values())
        bags, targets = Bags.fit(encoder, texts), soft_targets(answers, classes)
        features = bags(texts)[0]
        wanted = targets[held:] / targets[held:].sum(1, keepdims=True)
        network = Network.fit(features[held:], wanted, classes, seed, haste=HASTE)
        probabilities = softmax(network(features[:held]), axis=1)
        order = np.argsort(-(margins := _margins(probabilities)), kind="stable")
        chances = targets[np.arange(held), probabilities.argmax(1)][order]
        sure = np.array([one.confidence or 0.0 for one in answers[:held]])[order]
        allowed = held * min(MOST_LOSS, ADDED_ERRORS * (1 - sure.mean()))
        taken = int(np.searchsorted(np.cumsum((sure - chances).clip(0)), allowed))
        if taken < LEAST_SHARE * held:
            return None
        margins, chances = margins[order][:taken][::-1], chances[:taken][::-1]
        at, sure = (np.array([part.mean() for part in np.array_split(one, BINS)]) for one in (margins, chances))
        sure = np.sort(sure).clip(max=MOST)
        return cls(bags, network, np.r_[margins[0], at], np.r_[sure[0], sure].astype(float))

    def arrays(self) -> dict[str, np.ndarray]:
        """To store."""
        return vars(self.network) | {
            "rarity": self.bags.rarity,
            "margins": self.margins,
            "confidences": self.confidences,
        }

    @classmethod
    def of_arrays(cls, encoder: Encoder, rarity: Any, margins: Any, confidences: Any, **network: Any) -> "Skimmer":
        return cls(Bags(encoder, rarity), Network(**network), margins, confidences)

    def skim(self, texts: Sequence[str]) -> dict[str, Prediction]:
        """The texts that it takes, each on its own merits."""
        found: dict[str, Prediction] = {}
        for some in (texts[rows] for rows in blocks(len(texts))):
            features, cut = self.bags(some)
            probabilities = softmax(self.network(features), axis=1)
            margins = _margins(probabilities)
            taken = np.flatnonzero((margins >= self.margins[0]) & features.any(1))
            confidence = np.interp(margins[taken], self.margins, self.confidences)
            said = predictions_of(probabilities[taken], confidence, ENCODER, cut[taken])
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


def _margins(probabilities: np.ndarray) -> np.ndarray:
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return first - second
