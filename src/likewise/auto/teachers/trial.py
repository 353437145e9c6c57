"""Find out how far a served model can be believed, before any of the table's rows depend on it."""

import numpy as np

from likewise.auto.head.classes import FEW_LABELS
from likewise.auto.known import Source
from likewise.auto.model import Model
from likewise.auto.teachers.batches import MOST_GAIN, prompter_for, terms
from likewise.auto.teachers.reliability import Reliability
from likewise.auto.teachers.served import ANCHOR_ROWS, ServedTeacher, SimulatedTeacher
from likewise.llms.protocol import LLM
from likewise.predictions import CAPPED, Labelled

TRIAL_ROWS = 56  # of the least sure examples; as many again if that settles nothing, or much rests on it
FEWEST_TRIAL_ROWS = 20
NO_GAIN, GAIN_FOR_A_SAY, CLEAR_GAIN = 0.0, 5.0, 9.0  # in log-likelihood on the trial, over the head alone
UNTRIED_ACCURACY = 0.9  # where there are too few examples to measure it
LEAST_AGREEMENT = 0.25  # beyond chance, with the head's surest rows


def served_teacher(model: Model, llm: LLM) -> ServedTeacher | None:
    head, prompter, classes = model.head, prompter_for(model, llm), len(model.task.labels)
    kind = SimulatedTeacher if head.backends.dry_run else ServedTeacher
    source = Source.TEACHER if head.needs_teacher else Source.TEACHER_AND_HEAD
    teacher = kind(prompter, Reliability.expected(UNTRIED_ACCURACY), source=source, **terms(model, prompter))
    teacher.set_reliability(teacher.reliability, UNTRIED_ACCURACY)
    rows, predictions = head.held_out()
    hidden = [place for place, item in enumerate(rows.items) if item not in prompter.shown_items]
    others = Labelled.of(pair for pair in head.labelled if pair[0] not in prompter.shown_items)
    if len(hidden) >= FEWEST_TRIAL_ROWS:
        helps = _passes_trial(teacher, model, rows.take(hidden), teacher.prior(model, [predictions[i] for i in hidden]))
    elif len(others) >= FEWEST_TRIAL_ROWS:  # such as a source's, of which the head can give no fair opinion
        others = others.take(np.random.default_rng(head.backends.seed).permutation(len(others))[:TRIAL_ROWS])
        helps = _passes_trial(teacher, model, others, np.full((len(others), classes), 1 / classes))
    else:
        helps = _agrees_where_sure(teacher, model)
    return teacher if helps else None


def _passes_trial(teacher: ServedTeacher, model: Model, rows: Labelled, prior: np.ndarray) -> bool:
    order, gold = np.argsort(prior.max(1), kind="stable"), np.array(rows.answers)
    said, levels = np.full(len(rows), -1), np.zeros(len(rows), int)
    for new in np.split(order, [TRIAL_ROWS, 2 * TRIAL_ROWS])[: 1 + (len(order) >= TRIAL_ROWS + FEWEST_TRIAL_ROWS // 2)]:
        answers, said[new], levels[new] = teacher.answers(model, rows.take(new).items, prior[new])
        tried = np.flatnonzero(said >= 0)
        if len(tried) < FEWEST_TRIAL_ROWS // 2 or model.head.backends.dry_run:
            return True  # the rows themselves will get notes
        right = said[tried] == gold[tried]
        lead = right.mean() - np.mean(prior[tried].argmax(1) == gold[tried]) if np.ptp(prior) else 0
        teacher.set_reliability(Reliability.measured(right, levels[tried].tolist()), right.mean() + lead / 4)
        after = teacher.reliability.posterior(prior[tried], said[tried], levels[tried].tolist())
        gain = np.log(after[np.arange(len(tried)), gold[tried]] / prior[tried, gold[tried]]).sum()
        much_at_stake = (teacher.gains(model, [], model.priors(model.head.sample)) > MOST_GAIN).sum() > 8 * TRIAL_ROWS
        if any(one.failure == CAPPED for one in answers):
            return True
        if gain < NO_GAIN or (gain > CLEAR_GAIN and not much_at_stake):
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
    teacher.raw_answers, teacher.untaught, teacher.source = {}, model, Source.TEACHER
    return bool((said == prior.argmax(1))[said >= 0].mean() >= 1 / classes + LEAST_AGREEMENT * (1 - 1 / classes))
