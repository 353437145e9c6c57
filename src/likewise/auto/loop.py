"""The one loop: ask about the rows that gain most, add the answers to what is known, and refit."""

import math
from dataclasses import replace

import numpy as np

from likewise.auto.model import Model, Teacher
from likewise.predictions import CAPPED


def teach(model: Model, teacher: Teacher, budget: int, share: float, *, thrifty: bool) -> Model:
    """At most `budget` rows of the sample are asked; if `thrifty`, only while they gain enough to pay for themselves.

    Beyond the sample, a teacher that does not know what pays is asked about the least sure `share` of the rows.
    """
    model, sample = replace(model, teacher=teacher, least_gain=teacher.least_gain * thrifty), model.head.sample
    priors, step = model.priors(sample), teacher.batch * math.ceil(budget / teacher.rounds / teacher.batch)
    beyond = model.least_gain or thrifty * _least_gain(model, teacher, teacher.gains(model, sample, priors), share)
    while places := model.worth_asking(sample, priors, min(step, budget), model.known.asked):
        if thrifty and model.known.asked and len(places) < teacher.batch / 3:
            break
        items, budget = [sample[place] for place in places], budget - len(places)
        answers = teacher.ask(model, items, [priors[place] for place in places])
        known = model.known.with_answers(items, answers, teacher.source)
        model = model.refit(known) if any(one.answer is not None for one in answers) else replace(model, known=known)
        if all(one.failure not in (None, CAPPED) for one in answers):
            break
        priors = model.priors(sample) if budget else priors
    return replace(teacher.finish(model), least_gain=beyond)


def _least_gain(model: Model, teacher: Teacher, gains: np.ndarray, share: float) -> float:
    if not len(gains):  # as in a Classifier that was fitted on labelled rows alone
        rows, predictions = model.head.held_out()
        gains = teacher.gains(model, rows.items, predictions)
    return max(0.0, float(np.quantile(gains, 1 - share))) if len(gains) and share < 1 else 0.0
