"""Put groups of rows to the LLM, each with its shortlist and its demonstrations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from likewise.auto.head.classes import FEW_LABELS
from likewise.auto.head.stacked import rank_within
from likewise.auto.model import Model
from likewise.auto.teachers.groups import Group, group_rows
from likewise.llms.protocol import LLM, Choice
from likewise.predictions import LLM as BY_LLM
from likewise.predictions import Failure, Item, Note, Prediction, flat
from likewise.targets.classes import ClassForm, predictions_of, probabilities_in
from likewise.targets.forms import shorten
from likewise.task import Task

ROW_WORDS, DEMONSTRATION_WORDS = 200, 50
CUE = "\nLabel:"
SURE_ROWS_PER_LABEL = 20
DEMONSTRATIONS_OF_FEW = 3
LISTED_EXAMPLES, LISTED_WORDS = 5, 30


@dataclass(frozen=True)
class Evidence:
    """`scores` is rows x labels x 2: log P(label | text), and log P(text | label)."""

    scores: np.ndarray
    offered: np.ndarray
    failures: list[Failure | None]

    @classmethod
    def empty(cls, rows: int, classes: int) -> "Evidence":
        return cls(np.zeros((rows, classes, 2)), np.zeros((rows, classes), bool), [None] * rows)

    @classmethod
    def mean(cls, several: Sequence["Evidence"]) -> "Evidence":
        """Of several askings of the same rows. A row fails only if it failed in all."""
        counts = np.sum([one.offered for one in several], axis=0)
        scores = np.sum([one.scores for one in several], axis=0) / np.maximum(counts, 1)[..., None]
        failures = [None if some.any() else failure for some, failure in zip(counts, several[0].failures, strict=True)]
        return cls(scores, counts > 0, failures)

    @property
    def answered(self) -> np.ndarray:
        return np.asarray(self.offered.any(1))

    def __add__(self, other: "Evidence") -> "Evidence":
        scores, offered = np.vstack([self.scores, other.scores]), np.vstack([self.offered, other.offered])
        return Evidence(scores, offered, self.failures + other.failures)

    def predictions(
        self, task: Task, items: Sequence[Item], priors: Sequence[Prediction], after: np.ndarray, confidence: np.ndarray
    ) -> list[Prediction]:
        """`after` holds the probabilities in the light of this evidence."""
        found, form = predictions_of(after, confidence, BY_LLM, np.zeros(len(items), bool)), row_form(task)
        return [
            Prediction(failure=failure) if failure else replace(one, notes=cut_notes(form, item, prior))
            for item, prior, one, failure in zip(items, priors, found, self.failures, strict=True)
        ]


def cut_notes(form: ClassForm, item: Item, prior: Prediction) -> Note:
    return prior.notes & Note.CUT or (Note.CUT_FOR_LLM if form.note(item) else Note.NONE)


@dataclass(frozen=True)
class Pool:
    """The demonstrations: people's rows, and each label's surest rows of the table (LPL)."""

    items: list[Item]
    labels: np.ndarray
    vectors: np.ndarray
    real: np.ndarray  # a person's label, and no pseudo-label

    @classmethod
    def of(cls, model: Model) -> "Pool":
        real, taught = model.head.labelled, set(model.head.labelled.items)
        free = [item for item in model.head.sample if item not in taught]
        probabilities = probabilities_in(model.priors(free), len(model.task.labels))
        order = np.argsort(-probabilities.max(1), kind="stable")[: (probabilities.max(1) > 0.5).sum()]
        sure = order[rank_within(probabilities[order].argmax(1)) < SURE_ROWS_PER_LABEL]
        items = [*real.items, *(free[row] for row in sure)]
        labels = np.r_[np.array(real.answers, int), probabilities[sure].argmax(1)]
        return cls(items, labels, model.head.vectors(items), np.arange(len(items)) < len(real))


def row_form(task: Task) -> ClassForm:
    return ClassForm(task, ROW_WORDS, CUE, "\n\n")


@dataclass(frozen=True)
class Shortlister:
    task: Task
    llm: LLM
    pool: Pool

    @property
    def few(self) -> bool:
        return len(self.task.labels) <= FEW_LABELS

    def ask(self, items: Sequence[Item], vectors: np.ndarray, probabilities: np.ndarray) -> Evidence:
        groups = self.groups(probabilities)
        choices = [self.choice(group, items, vectors) for group in groups]
        evidence = collect(self.llm, groups, choices, len(items), len(self.task.labels))
        if self.llm.scores_text and not self.few and not self.task.paired:
            self._score_texts(items, evidence)
        return evidence

    def groups(self, probabilities: np.ndarray) -> list[Group]:
        sharing = self.llm.sharing
        if self.few:  # no row may be its own demonstration, so a group must leave some of the pool outside it
            sharing = replace(sharing, options=FEW_LABELS, rows=min(sharing.rows, max(1, len(self.pool.items) // 3)))
        # By name, so that the order in which the labels were listed cannot move the LLM.
        groups = group_rows(probabilities, sharing)
        return [Group(group.rows, sorted(group.labels, key=self.task.labels.__getitem__)) for group in groups]

    def demonstrations(self, group: Group, items: Sequence[Item], vectors: np.ndarray) -> list[list[int]]:
        """For each label offered, its places in the pool: people's first, then by nearness to the group."""
        count = DEMONSTRATIONS_OF_FEW if self.few else self.llm.sharing.demonstrations
        members, centre, picks = {items[row] for row in group.rows}, vectors[group.rows].mean(0), []
        for label in group.labels:
            places = np.flatnonzero(self.pool.labels == label)
            ranked = places[
                np.argsort(-2.0 * self.pool.real[places] - self.pool.vectors[places] @ centre, kind="stable")
            ]
            picks.append(
                [i for i in ranked[: count + len(members)].tolist() if self.pool.items[i] not in members][:count]
            )
        return picks

    def choice(self, group: Group, items: Sequence[Item], vectors: np.ndarray) -> Choice:
        picks = self.demonstrations(group, items, vectors)
        shown = [[self.pool.items[i] for i in some] for some in picks]
        return make_choice(self.task, self.llm, group.labels, shown, [items[row] for row in group.rows])

    def _score_texts(self, items: Sequence[str], evidence: Evidence) -> None:
        """How likely is the text as the next in a list of a label's examples? One list serves all rows."""
        lists = [
            np.flatnonzero(self.pool.labels == label)[: LISTED_EXAMPLES + 1] for label in range(len(self.task.labels))
        ]

        def listing(label: int, item: str) -> str:
            others = [text for i in lists[label] if (text := self.pool.items[i]) != item][:LISTED_EXAMPLES]
            lines = "".join(f"- {shorten(text, LISTED_WORDS)}\n" for text in others)
            return f'Examples of "{spoken(self.task)[label]}":\n{lines}-'

        rows, labels = (places.tolist() for places in evidence.offered.nonzero())
        pairs = [
            (listing(c, items[r]), f" {shorten(items[r], LISTED_WORDS)}") for r, c in zip(rows, labels, strict=True)
        ]
        evidence.scores[rows, labels, 1] = [sum(logprobs) for logprobs in self.llm.logprob(pairs)]


def spoken(task: Task) -> Sequence[str]:
    """Labels with spaces for underscores, which take fewer tokens, unless that makes two the same."""
    names = [" ".join(name.replace("_", " ").split()) for name in task.labels]
    return names if all(names) and len(set(names)) == len(names) else task.labels


def make_choice(
    task: Task,
    llm: LLM,
    labels: Sequence[int],
    shown: Sequence[Sequence[Item]],
    rows: Sequence[Item],
    chat: bool = False,
) -> Choice:
    """`shown` has each label's demonstrations, best first. They are interleaved, best last, and shed to fit."""
    form = row_form(replace(task, labels=spoken(task)))
    brief = replace(form, words=DEMONSTRATION_WORDS * (2 if task.paired else 1))
    few = len(task.labels) <= FEW_LABELS
    # Among many labels, bare demonstrations serve a small model better than an instruction does.
    listed = few or bool(task.instruction) or any(task.descriptions[label] for label in labels) or not all(shown)
    bare = "Text: " if not listed else ""
    texts = tuple(form.show(row).removeprefix(bare) for row in rows)
    for depth in range(max(map(len, shown)), -1, -1):
        turns = [
            (some[d], label)
            for d in reversed(range(depth))
            for label, some in zip(labels, shown, strict=True)
            if d < len(some)
        ]
        context = form.instruction(labels) if listed or not depth else ""
        context += "".join(brief.demonstration(item, label).removeprefix(bare) for item, label in turns)
        if llm.fits(context + max(texts, key=len) + CUE, 48):
            break
    return Choice(context, texts, tuple(form.task.labels[label] for label in labels), CUE, listed or not depth, chat)


def collect(llm: LLM, groups: Sequence[Group], choices: Sequence[Choice], rows: int, classes: int) -> Evidence:
    evidence = Evidence.empty(rows, classes)
    for group, answers in zip(groups, llm.choose(choices), strict=True):
        for row, answer in zip(group.rows, answers, strict=True):
            evidence.failures[row] = answer.failure
            if not answer.failure:
                evidence.scores[row, group.labels, 0] = log_softmax(answer.scores)
                evidence.offered[row, group.labels] = True
    return evidence


def tokens_a_row(items: Sequence[Item], classes: int) -> float:
    """Roughly what a local LLM computes for a row like these."""
    some = items[:200] or [""]
    row, shown = (
        np.mean([len(shorten(flat(item), words)) / 4 for item in some]) for words in (ROW_WORDS, DEMONSTRATION_WORDS)
    )
    return float(row + 10 + (0 if classes <= FEW_LABELS else 10 * (shown + 7)))
