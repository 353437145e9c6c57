"""A served LLM as a teacher. It sees every label, says how sure it is, and is believed as far as a trial shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.auto.head.calibration import MOST
from likewise.auto.known import Source
from likewise.auto.model import Model, Teacher
from likewise.auto.teachers.batches import Said, ask_in_groups
from likewise.auto.teachers.prompts import Prompter
from likewise.auto.teachers.reliability import Reliability
from likewise.auto.teachers.shortlists import cut_notes, row_form
from likewise.predictions import LLM as BY_LLM
from likewise.predictions import Item, Prediction
from likewise.targets.classes import predictions_of, probabilities_in

# Hard rows are hard for both. So the head is seldom right against a strong model, and gets a margin against a weak one.
# These were chosen on recorded answers for three sets, with other draws of the examples than are published.
STRENGTHS, HEAD_WEIGHTS = [0.55, 0.72, 0.85], [1.7, 1.0, 0.4]
ANCHOR_ROWS, ANCHOR_SHARE = 40, 0.1


@dataclass
class ServedTeacher(Teacher):
    prompter: Prompter
    reliability: Reliability
    head_weight: float = 1.0
    raw_answers: dict[Item, tuple[int, int]] | None = None  # without a trial, each raw answer and its level
    untaught: Model | None = None  # and the model before any of them
    finished: bool = False  # from then on, an answer changes nothing about the next
    corrected_share: float = 0.0  # the share of the head's expected errors that the last round put right

    def gains(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> np.ndarray:
        """What the trial predicts or, if it is more, what the last round showed."""
        prior = self.prior(model, priors)
        shown = self.corrected_share if self.head_weight < 1 else 0  # a weak model's changes are no proof of a gain
        return np.maximum(self.reliability.gains(prior), (shown + 1e-4) * (1 - prior.max(1)))

    def ask(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> list[Prediction]:
        prior = self.prior(model, priors)
        answers, said, levels = self.answers(model, items, prior)
        after, answered = self.reliability.posterior(prior, said, levels, self.head_weight), said >= 0
        gained = (after.max(1) - after[np.arange(len(items)), prior.argmax(1)])[answered].sum()
        if answered.any() and not self.finished:
            self.corrected_share = float(gained / ((1 - prior.max(1))[answered].sum() + 1))
        if self.raw_answers is not None:
            self.raw_answers |= {
                item: (a, b) for item, a, b in zip(items, said.tolist(), levels, strict=True) if a >= 0
            }
        found, form = predictions_of(after, after.max(1).clip(max=MOST), BY_LLM, ~answered), row_form(model.task)
        return [
            replace(one, notes=cut_notes(form, item, before)) if is_answered else Prediction(failure=answer.failure)
            for item, before, answer, one, is_answered in zip(items, priors, answers, found, answered, strict=True)
        ]

    def finish(self, model: Model) -> Model:
        """Without a trial, the rows that the refitted head is surest of show how often the model slips.

        If that is often, its answers are weighed again. The head predicts a row here as if it had not learnt from it.
        """
        raw, untaught, self.raw_answers, self.untaught = self.raw_answers, self.untaught, None, None
        self.finished = True
        if not (raw and untaught) or len(raw) < 2 * ANCHOR_ROWS:
            return model
        items, (said, levels) = list(raw), np.array(list(raw.values())).T
        held_out = self.prior(model, model.head.predict(items))
        anchors = np.argsort(-held_out.max(1), kind="stable")[: max(ANCHOR_ROWS, int(ANCHOR_SHARE * len(items)))]
        accuracy = float(np.mean(said[anchors] == held_out[anchors].argmax(1)))
        if accuracy >= STRENGTHS[-1] - 0.05:
            return model
        self.set_reliability(Reliability.expected(accuracy, levels), accuracy)
        after = self.reliability.posterior(self.prior(untaught, untaught.priors(items)), said, levels, self.head_weight)
        found = predictions_of(after, after.max(1).clip(max=MOST), BY_LLM, np.zeros(len(items), bool))
        found = [replace(one, notes=model.known.asked[item].notes) for item, one in zip(items, found, strict=True)]
        return model.refit(model.known.with_answers(items, found, Source.TEACHER_AND_HEAD))

    def set_reliability(self, reliability: Reliability, strength: float) -> None:
        self.reliability, self.error_rate = reliability, reliability.error_rate
        self.head_weight = float(np.interp(strength, STRENGTHS, HEAD_WEIGHTS))

    def prior(self, model: Model, predictions: Sequence[Prediction]) -> np.ndarray:
        """The head's probabilities, rescaled so that the top one is its calibrated confidence."""
        prior = probabilities_in(predictions, len(model.task.labels)) + 1e-9
        rows, best = np.arange(len(prior)), prior.argmax(1)
        sure, prior[rows, best] = np.array([one.confidence or one.probabilities.max() for one in predictions]), 0
        prior *= ((1 - sure) / prior.sum(1))[:, None]
        prior[rows, best] = np.maximum(sure, prior.max(1) + 1e-9)
        return prior / prior.sum(1, keepdims=True)

    def answers(
        self, model: Model, items: Sequence[Item], prior: np.ndarray
    ) -> tuple[list[Said], np.ndarray, list[int]]:
        """Each item's answer, its label or -1, and its level of sureness."""
        answers = ask_in_groups(model, self.prompter, items, prior, self.reliability.gains(prior))
        return answers, np.array([(*one.labels, -1)[0] for one in answers]), [one.level for one in answers]


@dataclass
class SimulatedTeacher(ServedTeacher):
    """For --dry-run: the real prompts, and the answers of a strong model if the head is calibrated."""

    def answers(
        self, model: Model, items: Sequence[Item], prior: np.ndarray
    ) -> tuple[list[Said], np.ndarray, list[int]]:
        draws = np.random.default_rng(len(model.known.asked)).random((len(items), 1))
        said = (prior.cumsum(1) < draws).sum(1).clip(max=prior.shape[1] - 1)
        return super().answers(model, items, prior)[0], said, [0] * len(items)
