"""Prompts for a served model: a part that never changes, then demonstrations for one group of rows, then its rows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from likewise.auto.codes import is_code
from likewise.auto.teachers.shortlists import DEMONSTRATION_WORDS, ROW_WORDS, spoken
from likewise.llms.protocol import LLM, Choice
from likewise.llms.served.budget import estimate_tokens
from likewise.predictions import Item, Labelled
from likewise.targets.forms import Form
from likewise.task import Task

MOST_ROWS, MOST_ROW_TOKENS = 64, 4000  # in one request; models lose track of more
ANSWER_TOKENS = 14  # that a row's answer takes
FIXED_TOKENS, MOST_FIXED = 2000, 4  # for demonstrations of every label: in all, and of one label
NEAR_SHARE, MOST_NEAR = 0.75, 2  # demonstrations for a group: per row, and of one label
NONE_FITS = "none of these fits"


class Demonstrations:
    def __init__(self, task: Task, rows: Labelled, vectors: np.ndarray) -> None:
        self.rows, self.vectors, self.places = rows, vectors, defaultdict[int, list[int]](list)
        for place, answer in enumerate(rows.answers):
            for label in task.target.labels_in(answer):
                self.places[label].append(place)

    def nearest(self, label: int, vector: np.ndarray | None = None) -> list[tuple[Item, Any]]:
        """The label's rows, by nearness to the vector or else to their own middle."""
        if not (places := self.places[label]):
            return []
        closeness = self.vectors[places] @ (self.vectors[places].sum(0) if vector is None else vector)
        return list(self.rows.take(np.array(places)[np.argsort(-closeness, kind="stable")]))


@dataclass(frozen=True)
class Prompter:
    task: Task
    llm: LLM
    fixed: dict[int, list[tuple[Item, Any]]]  # each label's demonstrations in the unchanging part
    lists_all: bool = True  # whether all the labels fit in the window
    batch: int = MOST_ROWS

    @classmethod
    def of(cls, task: Task, llm: LLM, people: Demonstrations, items: Sequence[Item]) -> "Prompter":
        """As many typical examples as are worth their tokens, then as many rows like these as the window holds."""
        labels, bare = range(len(task.labels)), cls(task, llm, {})
        typical = {label: people.nearest(label) for label in labels}
        one_each = sum(estimate_tokens(bare._demonstration(*row)) for some in typical.values() for row in some[:1])
        affordable, spare = FIXED_TOKENS // max(1, one_each), len(people.rows) // 3 // len(labels)  # the rest try it
        usual = max(1, min(affordable, spare, MOST_FIXED))
        for depth in range(usual, -1, -1):  # a coded name means nothing without two examples
            fixed = {label: typical[label][: max(depth, 2 * bool(depth) * bare._is_coded(label))] for label in labels}
            if llm.fits(2 * (prompter := replace(bare, fixed=fixed)).opening):
                break
        else:
            prompter = replace(bare, lists_all=False)
        row = max(map(prompter.shown, items[:3] or [""]), key=len)
        tokens = np.mean([estimate_tokens(prompter.shown(item)) for item in items[:200] or [""]]) + 4
        batch = int(np.clip(MOST_ROW_TOKENS // tokens, 1, MOST_ROWS))
        opening, room = prompter.opening * (1 + (not prompter.lists_all)), 1.3 * (1 + NEAR_SHARE) * tokens + 48
        while batch > 1 and not llm.fits(opening + row, int(batch * room * (1 if prompter.lists_all else 2))):
            batch = batch * 7 // 8
        return replace(prompter, batch=batch)

    @cached_property
    def names(self) -> Sequence[str]:
        return spoken(self.task)

    @cached_property
    def opening(self) -> str:
        """The unchanging part, which a provider's prefix cache can keep."""
        task, noun = self.task, self.task.noun
        stated = f"You are labelling the {noun}s of a table. Give each {noun} {task.target.form.wanted}."
        stated += f" {task.instruction.strip()}" if task.instruction else ""
        stated += " Examples show how the labels are used here. Follow them where a name could be read in several ways."
        return f"{stated}\n\n{self._listing(range(len(task.labels))) if self.lists_all else ''}"

    @cached_property
    def shown_items(self) -> set[Item]:
        return {item for some in self.fixed.values() for item, _ in some}

    def shown(self, item: Item) -> str:
        return self._form(ROW_WORDS).show(item).removeprefix("Text: ")

    def choice(
        self,
        items: Sequence[Item],
        vectors: np.ndarray,
        probabilities: np.ndarray,
        pool: Demonstrations,
        labels: Sequence[int],
    ) -> Choice:
        """Each row's two likeliest labels bring their nearest examples, which separate near labels."""
        near: dict[int, list[tuple[Item, Any]]] = {label: [] for label in labels}
        barred, room = {*items, *self.shown_items}, round(NEAR_SHARE * len(items)) + 2
        likeliest = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
        for row in np.argsort(probabilities.max(1), kind="stable").tolist():
            for label in likeliest[row].tolist():
                if label in near and len(near[label]) < MOST_NEAR and sum(map(len, near.values())) < room:
                    new = (one for one in pool.nearest(label, vectors[row]) if one[0] not in barred)
                    near[label] += islice(new, 1)
                    barred.update(item for item, _ in near[label])
        lines = [f"{self._demonstration(*row)}\n" for some in near.values() for row in some]
        context = (
            self.opening
            if self.lists_all
            else self.opening + self._listing(labels) + f"{NONE_FITS}: for a row that needs another label\n"
        )
        context += "\nMore examples, near the rows below:\n" + "".join(lines) if lines else ""
        options = (*(self.names[label] for label in labels), *([] if self.lists_all else [NONE_FITS]))
        return Choice(
            context,
            tuple(map(self.shown, items)),
            options,
            question=self.opening,
            several=self.task.target.several_labels,
        )

    def pages(self, probabilities: np.ndarray) -> list[list[int]]:
        """The labels to offer a group in turn, the likeliest first. Where all fit, that is one list."""
        if self.lists_all:
            return [list(range(len(self.names)))]
        order, size = np.argsort(-probabilities.max(0), kind="stable").tolist(), len(self.names)
        while size > 2 and not self.llm.fits(2 * (self.opening + self._listing(order[:size]))):
            size = size * 3 // 4
        return [sorted(order[start : start + size]) for start in range(0, len(order), size)]

    def _listing(self, labels: Sequence[int]) -> str:
        lines = ["The labels:"]
        for label in labels:
            description = " ".join(self.task.descriptions[label].split())
            lines.append(self.names[label] + (f": {description}" if description else ""))
            lines += [self._demonstration(*row, under=label) for row in self.fixed.get(label, [])]
        return "\n".join(lines) + "\n"

    def _is_coded(self, label: int) -> bool:
        """A needless example costs only a few tokens, so a doubtful name counts as a code."""
        return not self.task.descriptions[label] and is_code(self.names[label], if_in_doubt=True)

    def _demonstration(self, item: Item, answer: Any, under: int | None = None) -> str:
        """Under its only label, a row needs no more."""
        form = self._form(DEMONSTRATION_WORDS * (1 + self.task.paired))
        quoted = json.dumps(form.show(item).removeprefix("Text: "), ensure_ascii=False)
        return f"- {quoted}" if answer == under else f"- {quoted} is: {form.written(item, answer)}"

    def _form(self, words: int) -> Form:
        return self.task.target.form(replace(self.task, labels=self.names), words)
