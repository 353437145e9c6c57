"""Step 5, where the first guess can be trusted: the LLM gets the say that it earns on held-out examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from likewise.auto.head.inference import FirstGuess, probabilities_of
from likewise.auto.head.stacking import fit_weights, log_likelihood
from likewise.auto.teachers.shortlists import Asker, Evidence
from likewise.llms.protocol import CAPPED
from likewise.task import Item

TRIAL_ROWS = 60  # of the least sure examples; as many again if that settles nothing
FEWEST_TRIAL_ROWS = 24
# Gains in log-likelihood over the first guess alone.
GAIN_FOR_A_SAY, CLEAR_GAIN = 2.0, 4.0
# Weights of the first guess, the label's score and the text's score.
PRIOR, SPREAD = np.array([1.0, 0.4, 0.12]), np.array([0.3, 0.5, 0.15])
WITHOUT_EXAMPLES = np.array([0.5, 0.7, 0.12])


@dataclass(frozen=True)
class Weighed:
    asker: Asker
    weights: np.ndarray
    centre: np.ndarray  # the LLM's liking for each label

    def advise(self, items: Sequence[Item], vectors: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, Evidence]:
        """Labels that were not offered keep their probability, and the others share the rest anew."""
        before = probabilities_of(logits)
        evidence = self.asker.ask(items, vectors, before)
        mixed = _sources(before, evidence, self.centre) @ self.weights + _closed(evidence)
        after = softmax(mixed, axis=1) * (before * evidence.offered).sum(1, keepdims=True)
        return np.where(evidence.offered, after, before), evidence


def _sources(probabilities: np.ndarray, evidence: Evidence, centre: np.ndarray) -> np.ndarray:
    sources = np.dstack([np.log(probabilities + 1e-12), evidence.scores])
    sources[..., 1] -= centre
    return sources * evidence.offered[..., None]


def _closed(evidence: Evidence) -> np.ndarray:
    return np.where(evidence.offered, 0, -1e9)


def weigh(asker: Asker, first: FirstGuess, sample: int, *, dry_run: bool) -> Weighed | None:
    """None for an LLM that adds nothing."""
    if len(first.checks) < FEWEST_TRIAL_ROWS:
        return _weigh_by_sure_rows(asker, first, sample, dry_run)
    probabilities = probabilities_of(first.held_out)
    order = np.argsort(probabilities.max(1), kind="stable")
    evidence = Evidence.empty(0, probabilities.shape[1])
    for end in (TRIAL_ROWS, 2 * TRIAL_ROWS):
        new, tried = order[end - TRIAL_ROWS : end], order[:end]
        rows = first.checks[new]
        evidence += asker.ask([first.items[row] for row in rows], first.vectors[rows], probabilities[new])
        centre, labels = _liking(asker, evidence), first.check_labels[tried]
        usable = evidence.offered[np.arange(len(tried)), labels]
        sources, closed = _sources(probabilities[tried], evidence, centre)[usable], _closed(evidence)[usable]
        weights = fit_weights(sources, labels[usable], PRIOR, SPREAD, offset=closed)
        alone = fit_weights(sources[..., :1], labels[usable], PRIOR[:1], SPREAD[:1], offset=closed)
        gain = log_likelihood(closed + sources @ weights, labels[usable])
        gain -= log_likelihood(closed + sources[..., :1] @ alone, labels[usable])
        if dry_run or gain >= CLEAR_GAIN or end >= len(order) or not evidence.answered.any():
            break
    if dry_run or CAPPED in evidence.errors or not evidence.answered.any():  # the rows themselves will get notes
        return Weighed(asker, PRIOR, centre)
    return Weighed(asker, weights, centre) if gain >= GAIN_FOR_A_SAY else None


def _weigh_by_sure_rows(asker: Asker, first: FirstGuess, sample: int, dry_run: bool) -> Weighed | None:
    """With too few examples to weigh it on, an LLM need only beat chance on the rows that are surest."""
    rows = np.union1d(first.taught, np.arange(sample))
    probabilities = probabilities_of(first.logits[rows])
    order = np.argsort(-probabilities.max(1), kind="stable")[: max(FEWEST_TRIAL_ROWS, len(rows) // 3)]
    some = order[:: max(1, len(order) // FEWEST_TRIAL_ROWS)][:FEWEST_TRIAL_ROWS]
    evidence = asker.ask([first.items[row] for row in rows[some]], first.vectors[rows[some]], probabilities[some])
    centre, answered = _liking(asker, evidence), evidence.answered
    said = (evidence.scores[..., 0] - centre + _closed(evidence)).argmax(1)
    agreed, chances = (said == probabilities[some].argmax(1))[answered], 1 / evidence.offered[answered].sum(1)
    if (
        not dry_run
        and CAPPED not in evidence.errors
        and agreed.sum() < min(chances.sum() + 2 * np.sqrt(chances @ (1 - chances)), 0.8 * len(agreed))
    ):
        return None
    return Weighed(asker, PRIOR if len(asker.task.examples) else WITHOUT_EXAMPLES, centre)


def _liking(asker: Asker, evidence: Evidence) -> np.ndarray:
    """Measurable only where every row is offered every label."""
    scores = evidence.scores[evidence.answered, :, 0]
    return scores.sum(0) / (len(scores) + 4) * asker.few


def changed_rows(
    weighed: Weighed, asker: Asker, items: Sequence[Item], vectors: np.ndarray, logits: np.ndarray
) -> np.ndarray:
    """Which of these rows the grown pool would show other demonstrations."""
    changed = np.zeros(len(items), bool)
    for group in asker.groups(probabilities_of(logits)):
        old, new = (
            [[one.pool.items[i] for i in some] for some in one.demonstrations(group, items, vectors)]
            for one in (weighed.asker, asker)
        )
        changed[group.rows] = old != new
    return changed
