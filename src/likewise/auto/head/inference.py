"""For pairs labelled entailment, neutral and contradiction: an inference model's own verdict, recalibrated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from likewise.auto.head.base import ClassHead, Head
from likewise.auto.head.calibration import Calibration, probabilities_of
from likewise.auto.head.classes import RidgeHead
from likewise.auto.head.stacking import fit_weights, with_offsets
from likewise.auto.known import Known, Source
from likewise.backends import Backends
from likewise.encoders.encoder import unit
from likewise.predictions import Item, Labelled, Prediction
from likewise.task import Task

MOST_EXAMPLES = 300  # with more, a head learns the table's own notion of these labels
SCALE = 0.5  # the inference model is overconfident outside the sets that it was trained on


def fit_class_head(task: Task, sample: Sequence[Item], known: Known, backends: Backends) -> Head:
    examples, names = known.labelled(Source.EXAMPLE), {name.casefold() for name in task.labels}
    is_inference = task.paired and len(names) > 1 and names <= set(backends.pair_encoder.relations)
    if not is_inference or len(examples) > MOST_EXAMPLES:
        return RidgeHead.fit(task, sample, known, backends)
    examples, is_scale = Labelled.of(dict(iter(examples)).items()), np.arange(len(names) + 1) == 0
    raw, labels = _judge(task, examples.items, backends)[0], np.array(examples.answers, int)
    spread, least = np.where(is_scale, 0.3, 0.6), np.where(is_scale, 0.05, -np.inf)
    weights = fit_weights(with_offsets(raw), labels, is_scale * SCALE, spread, least=least)
    held_out = probabilities_of(raw * weights[0] + weights[1:])
    order = np.random.default_rng(backends.seed).permutation(len(task.source))
    labelled = examples or task.source.take(order[:MOST_EXAMPLES])
    return InferenceHead(
        task, sample, backends, labelled, Calibration.to_labels(held_out, labels), examples, held_out, weights
    )


def _judge(task: Task, pairs: Sequence[Item], backends: Backends) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Log-probabilities of the labels, the states that they are read from, and which pairs were cut."""
    if not pairs:
        return np.zeros((0, len(task.labels))), np.zeros((0, 1)), np.zeros(0, bool)
    logits, states, cut = backends.pair_encoder.judge(pairs)
    relations = [backends.pair_encoder.relations.index(name.casefold()) for name in task.labels]
    return log_softmax(logits[:, relations], axis=1), states, cut


@dataclass(frozen=True)
class InferenceHead(ClassHead):
    weights: np.ndarray  # a scale, then an offset for each label

    def refit(self, task: Task, known: Known) -> Head:
        return fit_class_head(task, self.sample, known, self.backends)

    def predict(self, items: Sequence[Item]) -> list[Prediction]:
        raw, _, cut = _judge(self.task, items, self.backends)
        return self.predictions(probabilities_of(raw * self.weights[0] + self.weights[1:]), cut)

    def held_out(self) -> tuple[Labelled, list[Prediction]]:
        return self.labelled, self.predict(self.labelled.items)

    def vectors(self, items: Sequence[Item], *, smooth: bool = False) -> np.ndarray:
        return unit(_judge(self.task, items, self.backends)[1])
