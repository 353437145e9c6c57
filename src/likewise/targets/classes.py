"""One label for each row."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from likewise import predictions
from likewise.errors import InputError
from likewise.llms.protocol import LLM, Answer, Choice
from likewise.predictions import Item, Note, Prediction
from likewise.tables.table import as_text
from likewise.targets import metrics
from likewise.targets.base import Target
from likewise.targets.forms import Form, Reading
from likewise.targets.labels import LabelSet

LIKELY = 9  # labels that the review page suggests


def predictions_of(
    probabilities: np.ndarray, confidence: np.ndarray, decided_by: str, cut: np.ndarray
) -> list[Prediction]:
    firsts = probabilities.argmax(1)
    seconds = np.where(np.arange(probabilities.shape[1]) == firsts[:, None], -1, probabilities).argmax(1)
    ranked = np.c_[firsts, seconds].tolist()
    return [
        Prediction(best, sure, second, decided_by, Note.CUT if was_cut else Note.NONE, None, row)
        for (best, second), sure, was_cut, row in zip(ranked, confidence.tolist(), cut, probabilities, strict=True)
    ]


def soft_targets(rows: Sequence[Prediction], classes: int) -> np.ndarray:
    """For a network to learn from: each row's confidence on its answer, and half of the doubt on its runner-up."""
    sure = np.array([row.confidence or 0.0 for row in rows], np.float32)
    seconds = np.array([row.answer if row.runner_up is None else row.runner_up for row in rows], int)
    places, answers = np.arange(len(rows)), np.array([row.answer for row in rows], int)
    targets = np.repeat((1 - sure)[:, None] / (classes - 1), classes, axis=1)
    targets[seconds != answers] /= 2
    targets[places, seconds] += np.minimum((1 - sure) / 2, 0.9 * sure)
    targets[places, answers] = sure
    return targets


def probabilities_in(rows: Sequence[Prediction], classes: int) -> np.ndarray:
    return np.array([row.probabilities for row in rows]).reshape(len(rows), classes)


def likeliest(suggestion: Prediction) -> list[list[float]]:
    likely = [] if suggestion.answer is None else (-suggestion.probabilities).argsort()[:LIKELY].tolist()
    return [[label, float(suggestion.probabilities[label])] for label in likely]


def reading_of(answer: Answer, decided_by: str = predictions.LLM, best: int | None = None) -> Reading:
    """From log-probabilities. Among several labels that tie for second place, none is the runner-up."""
    if answer.best is None:
        return Reading(failure=answer.failure)
    best = answer.best if best is None else best
    logprobs = np.array(answer.scores) - np.logaddexp.reduce(answer.scores)
    probabilities = np.exp(logprobs)
    second, *rest = (int(label) for label in np.argsort(-probabilities, kind="stable") if label != best)
    runner_up = None if rest and probabilities[second] == probabilities[rest[0]] else second
    likelihood, entropy = math.exp(answer.scores[best]), float(-probabilities @ logprobs)
    return Reading(
        best, float(probabilities[best]), runner_up, decided_by, Note.NONE, None, probabilities, likelihood, entropy
    )


class ClassForm(Form):
    @property
    def strata(self) -> int:
        return len(self.task.labels)

    def stratum(self, answer: int) -> int:
        return answer

    def instruction(self, labels: Sequence[int] | None = None) -> str:
        return f"{self._own_words()}Label each {self.task.noun} as one of: {self._options(labels)}.{self.gap}"

    def written(self, item: Item, answer: int) -> str:
        return self.task.labels[answer]

    def probe(self, item: Item, answer: int | None = None) -> str:
        short, adjective = self.shortened(item), "" if answer is None else f"{self.task.labels[answer]} "
        quoted = f'"{short}"' if isinstance(short, str) else f'"{short[0]}" and "{short[1]}"'
        options = ", ".join(self.task.labels)
        return f"Which label does the {adjective}{self.task.noun} {quoted} have? Options: {options}. Answer:"

    def ask(self, llm: LLM, contexts: Sequence[str], items: Sequence[Item]) -> list[Reading]:
        options = tuple(self.task.labels)
        choices = [
            Choice(context, (self.show(item),), options, self.cue, first_token=True)
            for context, item in zip(contexts, items, strict=True)
        ]
        return [reading_of(answers[0]) for answers in llm.choose(choices)]


class Classes(Target):
    name, columns, metric, form, one_label = "classes", ("label",), "accuracy", ClassForm, True

    def parse(self, cell: Any, item: Item, where: Callable[[], str]) -> Any:
        if isinstance(cell, list) and len(cell) <= 1:  # as doccano writes one label, or none
            cell = cell[0] if cell else None
        if isinstance(cell, list | dict):
            raise InputError(
                f"The label in {where()} is a {type(cell).__name__}. "
                "For several labels a row, add --multi; for spans, add --entities."
            )
        return None if cell == "[]" else cell

    def labels_in(self, mark: Any) -> list[Any]:
        return [mark]

    def relabelled(self, mark: Any, new_label: Callable[[Any], Any]) -> Any:
        return new_label(mark)

    def cell(self, answer: int, item: Item, labels: LabelSet) -> Any:
        return labels.values[answer]

    def described(self, mark: Any, text: str) -> str:
        return as_text(mark)

    def figures(self, predicted: Sequence[Any], gold: Sequence[Any], items: Sequence[Item]) -> dict[str, Any]:
        pairs = Counter(zip(gold, predicted, strict=True))
        right = sum(count for (truth, guess), count in pairs.items() if truth == guess)
        classes = metrics.per_class(predicted, gold)
        return {
            "accuracy": right / len(gold),
            "interval": metrics.interval(right, len(gold)),
            "macro_f1": metrics.macro_f1(classes),
            "classes": classes,
            "confusion": pairs,
        }

    def probabilities(self, prediction: Prediction, labels: int) -> Any:
        """The likeliest label has the calibrated confidence. The others share the rest as the model would."""
        best, sure = (
            prediction.runner_up if prediction.answer is None else prediction.answer,
            prediction.confidence or 0,
        )
        given = np.ones(labels) if prediction.probabilities is None else prediction.probabilities + 1e-12
        found = np.pad(given, (0, labels - len(given)))  # --other may come on top
        found[best] = 0
        found *= (1 - sure) / found.sum()
        if found.max() >= sure:  # flattened, so that none passes the answer
            even = (1 - sure) / (labels - 1)
            found = even + (found - even) * max(0, sure - 1e-3 - even) / max(found.max() - even, 1e-9)
        found[best] = sure
        return found

    def widget(self, item: Item, suggestion: Prediction) -> dict[str, Any]:
        return {"widget": "one", "likely": likeliest(suggestion)}


CLASSES = Classes()
