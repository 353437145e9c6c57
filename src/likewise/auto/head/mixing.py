"""Mix what the encoder's head and the zero-shot reader say of a row, by weights that held-out labels earn."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from likewise.auto.head.ridge import Ridge
from likewise.auto.head.stacking import fit_weights, log_likelihood, with_offsets
from likewise.auto.head.unshown import discounted
from likewise.encoders.encoder import unit

# The constants were tuned on train rows of eight sets of sentiment, emotion, toxicity, irony and intent.
# A label that scores high everywhere is either favoured or common. Its lead is taken off, unless it wins so many rows
# that the table must be skewed. Skew runs from 0, for even shares, to 1.
SKEWS, CENTRINGS = [0.25, 0.45], [0.9, 0.0]
SHARPNESS, PENALTY = 2.0, 0.3  # of the kernel ridge on the reader's states
# Weights of the head, the reader's scores and its states: with no labels; and what labels start from, give or take.
UNTAUGHT = np.array([0.35, 1.35, 0.0])
PRIOR, SPREAD, OFFSET_SPREAD = np.array([0.45, 1.0, 1.0]), np.array([0.4, 0.5, 1.5]), 0.25
FEWEST_FOR_TRIAL, FULL_GAIN = 50, 0.15  # held-out rows; and the log-likelihood a row that earns the fitted weights


@dataclass(frozen=True)
class Scaling:
    """Puts the reader's output on one scale for any labels. No label is involved."""

    offsets: np.ndarray
    deviation: float
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, states: np.ndarray) -> "Scaling":
        belief = len(scores) / (len(scores) + 8)  # the mean of a few rows is mostly their labels, and not a bias
        even = 1 / scores.shape[1]
        skew = (np.bincount(scores.argmax(1)).max() / len(scores) - even) / (1 - even)
        offsets = float(np.interp(skew, SKEWS, CENTRINGS)) * belief * scores.mean(0)
        deviation = belief * _relative(scores - offsets).std() + (1 - belief) * 4
        return cls(offsets, float(deviation), belief * states.mean(0), states.std(0) + 0.05)

    def scores(self, scores: np.ndarray) -> np.ndarray:
        return _relative(scores - self.offsets) / self.deviation

    def vectors(self, states: np.ndarray) -> np.ndarray:
        return unit(unit((states - self.means) / self.deviations).reshape(len(states), -1))


def _relative(scores: np.ndarray) -> np.ndarray:
    return scores - scores.mean(1, keepdims=True)


@dataclass(frozen=True)
class Evidence:
    """What is known of some rows."""

    by_head: np.ndarray  # probabilities
    scores: np.ndarray
    vectors: np.ndarray


@dataclass(frozen=True)
class Mixer:
    weights: np.ndarray  # of the three sources, then an offset for each label
    landmarks: np.ndarray
    ridge: np.ndarray
    shown: np.ndarray  # the labels that it has been taught
    discounts: np.ndarray | float = 1.0  # on the odds of the labels that have no example

    @classmethod
    def untaught(cls, classes: int, width: int) -> "Mixer":
        nothing = np.zeros((0, width), np.float32), np.zeros((0, classes), np.float32)
        return cls(np.r_[UNTAUGHT, np.zeros(classes)], *nothing, np.ones(classes, bool))

    @classmethod
    def fit(
        cls, held_out: Evidence, labels: np.ndarray, shown: np.ndarray, *, names_tell: bool
    ) -> tuple["Mixer", np.ndarray]:
        """The mixer, and its probabilities for each of these rows had it not been taught that row."""
        classes, kernel = len(shown), _kernel(held_out.vectors, held_out.vectors)
        targets = np.eye(classes, dtype=np.float32)[labels]
        targets -= (targets.sum(0) + 3) / (len(labels) + 3 * classes)
        ridge = Ridge.fit(kernel.__getitem__, len(labels), targets, np.arange(len(labels)), PENALTY)
        sources = _sources(held_out, ridge.leaving_each_out(kernel))
        prior = np.r_[PRIOR * [1, names_tell, 1], np.zeros(classes)]
        spread, least = np.r_[SPREAD, np.full(classes, OFFSET_SPREAD)], np.r_[0, 0, 0, np.full(classes, -np.inf)]
        weights = fit_weights(sources, labels, prior, spread, least=least, offset=np.where(shown, 0, -1e9))
        if len(labels) >= FEWEST_FOR_TRIAL and shown.all():  # a small gain is partly luck, so it earns part of a say
            alone = (np.arange(len(weights)) == 0).astype(np.float32)
            gain = log_likelihood(sources @ weights, labels) - log_likelihood(sources @ alone, labels)
            weights = alone + np.clip(gain / len(labels) / FULL_GAIN, 0, 1) * (weights - alone)
        mixer = cls(weights, held_out.vectors, ridge.weights, shown)
        return mixer, mixer._mix(sources)

    def centred_on(self, by_head: np.ndarray) -> "Mixer":
        """Less the bias that a head from another domain has on these rows of the table."""
        bias = np.log(by_head + 1e-6).sum(0) / (len(by_head) + 8)
        return replace(self, weights=self.weights - np.r_[np.zeros(len(PRIOR)), self.weights[0] * bias])

    def __call__(self, evidence: Evidence) -> np.ndarray:
        sources = _sources(evidence, _kernel(evidence.vectors, self.landmarks) @ self.ridge)
        return discounted(self._mix(sources), self.discounts)

    def _mix(self, sources: np.ndarray) -> np.ndarray:
        """A label that has no example starts from the probability that the reader alone gives it."""
        by_name = softmax(UNTAUGHT[1] * sources[..., 1], axis=1) * ~self.shown
        taught = softmax(np.where(self.shown, sources @ self.weights, -np.inf), axis=1)
        return by_name + taught * (1 - by_name.sum(1, keepdims=True))


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(SHARPNESS * (a @ b.T - 1))


def _sources(evidence: Evidence, by_states: np.ndarray) -> np.ndarray:
    by_reader = np.dstack([np.log(evidence.by_head + 1e-6), evidence.scores, by_states])
    return np.dstack([by_reader, with_offsets(evidence.scores)[..., 1:]])
