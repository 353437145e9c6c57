"""Step 5, with a few labels and no examples: the debiased LLM leads, and the head learns from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.auto.head.inference import probabilities_of
from likewise.auto.head.stacking import log_likelihood
from likewise.auto.teachers.debias import Correction, fit_to_labels, fit_to_table
from likewise.auto.teachers.groups import Group
from likewise.auto.teachers.shortlists import DEMONSTRATIONS_OF_FEW, Evidence, collect, make_choice
from likewise.llms.protocol import LLM
from likewise.targets.forms import flat
from likewise.task import Item, Task

TRIAL_ROWS = 60  # of the source, over all labels
IDEAL_WORDS = (9, 29)  # long enough to show a label, and cheap
HEAD_WEIGHT = 0.3


@dataclass(frozen=True)
class Leading:
    """All rows see the same demonstrations, so that the LLM's bias is the same for all and can be measured."""

    task: Task
    llm: LLM
    shown: list[list[Item]]
    chat: bool = True
    correction: Correction | None = None

    def ask(self, items: Sequence[Item]) -> Evidence:
        labels, size = list(range(len(self.task.labels))), self.llm.sharing.rows
        groups = [Group(list(range(len(items))[start : start + size]), labels) for start in range(0, len(items), size)]
        choices = [
            make_choice(self.task, self.llm, labels, self.shown, [items[i] for i in g.rows], self.chat) for g in groups
        ]
        return collect(self.llm, groups, choices, len(items), len(labels))

    def corrected(self, evidence: Evidence, witness: np.ndarray) -> "Leading":
        answered = evidence.answered
        logits = witness[answered] if len(self.task.source) else None
        return replace(self, correction=fit_to_table(evidence.scores[answered, :, 0], self.correction, logits))

    def logits(self, evidence: Evidence) -> np.ndarray:
        scores = evidence.scores[..., 0]
        return self.correction(scores) if self.correction else scores

    def combine(self, evidence: Evidence, logits: np.ndarray) -> np.ndarray:
        return probabilities_of(np.where(evidence.offered, self.logits(evidence) + HEAD_WEIGHT * logits, logits))

    def advise(self, items: Sequence[Item], vectors: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, Evidence]:
        evidence = self.ask(items)
        return self.combine(evidence, logits), evidence


def lead(task: Task, llm: LLM, seed: int) -> Leading:
    """The source gives the demonstrations, and shows the LLM's bias and whether its chat template helps."""
    by_label: list[list[Item]] = [[] for _ in task.labels]
    for row in np.random.default_rng(seed).permutation(len(task.source))[:20_000]:
        by_label[task.source.answers[row]].append(task.source.items[row])
    by_label = [sorted(dict.fromkeys(items), key=_awkwardness) for items in by_label]
    leading = Leading(task, llm, [items[:DEMONSTRATIONS_OF_FEW] for items in by_label])
    each = min(TRIAL_ROWS // len(by_label), min(map(len, by_label)) - DEMONSTRATIONS_OF_FEW)
    if each < 4:
        return leading
    items = [
        item for turn in zip(*(some[DEMONSTRATIONS_OF_FEW:][:each] for some in by_label), strict=True) for item in turn
    ]
    labels, best = np.tile(np.arange(len(by_label)), each), -np.inf
    for chat in (True, False):
        evidence = replace(leading, chat=chat).ask(items)
        scores, known = evidence.scores[evidence.answered, :, 0], labels[evidence.answered]
        if len(known) > len(items) / 2:
            correction = fit_to_labels(scores, known)
            if (fit := log_likelihood(correction(scores), known) / len(known)) > best:
                leading, best = replace(leading, chat=chat, correction=correction), fit
    return leading


def _awkwardness(item: Item) -> int:
    words = len(flat(item).split())
    return max(IDEAL_WORDS[0] - words, words - IDEAL_WORDS[1], 0)
