"""The one loop: ask about the rows that gain most, add the answers to what is known, and refit."""

from dataclasses import replace

import numpy as np

from likewise.auto.model import Model, Teacher


def teach(model: Model, teacher: Teacher, budget: int, share: float) -> Model:
    """At most `budget` rows of the sample are asked. Beyond it, about `share` of the rows will seem worth asking."""
    model, sample = replace(model, teacher=teacher), model.head.sample
    priors, step = model.priors(sample), -(-budget // teacher.rounds)
    least_gain = _least_gain(model, teacher, teacher.gains(model, sample, priors), share)
    while places := model.worth_asking(sample, priors, min(step, budget)):
        items, budget = [sample[place] for place in places], budget - len(places)
        answers = teacher.ask(model, items, [priors[place] for place in places])
        model = model.refit(model.known.with_answers(items, answers, teacher.source))
        priors = model.priors(sample) if budget else priors
    return replace(teacher.finish(model), least_gain=least_gain)


def _least_gain(model: Model, teacher: Teacher, gains: np.ndarray, share: float) -> float:
    if not len(gains):  # as in a Classifier that was fitted on labelled rows alone
        rows, predictions = model.head.held_out()
        gains = teacher.gains(model, rows.items, predictions)
    return max(0.0, float(np.quantile(gains, 1 - share))) if len(gains) and share < 1 else 0.0
