"""Step 1, the first guess at every row of the sample; and step 2, the pool of demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import log_softmax, softmax

from likewise.auto.head.classes import Guesser, Scene
from likewise.auto.head.kernel import Fitted, rank_within
from likewise.auto.head.stacking import fit_weights
from likewise.backends import Backends
from likewise.encoders.encoder import unit
from likewise.encoders.pairs import PairEncoder
from likewise.task import Item, Labelled, Task

SURE_ROWS_PER_LABEL = 20
ROWS_FOR_INFERENCE = 300  # of labelled pairs; with more examples than this, a head learns the table's own notion
INFERENCE_SCALE = 0.5  # the inference model is overconfident outside the sets that it was trained on


class Guessing(Protocol):
    def guess(self, items: Sequence[Item]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Logits, vectors of length 1, and which items were cut."""


@dataclass(frozen=True)
class FirstGuess:
    guesser: Guessing
    items: list[Item]  # the sample first
    logits: np.ndarray
    vectors: np.ndarray
    cut: np.ndarray
    taught: np.ndarray  # rows with a real label
    labels: np.ndarray
    checks: np.ndarray  # those of them that say how well the guess does on this table
    held_out: np.ndarray  # their logits, had their labels been unknown
    scene: Scene | None = None

    @property
    def check_labels(self) -> np.ndarray:
        known = dict(zip(self.taught.tolist(), self.labels.tolist(), strict=True))
        return np.array([known[row] for row in self.checks.tolist()], int)


@dataclass(frozen=True)
class Pool:
    items: list[Item]
    labels: np.ndarray
    vectors: np.ndarray
    real: np.ndarray  # given, and not guessed

    @classmethod
    def of(cls, first: FirstGuess, rows: np.ndarray, probabilities: np.ndarray) -> "Pool":
        """The labelled rows, and each label's surest among `rows`."""
        order = np.argsort(-probabilities.max(1), kind="stable")
        order = order[~np.isin(rows[order], first.taught) & (probabilities[order].max(1) > 0.5)]
        sure = order[rank_within(probabilities[order].argmax(1)) < SURE_ROWS_PER_LABEL]
        members = np.r_[first.taught, rows[sure]]
        labels = np.r_[first.labels, probabilities[sure].argmax(1)]
        real = np.arange(len(members)) < len(first.taught)
        return cls([first.items[row] for row in members], labels, first.vectors[members], real)


def first_guess(task: Task, sample: Sequence[Item], backends: Backends) -> FirstGuess:
    if task.kind == "pairs" and len(task.examples) <= ROWS_FOR_INFERENCE:
        names = [name.casefold() for name in task.labels]
        if set(names) <= set(backends.pair_encoder.relations):
            return _by_inference(
                task, sample, backends, [backends.pair_encoder.relations.index(name) for name in names]
            )
    scene = Scene.of(task, sample, backends)
    return from_head(scene, scene.fit(backends.seed))


def from_head(scene: Scene, fitted: Fitted) -> FirstGuess:
    own = np.isin(fitted.validation, scene.taught[scene.is_example])
    real = ~scene.is_name
    return FirstGuess(
        Guesser(scene.encoder, scene.space, fitted.head),
        scene.items,
        fitted.logits,
        scene.points.compact,
        scene.cut,
        scene.taught[real],
        scene.targets[real].argmax(1),
        fitted.validation[own],
        fitted.held_out[own],
        scene,
    )


@dataclass(frozen=True)
class Inference:
    """For the labels entailment, neutral and contradiction, the inference model's own verdict."""

    encoder: PairEncoder
    relations: list[int]
    weights: np.ndarray  # a scale, then an offset for each label

    def guess(self, items: Sequence[Item]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        logits, states, cut = self.encoder.judge(items)
        return log_softmax(logits[:, self.relations], axis=1) * self.weights[0] + self.weights[1:], unit(states), cut


def _by_inference(task: Task, sample: Sequence[Item], backends: Backends, relations: list[int]) -> FirstGuess:
    classes, known = len(relations), task.examples
    if not len(known) and backends.llm_named:  # the source is only needed to try the LLM on
        known = task.source.take(
            np.random.default_rng(backends.seed).permutation(len(task.source))[:ROWS_FOR_INFERENCE]
        )
    known = Labelled(*map(list, zip(*dict(zip(known.items, known.answers, strict=True)).items(), strict=True)))
    places = {item: row for row, item in enumerate(dict.fromkeys([*sample, *known.items]))}
    taught, labels = np.array([places[item] for item in known.items], int), np.array(known.answers, int)
    first = np.arange(classes + 1) == 0
    raw, vectors, cut = Inference(backends.pair_encoder, relations, first * 1.0).guess(list(places))
    weights = first * INFERENCE_SCALE
    if len(task.examples):
        sources = np.dstack([raw[taught], np.broadcast_to(np.eye(classes), (len(taught), classes, classes))])
        weights = fit_weights(sources, labels, weights, np.where(first, 0.3, 0.6), least=np.where(first, 0.05, -np.inf))
    logits = raw * weights[0] + weights[1:]
    guesser = Inference(backends.pair_encoder, relations, weights)
    return FirstGuess(guesser, list(places), logits, vectors, cut, taught, labels, taught, logits[taught])


def probabilities_of(logits: np.ndarray) -> np.ndarray:
    return softmax(logits.astype(np.float64), axis=1)
