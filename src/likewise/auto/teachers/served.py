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
TOKENS_FOR_A_LABEL = 2000  # what one more right label is worth
LEAST_GAIN, MOST_GAIN = 0.015, 0.04  # bounds on the gain that pays for a row
TRIAL_ROWS, FEWEST_TRIAL_ROWS = (
    56,
    20,
)  # of the least sure examples; as many again if much rests on it or it settles nothing
NO_GAIN, GAIN_FOR_A_SAY, CLEAR_GAIN = 0.0, 5.0, 9.0  # in log-likelihood on the trial, over the head alone
UNTRIED_ACCURACY = 0.9  # where there are too few examples to measure it
# Hard rows are hard for both. So the head is seldom right against a strong model, and gets a margin against a weak one.
# These were chosen on recorded answers for three sets, with other draws of the examples than are published.
STRENGTHS, HEAD_WEIGHTS = [0.55, 0.72, 0.85], [1.7, 1.0, 0.4]
LEAST_AGREEMENT, ANCHOR_ROWS, ANCHOR_SHARE = 0.25, 40, 0.1
SURE_ENOUGH = 0.95  # for the model's own answer to become a demonstration (LPL)
MOST_POOLED = 4000


@dataclass
class ServedTeacher(Teacher):
    prompter: Prompter
    reliability: Reliability
    head_weight: float = 1.0
    untried: dict[Item, tuple[int, int]] | None = None  # without a trial, each raw answer and its level
    first: Model | None = None  # and the model before any of them
    mended: float = 0.0  # the share of the head's expected errors that the last round put right

    def gains(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> np.ndarray:
        """What the trial predicts or, if it is more, what the last round showed."""
        prior = self.prior(model, priors)
        shown = self.mended if self.head_weight < 1 else 0  # a weak model's changes are no proof of a gain
        return np.maximum(self.reliability.gains(prior), (shown + 1e-4) * (1 - prior.max(1)))

    def ask(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> list[Prediction]:
        prior = self.prior(model, priors)
        answers, said, levels = self.answers(model, items, prior)
        after, answered = self.reliability.posterior(prior, said, levels, self.head_weight), said >= 0
        gained = (after.max(1) - after[np.arange(len(items)), prior.argmax(1)])[answered].sum()
        self.mended = float(gained / ((1 - prior.max(1))[answered].sum() + 1)) if answered.any() else self.mended
        if self.untried is not None:
            self.untried |= {item: (a, b) for item, a, b in zip(items, said.tolist(), levels, strict=True) if a >= 0}
        found, form = predictions_of(after, after.max(1).clip(max=MOST), BY_LLM, ~answered), row_form(model.task)
        return [
            replace(one, notes=cut_notes(form, item, before)) if is_answered else Prediction(failure=answer.failure)
            for item, before, answer, one, is_answered in zip(items, priors, answers, found, answered, strict=True)
        ]

    def finish(self, model: Model) -> Model:
        """Without a trial, the rows that the refitted head is surest of show how often the model slips.

        If that is often, its answers are weighed again. The head predicts a row here as if it had not learnt from it.
        """
        raw, first, self.untried, self.first = self.untried, self.first, None, None
        if not (raw and first) or len(raw) < 2 * ANCHOR_ROWS:
            return model
        items, (said, levels) = list(raw), np.array(list(raw.values())).T
        held_out = self.prior(model, model.head.predict(items))
        anchors = np.argsort(-held_out.max(1), kind="stable")[: max(ANCHOR_ROWS, int(ANCHOR_SHARE * len(items)))]
        accuracy = float(np.mean(said[anchors] == held_out[anchors].argmax(1)))
        if accuracy >= STRENGTHS[-1] - 0.05:
            return model
        self.believe(Reliability.expected(accuracy, levels), accuracy)
        after = self.reliability.posterior(self.prior(first, first.priors(items)), said, levels, self.head_weight)
        found = predictions_of(after, after.max(1).clip(max=MOST), BY_LLM, np.zeros(len(items), bool))
        found = [replace(one, notes=model.known.asked[item].notes) for item, one in zip(items, found, strict=True)]
        return model.refit(model.known.with_answers(items, found, Source.TEACHER_AND_HEAD))

    def believe(self, reliability: Reliability, strength: float) -> None:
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
    teacher.believe(teacher.reliability, UNTRIED_ACCURACY)
    (rows, predictions), shown = head.held_out(), set[Item]().union(*prompter.fixed.values())
    hidden = [place for place, item in enumerate(rows.items) if item not in shown]
    others = Labelled.of(pair for pair in head.labelled if pair[0] not in shown)
    if len(hidden) >= FEWEST_TRIAL_ROWS:
        helps = _passes_trial(teacher, model, rows.take(hidden), teacher.prior(model, [predictions[i] for i in hidden]))
    elif len(others) >= FEWEST_TRIAL_ROWS:  # such as a source's, of which the head can give no fair opinion
        others = others.take(np.random.default_rng(head.backends.seed).permutation(len(others))[:TRIAL_ROWS])
        helps = _passes_trial(
            teacher, model, others, np.full((len(others), len(model.task.labels)), 1 / len(model.task.labels))
        )
    else:
        helps = _agrees_where_sure(teacher, model)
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
        right = said[tried] == gold[tried]
        lead = right.mean() - np.mean(prior[tried].argmax(1) == gold[tried]) if np.ptp(prior) else 0
        teacher.believe(Reliability.measured(right, levels[tried].tolist()), right.mean() + lead / 4)
        after = teacher.reliability.posterior(prior[tried], said[tried], levels[tried].tolist())
        gain = np.log(after[np.arange(len(tried)), gold[tried]] / prior[tried, gold[tried]]).sum()
        is_dear = (teacher.gains(model, [], model.priors(model.head.sample)) > MOST_GAIN).sum() > 8 * TRIAL_ROWS
        if gain < NO_GAIN or (gain > CLEAR_GAIN and not is_dear):
            break
    return bool(gain >= GAIN_FOR_A_SAY)


def _agrees_where_sure(teacher: ServedTeacher, model: Model) -> bool:
    """Without examples to try it on, the head's surest rows stand in. From a few names, even those may be chance."""
    sample, classes = model.head.sample, len(model.task.labels)
    if len(sample) < FEWEST_TRIAL_ROWS or model.head.is_blind or (classes <= FEW_LABELS and model.head.needs_teacher):
        return True
    priors = model.priors(sample)
    surest = np.argsort([-(one.confidence or 0) for one in priors], kind="stable")[: max(ANCHOR_ROWS, len(sample) // 4)]
    some = surest[:: max(1, len(surest) // ANCHOR_ROWS)][:ANCHOR_ROWS].tolist()
    prior = teacher.prior(model, [priors[row] for row in some])
    said = teacher.answers(model, [sample[row] for row in some], prior)[1]
    if (said >= 0).sum() < FEWEST_TRIAL_ROWS // 2 or model.head.backends.dry_run:
        return True
    teacher.untried, teacher.first, teacher.source = {}, model, Source.TEACHER
    return bool((said == prior.argmax(1))[said >= 0].mean() >= 1 / classes + LEAST_AGREEMENT * (1 - 1 / classes))
