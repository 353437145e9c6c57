"""For one label a row and for several: from vectors and given answers to each answer's chance of being wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likewise.auto.checking.held_out import HeldOutRidge, held_out_centres
from likewise.auto.checking.noise import ClassNoise, SetNoise
from likewise.auto.head.centres import Centres
from likewise.auto.head.stacking import fit_weights
from likewise.targets.multi import indicators

STACKED_CELLS = 100_000  # rows x labels that the weights of the scores are fitted to
DOUBTED = 0.3  # a given label with a lower chance does not place its class's centre


class Verdicts(NamedTuple):
    chances: np.ndarray  # that each given answer is wrong
    suggested: list[Any]  # the likeliest other answer


@dataclass(frozen=True)
class Texts:
    """Distinct texts, and their given answers. A text with two answers is held out with both."""

    vectors: np.ndarray
    of_answers: np.ndarray  # the text of each answer
    answers: Sequence[Any]

    def mean(self, rows: np.ndarray) -> np.ndarray:
        """Of each text's answers."""
        total = np.zeros((len(self.vectors), rows.shape[1]), np.float32)
        np.add.at(total, self.of_answers, rows)
        return total / np.bincount(self.of_answers).astype(np.float32)[:, None]


@dataclass(frozen=True)
class ClassJudge:
    ridge: HeldOutRidge
    centres: Centres
    weights: np.ndarray
    noise: ClassNoise

    @classmethod
    def fit(cls, texts: Texts, labels: int) -> tuple["ClassJudge", Verdicts]:
        given, some = np.array(texts.answers), slice(STACKED_CELLS // labels)
        targets = np.eye(labels, dtype=np.float32)[given]
        ridge = HeldOutRidge.fit(texts.vectors, texts.mean(targets))
        scores = ridge.held_out[texts.of_answers, :, None]
        first = ClassNoise.fit(scores @ fit_weights(scores[some], given[some], np.array([5.0]), 5.0), given)[1]
        cleaned = np.where((first * targets).sum(1, keepdims=True) < DOUBTED, first, targets)
        centres, by_centres = held_out_centres(texts.vectors, texts.mean(cleaned))
        scores = np.dstack([scores, by_centres[texts.of_answers]])
        weights = fit_weights(scores[some], given[some], np.array([5, 0.3]), np.array([5, 1.0]))
        noise, posterior = ClassNoise.fit(scores @ weights, given)
        return cls(ridge, centres, weights, noise), cls._verdicts(posterior, given)

    def judge(self, texts: Texts) -> Verdicts:
        logits = np.dstack([self.ridge.scores(texts.vectors), self.centres.scores(texts.vectors)]) @ self.weights
        given = np.array(texts.answers)
        return self._verdicts(self.noise.posterior(logits[texts.of_answers], given), given)

    @staticmethod
    def _verdicts(posterior: np.ndarray, given: np.ndarray) -> Verdicts:
        others = np.where(np.arange(posterior.shape[1]) == given[:, None], -1, posterior)
        return Verdicts(others.clip(0).sum(1), others.argmax(1).tolist())


@dataclass(frozen=True)
class SetJudge:
    ridge: HeldOutRidge
    weights: np.ndarray
    noise: SetNoise

    @classmethod
    def fit(cls, texts: Texts, labels: int) -> tuple["SetJudge", Verdicts]:
        given, some = indicators(texts.answers, labels).toarray(), slice(STACKED_CELLS // labels)
        ridge = HeldOutRidge.fit(texts.vectors, texts.mean(given))
        features = cls._features(ridge.held_out[texts.of_answers])
        flat = features[some].reshape(-1, 1, features.shape[-1])
        no_or_yes, prior = np.hstack([0 * flat, flat]), np.array([8, 0, -4.0])
        weights = fit_weights(no_or_yes, given[some].ravel().astype(int), prior, 3.0, least=np.array([0, 0, -np.inf]))
        noise, posterior = SetNoise.fit(features @ weights, given)
        return cls(ridge, weights, noise), cls._verdicts(posterior, given)

    def judge(self, texts: Texts) -> Verdicts:
        logits = (self._features(self.ridge.scores(texts.vectors)) @ self.weights)[texts.of_answers]
        given = indicators(texts.answers, logits.shape[1]).toarray()
        return self._verdicts(self.noise.posterior(logits, given), given)

    @staticmethod
    def _features(scores: np.ndarray) -> np.ndarray:
        return np.dstack([scores, scores - scores.max(1, keepdims=True), np.ones_like(scores)])

    @staticmethod
    def _verdicts(posterior: np.ndarray, given: np.ndarray) -> Verdicts:
        wrong = np.abs(posterior - given)
        changed = (wrong > 0.5) | (np.arange(given.shape[1]) == wrong.argmax(1)[:, None])
        suggested = [tuple(np.flatnonzero(row).tolist()) for row in (given > 0) ^ changed]
        return Verdicts(1 - (1 - wrong).prod(1), suggested)
