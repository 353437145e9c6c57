"""A served LLM as a teacher. It sees every label, says how sure it is, and is believed as far as a trial shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.auto.head.calibration import MOST
from likewise.auto.head.classes import FEW_LABELS
from likewise.auto.known import Source
from likewise.auto.model import Model, Teacher
from likewise.auto.teachers.prompts import Demonstrations, Prompter, tokens_of
from likewise.auto.teachers.reliability import LEVELS, Reliability
from likewise.auto.teachers.shortlists import cut_notes, row_form
from likewise.llms.protocol import LLM, Answer
from likewise.predictions import LLM as BY_LLM
from likewise.predictions import Item, Labelled, Prediction
from likewise.targets.classes import predictions_of, probabilities_in

ROUNDS = 10
TOKENS_FOR_A_LABEL = 2500  # what one more right label is worth
LEAST_GAIN, MOST_GAIN = 0.015, 0.03  # bounds on the gain that pays for a row
TRIAL_ROWS, FEWEST_TRIAL_ROWS = 56, 20  # of the least sure examples; as many again if that settles nothing
NO_GAIN, GAIN_FOR_A_SAY, CLEAR_GAIN = 0.0, 3.0, 8.0  # in log-likelihood on the trial, over the head alone
UNTRIED_ACCURACY, UNTRIED_HEAD_WEIGHT = 0.9, 0.4  # where there are too few examples to measure either
SURE_ENOUGH = 0.95  # for the model's own answer to become a demonstration (LPL)
MOST_POOLED = 4000


@dataclass
class ServedTeacher(Teacher):
    prompter: Prompter
    reliability: Reliability
    head_weight: float = 1.0
    surprise: float = 1.0  # the last round's gain, over what was expected of it

    def gains(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> np.ndarray:
        prior = self.prior(model, priors)
        return self.surprise * self.reliability.gains(prior) + 1e-4 * (1 - prior.max(1))

    def ask(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> list[Prediction]:
        prior = self.prior(model, priors)
        answers, said, levels = self.answers(model, items, prior)
        after, answered = self.reliability.posterior(prior, said, levels), said >= 0
        gained = (after.max(1) - after[np.arange(len(items)), prior.argmax(1)])[answered].sum()
        self.surprise = float(np.clip((gained + 2) / (self.reliability.gains(prior)[answered].sum() + 2), 0.5, 4))
        found, form = predictions_of(after, after.max(1).clip(max=MOST), BY_LLM, ~answered), row_form(model.task)
        return [
            replace(one, notes=cut_notes(form, item, before)) if is_answered else Prediction(failure=answer.failure)
            for item, before, answer, one, is_answered in zip(items, priors, answers, found, answered, strict=True)
        ]

    def prior(self, model: Model, predictions: Sequence[Prediction]) -> np.ndarray:
        """The head's probabilities, rescaled so that the top one is its calibrated confidence."""
        prior = probabilities_in(predictions, len(model.task.labels)) + 1e-9
        rows, best = np.arange(len(prior)), prior.argmax(1)
        sure, prior[rows, best] = np.array([one.confidence or one.probabilities.max() for one in predictions]), 0
        prior *= ((1 - sure) / prior.sum(1))[:, None]
        prior[rows, best] = np.maximum(sure, prior.max(1) + 1e-9)
        prior **= self.head_weight if not model.known.asked else 1
        return prior / prior.sum(1, keepdims=True)

    def answers(
        self, model: Model, items: Sequence[Item], prior: np.ndarray
    ) -> tuple[list[Answer], np.ndarray, list[int]]:
        """Each item's answer, its label or -1, and its level of sureness."""
        pool, vectors, answers = _pool(model), model.head.vectors(items), [Answer()] * len(items)
        said = np.full(len(items), -1)
        groups = [(rows, self.prompter.pages(prior[rows])) for rows in self._groups(model, prior)]
        while groups := [(rows, pages) for rows, pages in groups if len(rows) and pages]:
            choices = [
                self.prompter.choice([items[row] for row in rows], vectors[rows], prior[rows], pool, pages[0])
                for rows, pages in groups
            ]
            self.price = self.price or sum(sum(tokens_of(choice)) for choice in choices) / len(items)
            for (rows, pages), some in zip(groups, self.prompter.llm.choose(choices), strict=True):
                for row, answer in zip(rows, some, strict=True):
                    answers[row], said[row] = answer, [*pages[0], -1][-1 if answer.best is None else answer.best]
            # Rows that fit none of a shortlist go on to the next.
            groups = [
                (rows[[said[row] < 0 and not answers[row].failure for row in rows]], pages[1:])
                for rows, pages in groups
            ]
        return answers, said, [LEVELS.index(one.sure if one.sure in LEVELS else "") for one in answers]

    def _groups(self, model: Model, prior: np.ndarray) -> list[np.ndarray]:
        """Rows with the same likeliest label share a prompt (BIDS-ICL). Under a cap, those that gain most go first."""
        asking = model.head.backends.asking
        is_capped = asking.max_tokens is not None or asking.max_cost is not None
        order = np.argsort(-self.reliability.gains(prior) if is_capped else prior.argmax(1), kind="stable")
        return np.array_split(order, -(-len(order) // self.prompter.batch))


@dataclass
class SimulatedTeacher(ServedTeacher):
    """For --dry-run: the real prompts, and the answers of a strong model if the head is calibrated."""

    def answers(
        self, model: Model, items: Sequence[Item], prior: np.ndarray
    ) -> tuple[list[Answer], np.ndarray, list[int]]:
        draws = np.random.default_rng(len(model.known.asked)).random((len(items), 1))
        said = (prior.cumsum(1) < draws).sum(1).clip(max=prior.shape[1] - 1)
        return super().answers(model, items, prior)[0], said, [0] * len(items)


def _pool(model: Model) -> Demonstrations:
    rows = model.head.labelled
    if model.head.needs_teacher:
        sure = [entry for entry in model.known.from_source(Source.TEACHER) if entry.weight >= SURE_ENOUGH]
        rows = Labelled.of((entry.item, entry.answer) for entry in sure) + rows
    rows = rows.take(range(min(len(rows), MOST_POOLED)))
    return Demonstrations(rows, model.head.vectors(rows.items))


def served_teacher(model: Model, llm: LLM) -> ServedTeacher | None:
    head, dry_run = model.head, model.head.backends.dry_run
    people = Demonstrations(head.labelled, head.vectors(head.labelled.items))
    prompter = Prompter.of(model.task, llm, people, [*head.sample[:200], *head.labelled.items[:200]])
    source = Source.TEACHER if head.needs_teacher else Source.TEACHER_AND_HEAD
    teacher = (SimulatedTeacher if dry_run else ServedTeacher)(
        prompter, Reliability.expected(UNTRIED_ACCURACY), source=source, rounds=ROUNDS, batch=prompter.batch
    )
    (rows, predictions), shown = head.held_out(), set[Item]().union(*prompter.fixed.values())
    hidden = [place for place, item in enumerate(rows.items) if item not in shown]
    if len(hidden) >= FEWEST_TRIAL_ROWS:
        helps = _passes_trial(teacher, model, rows.take(hidden), teacher.prior(model, [predictions[i] for i in hidden]))
    else:
        helps = _agrees_where_sure(teacher, model)
    teacher.error_rate = teacher.reliability.error_rate
    teacher.least_gain = float(np.clip(teacher.price / TOKENS_FOR_A_LABEL, LEAST_GAIN, MOST_GAIN))
    return teacher if helps or dry_run else None


def _passes_trial(teacher: ServedTeacher, model: Model, rows: Labelled, prior: np.ndarray) -> bool:
    order, gold = np.argsort(prior.max(1), kind="stable"), np.array(rows.answers)
    said, levels = np.full(len(rows), -1), np.zeros(len(rows), int)
    for new in np.split(order, [TRIAL_ROWS, 2 * TRIAL_ROWS])[: 1 + (len(order) >= TRIAL_ROWS + FEWEST_TRIAL_ROWS // 2)]:
        _, said[new], levels[new] = teacher.answers(model, rows.take(new).items, prior[new])
        tried = np.flatnonzero(said >= 0)
        if len(tried) < FEWEST_TRIAL_ROWS // 2 or model.head.backends.dry_run:
            return True  # the rows themselves will get notes
        teacher.reliability = Reliability.measured(said[tried] == gold[tried], levels[tried].tolist())
        after = teacher.reliability.posterior(prior[tried], said[tried], levels[tried].tolist())
        gain = np.log(after[np.arange(len(tried)), gold[tried]] / prior[tried, gold[tried]]).sum()
        if not NO_GAIN < gain < CLEAR_GAIN:
            break
    return bool(gain >= GAIN_FOR_A_SAY)


def _agrees_where_sure(teacher: ServedTeacher, model: Model) -> bool:
    """Without examples to try it on, the head's surest rows stand in. Among a few labels, even those may be chance."""
    sample, teacher.head_weight = model.head.sample, UNTRIED_HEAD_WEIGHT
    priors = model.priors(sample)
    surest = np.argsort([-(one.confidence or 0) for one in priors], kind="stable")[
        : max(FEWEST_TRIAL_ROWS, len(sample) // 4)
    ]
    some = surest[:: max(1, len(surest) // (2 * FEWEST_TRIAL_ROWS))][: 2 * FEWEST_TRIAL_ROWS].tolist()
    if (
        len(some) < FEWEST_TRIAL_ROWS
        or model.head.is_blind
        or (len(model.task.labels) <= FEW_LABELS and model.head.needs_teacher)
    ):
        return True
    prior = teacher.prior(model, [priors[row] for row in some])
    _, said, levels = teacher.answers(model, [sample[row] for row in some], prior)
    if (said >= 0).sum() < FEWEST_TRIAL_ROWS // 2 or model.head.backends.dry_run:
        return True
    agreed, chance = (said == prior.argmax(1))[said >= 0], 1 / len(model.task.labels)
    expected = np.mean([priors[row].confidence for row in some]) - 0.1  # of a model that is always right
    accuracy = min(UNTRIED_ACCURACY, chance + (1 - chance) * (agreed.mean() - chance) / max(0.1, expected - chance))
    teacher.reliability = Reliability.expected(accuracy, levels)
    teacher.head_weight = float(np.interp(accuracy, [0.5, UNTRIED_ACCURACY], [1, UNTRIED_HEAD_WEIGHT]))
    return bool(accuracy > (1 + chance) / 2)
