"""A debiased local LLM, for few labels and no examples. It leads a weak head, and must earn a say beside a good one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.auto.head.calibration import Calibration, probabilities_of
from likewise.auto.head.classes import RidgeHead
from likewise.auto.head.reading import ReaderHead
from likewise.auto.head.stacking import log_likelihood
from likewise.auto.known import Source
from likewise.auto.model import Model, Teacher
from likewise.auto.reader_choice import follows_topic
from likewise.auto.teachers.agreement import agrees, surest_rows
from likewise.auto.teachers.debias import Correction, fit_to_labels, fit_to_table
from likewise.auto.teachers.groups import Group
from likewise.auto.teachers.shortlists import DEMONSTRATIONS_OF_FEW, Evidence, collect, make_choice, tokens_a_row
from likewise.llms.protocol import LLM
from likewise.predictions import LLM as BY_LLM
from likewise.predictions import Item, Prediction, flat
from likewise.targets.classes import predictions_of, probabilities_in
from likewise.task import Task

TRIAL_ROWS = 60  # of the source, over all labels
IDEAL_WORDS = (9, 29)  # long enough to show a label, and cheap
HEAD_WEIGHT = 0.3
ORDERS = 3  # of the labels, in which each row is asked
BESIDE_A_GOOD_HEAD = Calibration(0.4, -0.25)  # two logits are added, and they largely repeat each other


@dataclass
class ZeroShotTeacher(Teacher):
    """All rows see the same demonstrations, so that the LLM's bias is the same for all and can be measured."""

    task: Task
    llm: LLM
    shown: list[list[Item]]
    leads: bool = True
    chat: bool = True
    correction: Correction | None = None
    calibration: Calibration | None = None  # set once the table has corrected the bias

    def evidence(self, items: Sequence[Item]) -> Evidence:
        """A small LLM leans to a place in the list. So labels take each place in turn, however they were listed."""
        labels = sorted(range(len(self.task.labels)), key=self.task.labels.__getitem__)
        turns = min(ORDERS, len(labels))
        starts = [turn * len(labels) // turns for turn in range(turns)]
        return Evidence.mean([self._in_order(items, labels[start:] + labels[:start]) for start in starts])

    def _in_order(self, items: Sequence[Item], labels: list[int]) -> Evidence:
        size, shown = self.llm.sharing.rows, [self.shown[label] for label in labels]
        groups = [Group(list(range(len(items))[start : start + size]), labels) for start in range(0, len(items), size)]
        choices = [
            make_choice(self.task, self.llm, labels, shown, [items[i] for i in g.rows], self.chat) for g in groups
        ]
        return collect(self.llm, groups, choices, len(items), len(labels))

    def gains(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> np.ndarray:
        """At first a random part of the table, since the LLM's bias is measured on it."""
        if model.known.asked:
            return super().gains(model, items, priors)
        return 1 - np.argsort(np.random.default_rng(model.head.backends.seed).permutation(len(items))) / max(
            1, len(items)
        )

    def ask(self, model: Model, items: Sequence[Item], priors: Sequence[Prediction]) -> list[Prediction]:
        evidence, by_head = self.evidence(items), np.log(probabilities_in(priors, len(self.task.labels)) + 1e-300)
        scores, answered = evidence.scores[..., 0], evidence.answered
        if answered.any() and not self.calibration:
            witness = by_head[answered] if len(self.task.source) else None
            self.correction, self.calibration = fit_to_table(scores[answered], self.correction, witness), Calibration()
            if not self.leads:  # an equal say for both
                scale = _spread(by_head[answered]) / _spread(scores[answered] + self.correction.offsets)
                self.correction, self.calibration = replace(self.correction, scale=scale), BESIDE_A_GOOD_HEAD
        by_llm = self.correction(scores) if self.correction else scores
        after = probabilities_of(by_llm + (HEAD_WEIGHT if self.leads else 1) * by_head)
        return evidence.predictions(self.task, items, priors, after, (self.calibration or Calibration())(after))

    def finish(self, model: Model) -> Model:
        """The refitted head has its say too. It never saw a held-out answer, so agreement stands in for accuracy."""
        head, classes, entries = model.head, len(self.task.labels), model.known.from_source(self.source)
        if not (entries and self.leads and isinstance(head, RidgeHead)):
            return model
        items, said = [entry.item for entry in entries], [model.known.asked[entry.item] for entry in entries]
        after = probabilities_in(said, classes) * probabilities_in(head.predict(items), classes) ** HEAD_WEIGHT
        after /= after.sum(1, keepdims=True)
        agreement, chance = (head.agreed.sum() + 7) / (len(head.agreed) + 10), 1 / classes
        self.calibration, self.error_rate = Calibration.to_mean(after, agreement), 1 - float(agreement)
        by_head = chance + (agreement - chance) * (1 + (agreement - chance) / (1 - chance)) / 2
        head = replace(head, calibration=Calibration.to_mean(head.probabilities[: len(head.sample)], by_head))
        found = predictions_of(after, self.calibration(after), BY_LLM, np.zeros(len(items), bool))
        found = [replace(new, notes=old.notes) for new, old in zip(found, said, strict=True)]
        return replace(model, head=head, known=model.known.with_answers(items, found, self.source))


def _spread(logits: np.ndarray) -> float:
    return float(np.maximum(logits - logits.max(1, keepdims=True), -30).std()) + 1e-6


def zero_shot_teacher(model: Model, llm: LLM) -> ZeroShotTeacher | None:
    """None for an LLM that gets wrong what a good head is surest of."""
    teacher, head = _prompted(model, llm), model.head
    if not (isinstance(head, ReaderHead) or (isinstance(head, RidgeHead) and follows_topic(head))):
        return teacher
    items, probabilities = surest_rows(model)
    if items and not head.backends.dry_run:
        evidence = teacher.evidence(items)
        scores = evidence.scores[evidence.answered, :, 0]
        if len(scores) and not agrees(fit_to_table(scores, None, None)(scores), probabilities[evidence.answered]):
            return None
    return replace(teacher, leads=False, source=Source.TEACHER_AND_HEAD)


def _prompted(model: Model, llm: LLM) -> ZeroShotTeacher:
    """The source gives the demonstrations, and shows the LLM's bias and whether its chat template helps."""
    task, by_label = model.task, [list[Item]() for _ in model.task.labels]
    for item, label in task.source.take(
        np.random.default_rng(model.head.backends.seed).permutation(len(task.source))[:20_000]
    ):
        by_label[label].append(item)
    by_label = [sorted(dict.fromkeys(items), key=_awkwardness) for items in by_label]
    shown, price = [items[:DEMONSTRATIONS_OF_FEW] for items in by_label], tokens_a_row(model.head.sample, 0)
    teacher = ZeroShotTeacher(task, llm, shown, price=price * min(ORDERS, len(shown)), source=Source.TEACHER, rounds=1)
    each = min(TRIAL_ROWS // len(by_label), min(map(len, by_label)) - DEMONSTRATIONS_OF_FEW)
    if each < 4:
        return teacher
    items = [
        item for turn in zip(*(some[DEMONSTRATIONS_OF_FEW:][:each] for some in by_label), strict=True) for item in turn
    ]
    labels, best = np.tile(np.arange(len(by_label)), each), -np.inf
    for chat in (True, False):
        evidence = replace(teacher, chat=chat).evidence(items)
        scores, known = evidence.scores[evidence.answered, :, 0], labels[evidence.answered]
        if len(known) > len(items) / 2:
            correction = fit_to_labels(scores, known)
            if (fit := log_likelihood(correction(scores), known) / len(known)) > best:
                teacher, best = replace(teacher, chat=chat, correction=correction), fit
    return teacher


def _awkwardness(item: Item) -> int:
    words = len(flat(item).split())
    return max(IDEAL_WORDS[0] - words, words - IDEAL_WORDS[1], 0)
