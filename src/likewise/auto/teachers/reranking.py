"""An LLM that reranks the head's likeliest labels, with the weight that it earns on held-out examples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import softmax

from likewise.auto.head.calibration import Calibration
from likewise.auto.head.classes import WITHOUT_EXAMPLES
from likewise.auto.head.stacking import fit_weights, log_likelihood
from likewise.auto.model import Model, Teacher
from likewise.auto.teachers.agreement import agrees, surest_rows
from likewise.auto.teachers.shortlists import Evidence, Pool, Shortlister, tokens_a_row
from likewise.llms.protocol import LLM
from likewise.predictions import CAPPED, Item, Labelled, Prediction
from likewise.targets.classes import probabilities_in

TRIAL_ROWS = 60  # of the least sure examples; as many again if that settles nothing
FEWEST_TRIAL_ROWS = 24
# For a say, an LLM must gain this much log-likelihood over the head alone, and mend this many more rows than it harms.
CLEAR_GAIN, FEWEST_MENDED = 4.0, 3
# Weights of the head, the label's score and the text's score.
PRIOR, SPREAD = np.array([1.0, 0.4, 0.12]), np.array([0.3, 0.5, 0.15])
WEIGHTS_WITHOUT_EXAMPLES = np.array([0.5, 0.7, 0.12])


@dataclass
class Reranker(Teacher):
    shortlister: Shortlister
    calibration: Calibration
    weights: np.ndarray = field(default_factory=PRIOR.copy)
    label_bias: np.ndarray | float = 0.0
    pooled: int = 0  # how many answers the pool was made with

    def ask(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> list[Prediction]:
        """Labels that were not offered keep their probability, and the others share the rest anew."""
        if self.pooled != len(model.known.asked):
            self.shortlister, self.pooled = (
                Shortlister(model.task, self.shortlister.llm, Pool.of(model)),
                len(model.known.asked),
            )
        before = probabilities_in(priors, len(model.task.labels))
        evidence = self.shortlister.ask(items, model.head.vectors(items), before)
        mixed = self.sources(before, evidence) @ self.weights + _closed(evidence)
        after = softmax(mixed, axis=1) * (before * evidence.offered).sum(1, keepdims=True)
        after = np.where(evidence.offered, after, before)
        return evidence.predictions(model.task, items, priors, after, self.calibration(after))

    def sources(self, probabilities: np.ndarray, evidence: Evidence) -> np.ndarray:
        sources = np.dstack([np.log(probabilities + 1e-12), evidence.scores])
        sources[..., 1] -= self.label_bias
        return sources * evidence.offered[..., None]

    def measure_bias(self, evidence: Evidence) -> None:
        """It can be measured only where every row is offered every label."""
        scores = evidence.scores[evidence.answered, :, 0]
        self.label_bias = scores.sum(0) / (len(scores) + 4) * self.shortlister.few


def _closed(evidence: Evidence) -> np.ndarray:
    return np.where(evidence.offered, 0, -1e9)


def reranker(model: Model, llm: LLM) -> Reranker | None:
    rows, predictions = model.head.held_out()
    price = tokens_a_row(model.head.sample, len(model.task.labels))
    calibration = Calibration() if len(rows) else WITHOUT_EXAMPLES
    teacher = Reranker(Shortlister(model.task, llm, Pool.of(model)), calibration, price=price)
    if len(rows) < FEWEST_TRIAL_ROWS:
        helps = _agrees_with_head(teacher, model)
    else:
        helps = _earns_a_weight(teacher, model, rows, probabilities_in(predictions, len(model.task.labels)))
    teacher.figures["llm_weights"] = [round(weight, 3) for weight in teacher.weights.tolist()]
    return teacher if helps or model.head.backends.dry_run else None


def _earns_a_weight(teacher: Reranker, model: Model, rows: Labelled, probabilities: np.ndarray) -> bool:
    order = np.argsort(probabilities.max(1), kind="stable")
    evidence = Evidence.empty(0, probabilities.shape[1])
    for end in (TRIAL_ROWS, 2 * TRIAL_ROWS):
        new, tried = order[end - TRIAL_ROWS : end], order[:end]
        items, labels = rows.take(new).items, np.array(rows.answers)[tried]
        evidence += teacher.shortlister.ask(items, model.head.vectors(items), probabilities[new])
        teacher.measure_bias(evidence)
        if model.head.backends.dry_run or CAPPED in evidence.failures or not evidence.answered.any():
            return True  # the rows themselves will get notes
        usable = evidence.offered[np.arange(len(tried)), labels]
        sources, closed = teacher.sources(probabilities[tried], evidence)[usable], _closed(evidence)[usable]
        teacher.weights = fit_weights(sources, labels[usable], PRIOR, SPREAD, offset=closed)
        alone = fit_weights(sources[..., :1], labels[usable], PRIOR[:1], SPREAD[:1], offset=closed)
        logits = closed + sources @ teacher.weights
        teacher.error_rate = 1 - (logits.argmax(1) == labels[usable]).sum() / (len(tried) + 1)
        gain = log_likelihood(logits, labels[usable]) - log_likelihood(
            closed + sources[..., :1] @ alone, labels[usable]
        )
        before, after = ((some.argmax(1) == labels[usable]).sum() for some in (closed + sources[..., 0], logits))
        helps = bool(gain >= CLEAR_GAIN and after - before >= FEWEST_MENDED)
        if helps or end >= len(order):
            break
    return helps


def _agrees_with_head(teacher: Reranker, model: Model) -> bool:
    """With too few examples to weigh it on, an LLM must get right the rows that the head is surest of."""
    items, probabilities = surest_rows(model)
    evidence = teacher.shortlister.ask(items, model.head.vectors(items), probabilities)
    teacher.measure_bias(evidence)
    teacher.weights = PRIOR if len(model.task.examples) else WEIGHTS_WITHOUT_EXAMPLES
    said = evidence.scores[..., 0] - teacher.label_bias + _closed(evidence)
    return CAPPED in evidence.failures or agrees(said[evidence.answered], probabilities[evidence.answered])
