"""An LLM as the teacher of several labels a row. Its word on each label is weighed against the head's probability."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit

from likewise.auto.head.link import SetRule, fit_logistic
from likewise.auto.known import Source
from likewise.auto.model import Model, Teacher
from likewise.auto.teachers.batches import ask_in_groups, prompter_for, terms
from likewise.auto.teachers.prompts import Prompter
from likewise.auto.teachers.shortlists import DEMONSTRATION_WORDS, ROW_WORDS, cut_notes, spoken
from likewise.llms.protocol import LLM, Choice
from likewise.predictions import CAPPED, Failure, Item, Prediction
from likewise.predictions import LLM as BY_LLM
from likewise.targets.classes import ClassForm, probabilities_in
from likewise.targets.multi import indicators

TRIAL_ROWS, FEWEST_TRIAL_ROWS = 64, 16
GAIN_FOR_A_SAY = 8.0  # in log-likelihood on the trial, over the head alone
DOUBTED_LABELS = 4  # of a row, that a local model is asked about

Evidence = tuple[np.ndarray, list[Failure | None]]  # rows x labels x sources, and each row's failure


@dataclass
class SetTeacher(Teacher):
    weights: np.ndarray  # of the head's log-odds, then of each source of evidence
    spread: np.ndarray  # how far a trial may move each
    rule: SetRule = field(default=SetRule(0.5))

    @abstractmethod
    def evidence(self, model: Model, items: Sequence[Item], prior: np.ndarray) -> Evidence: ...

    def features(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> Evidence:
        prior = probabilities_in(priors, len(model.task.labels)).clip(1e-4, 1 - 1e-4)
        evidence, failures = self.evidence(model, items, prior)
        return np.dstack([logit(prior), evidence]), failures

    def ask(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> list[Prediction]:
        features, failures = self.features(model, items, priors)
        found = self.rule.predictions(expit(features @ self.weights), BY_LLM, np.zeros(len(items), bool))
        form = ClassForm(model.task, ROW_WORDS)
        return [
            Prediction(failure=failure) if failure else replace(one, notes=cut_notes(form, item, prior))
            for item, prior, one, failure in zip(items, priors, found, failures, strict=True)
        ]


@dataclass(kw_only=True)
class ServedSetTeacher(SetTeacher):
    prompter: Prompter

    def evidence(self, model: Model, items: Sequence[Item], prior: np.ndarray) -> Evidence:
        """Whether it names a label or not, and whether it does so with less than high sureness."""
        answers = ask_in_groups(model, self.prompter, items, prior, np.minimum(prior, 1 - prior).sum(1))
        named = indicators([one.labels for one in answers], prior.shape[1]).toarray()
        is_unsure = np.array([one.level in (1, 2) for one in answers])[:, None]
        return np.dstack([named, 1 - named, (2 * named - 1) * is_unsure]), [one.failure for one in answers]


@dataclass(kw_only=True)
class LocalSetTeacher(SetTeacher):
    llm: LLM

    def evidence(self, model: Model, items: Sequence[Item], prior: np.ndarray) -> Evidence:
        """Its log-odds of yes for each row's least certain labels, and its bias toward yes."""
        asked, choices = np.zeros(prior.shape, bool), {}
        np.put_along_axis(asked, np.argsort(np.abs(prior - 0.5), axis=1)[:, :DOUBTED_LABELS], True, axis=1)
        form, brief = ClassForm(model.task, ROW_WORDS), ClassForm(model.task, DEMONSTRATION_WORDS)
        barred, names = set(items), spoken(model.task)
        for label in np.flatnonzero(asked.any(0)).tolist():
            rows = [(item, label in answer) for item, answer in model.head.labelled if item not in barred]
            turns = zip(*([row for row in rows if row[1] is has][:2] for has in (False, True)), strict=False)
            about = f" ({model.task.descriptions[label]})" if model.task.descriptions[label] else ""
            context = f'{model.task.instruction} Does the label "{names[label]}"{about} apply?\n\n'.lstrip()
            context += "".join(
                f"{brief.show(item)}\nApplies: {'yes' if has else 'no'}\n\n" for turn in turns for item, has in turn
            )
            shown = tuple(form.show(items[row]) for row in np.flatnonzero(asked[:, label]).tolist())
            choices[label] = Choice(context, shown, ("no", "yes"), "\nApplies:")
        odds, failures = np.zeros(prior.shape), list[Failure | None]([None] * len(items))
        for label, answers in zip(choices, self.llm.choose(list(choices.values())), strict=True):
            for row, answer in zip(np.flatnonzero(asked[:, label]), answers, strict=True):
                failures[row] = failures[row] or answer.failure
                odds[row, label] = 0 if answer.failure else answer.scores[1] - answer.scores[0]
        return np.dstack([odds, asked]), failures


def set_teacher(model: Model, llm: LLM) -> SetTeacher | None:
    """It starts from the weights of a strong served model, or of a small local one, and a trial moves them."""
    teacher: SetTeacher
    shown: set[Item] = set()
    if llm.scores_text:
        teacher = LocalSetTeacher(
            np.array([1, 0.5, 0]), np.array([0.1, 0.7, 0.7]), llm=llm, price=30.0 * DOUBTED_LABELS
        )
    else:
        prompter = prompter_for(model, llm)
        weights, spread = np.array([0.4, 3.5, -3.5, -1]), np.array([0.4, 2.5, 2.5, 1])
        teacher, shown = (
            ServedSetTeacher(weights, spread, prompter=prompter, **terms(model, prompter)),
            prompter.shown_items,
        )
    teacher.source = Source.TEACHER
    rows, priors = model.head.held_out()
    places = [place for place, item in enumerate(rows.items) if item not in shown][:TRIAL_ROWS]
    if len(places) < FEWEST_TRIAL_ROWS:
        return teacher
    features, failures = teacher.features(model, rows.take(places).items, [priors[place] for place in places])
    answered = np.array([failure is None for failure in failures])
    if answered.sum() < FEWEST_TRIAL_ROWS or CAPPED in failures or model.head.backends.dry_run:
        return teacher
    features, truth = (
        features[answered],
        indicators(rows.take(places).answers, len(model.task.labels)).toarray()[answered] > 0,
    )
    teacher.weights = fit_logistic(features.reshape(truth.size, -1), truth.ravel(), teacher.weights, teacher.spread)
    before, after = expit(features[..., 0]), expit(features @ teacher.weights)
    teacher.rule = SetRule.fit(after, truth)
    teacher.error_rate = 1 - float((teacher.rule.choose(after) == truth).all(1).mean())
    gain = np.log(np.where(truth, after, 1 - after) + 1e-9).sum() - np.log(np.where(truth, before, 1 - before)).sum()
    return teacher if gain >= GAIN_FOR_A_SAY else None
