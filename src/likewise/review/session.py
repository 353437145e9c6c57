"""A review in progress: which row comes next, what has been said of each, and the model that refits meanwhile."""

import random
import threading
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from likewise import progress
from likewise.api.label import label_job
from likewise.auto.sampler import MAX_ROWS, Advice, Guide
from likewise.encoders.words import split_words
from likewise.errors import InputError
from likewise.job.matching import row_key
from likewise.job.output import answer_cell
from likewise.job.prepare import Job
from likewise.job.run import open_backends
from likewise.job.taught import Taught
from likewise.options import Options
from likewise.review.journal import Journal
from likewise.tables.table import Column
from likewise.targets.labels import MAX_CLASSES, LabelSet, label_key
from likewise.targets.metrics import interval
from likewise.targets.spans import read_spans
from likewise.task import Labelled, Span

QUEUE, REFIT_EVERY, LIKELY = 30, 5, 9
MOST_AUDITED = 2000
MODES = ("label", "audit")


class Session:
    """Audited rows never teach the model here, so the audit stays fair. They do count in the written table."""

    def __init__(self, job: Job, options: Options, journal: Path, output: Path) -> None:
        self.job, self.options, self.output = job, options, output
        self.journal, self.labels = Journal(journal, job.layout.kind), job.labels
        self.entities = job.layout.kind == "entities"
        # Shuffled by row, so that the audit meets a repeated text as often as the table does.
        rows = [
            item
            for item, given, chosen in zip(job.items, job.given, job.chosen, strict=True)
            if item and chosen and given is None
        ]
        rows = random.Random(options.seed).sample(rows, len(rows))
        shuffled = list(dict.fromkeys(rows))
        if not shuffled:
            raise InputError(f"Every row of {job.table.title} has a label or is blank, so there is nothing to review.")
        keys = {step["key"] for step in self.journal.steps}
        self.items = shuffled[:MAX_ROWS] + [item for item in shuffled[MAX_ROWS:] if keys and row_key(item) in keys]
        self.places = {row_key(item): row for row, item in enumerate(self.items)}
        self.audit_order = [self.places[row_key(item)] for item in rows[:MAX_ROWS]]
        for step in self._steps():
            self._answer(step, grow=True)
        self.guide = Guide(job.task, self.items, open_backends(job, options))
        self.lock, self._model_lock, self._wanted = threading.RLock(), threading.Lock(), threading.Event()
        self.advice, self.problem, self._unfitted, self.refitting = Advice([]), "", 0, False
        self._again: int | None = None  # the row of an undone step comes first
        self._refit()
        threading.Thread(target=self._keep_refitting, daemon=True).start()

    def state(self, mode: str) -> dict[str, Any]:
        with self.lock:
            steps = self._steps()
            done = {self.places[step["key"]] for step in steps}
            offered = [*([] if self._again is None else [self._again]), *(self.advice.rows if mode == "label" else [])]
            # With nothing to offer, labelling takes rows from the end that the audit reaches last.
            rest = range(len(self.items)) if mode == "audit" else range(len(self.items) - 1, -1, -1)
            row = next((row for rows in (offered, rest) for row in rows if row not in done), None)
            return {
                "title": self.job.table.title,
                "kind": self.job.layout.kind,
                "columns": self.job.layout.texts,
                "labels": self.labels.names,
                "descriptions": self.labels.descriptions,
                "closed": self.options.labels is not None,
                "row": None if row is None else self._show(row, hint=mode == "label"),
                "labelled": len(self.job.task.examples)
                + sum("label" in step and step["mode"] == "label" for step in steps),
                "rows": len(self.job.table),
                "recent": [self._recall(step) for step in steps[:-9:-1]],
                "audit": self._audit(steps),
                "refitting": self.refitting,
                "problem": self.problem,
            }

    def record(self, key: str, mode: str, label: Any) -> None:
        """`label` is a name, a list of spans, or None to skip the row."""
        with self.lock:
            if key not in self.places:
                raise InputError("That row is not part of this review. Reload the page.")
            step = {"key": key, "mode": mode, "text": self.items[self.places[key]]}
            step |= {} if label is None else {"label": label}
            self._answer(step, grow=self.options.labels is None)
            self.journal.add(step)
            self._again = None
            self._changed(1)

    def undo(self) -> str | None:
        """The mode of the step that was undone."""
        with self.lock:
            if not self.journal.steps:
                return None
            step = self.journal.undo()
            self._again, self.labels = self.places.get(step["key"]), self.job.labels
            for kept in self._steps():  # a label that only the undone step used goes with it
                self._answer(kept, grow=True)
            if len(self.labels.values) < self.advice.classes:
                self.advice = Advice(self.advice.rows)
            self._changed(REFIT_EVERY)
            return step["mode"]

    def write(self) -> str:
        with self.lock:
            answers, labels = {self.items[row]: answer for row, answer in self._answers(MODES).items()}, self.labels
        if len(labels.values) < 2 - self.entities:
            raise InputError("Label a few rows first, with at least two different labels.")
        job, examples = self.job, self.job.task.examples + Labelled(list(answers), list(answers.values()))
        task = replace(job.task, labels=labels.names, descriptions=labels.descriptions, examples=examples)
        given = [
            answers.get(item) if known is None else known for item, known in zip(job.items, job.given, strict=True)
        ]
        # The labels also go into the label column, so that the written table is all that a later run needs.
        column = job.layout.label_column(job.table) or Column(job.layout.label, [None] * len(job.table))
        cells = list(column.values())
        for row, item in enumerate(job.items):
            if item in answers and job.given[row] is None and job.chosen[row]:
                cells[row] = answer_cell(answers[item], item, labels, self.entities)
        filled = replace(column, cells=cells, from_csv=False)
        columns = [filled if one is column else one for one in job.table.columns]
        table = replace(job.table, columns=columns if job.table.find(column.name) else [*columns, filled])
        job = replace(job, table=table, labels=labels, task=task, given=given, taught=Taught.by(task))
        with self._model_lock:
            result = label_job(None, job, replace(self.options, llm="none"), self.output)
        return f"Wrote {self.output}: {result.stats['rows']:,} rows, {result.stats['unsure']:,} of them unsure."

    def _steps(self) -> list[dict[str, Any]]:
        return [step for step in self.journal.steps if step["key"] in self.places]

    def _answers(self, modes: tuple[str, ...]) -> dict[int, Any]:
        last = {step["key"]: step for step in self._steps()}.values()
        return {
            self.places[step["key"]]: self._answer(step) for step in last if "label" in step and step["mode"] in modes
        }

    def _answer(self, step: dict[str, Any], *, grow: bool = False) -> Any:
        def index(name: Any) -> int:
            if self.labels.index(name) is None:
                if not (grow and isinstance(name, str) and label_key(name) and len(self.labels.values) < MAX_CLASSES):
                    raise InputError(f"{name!r} cannot be a label here. Choose one from the list.")
                self.labels = LabelSet([*self.labels.values, name.strip()], [*self.labels.descriptions, ""])
            return self.labels.place(name)

        if "label" not in step:
            return None
        if not self.entities:
            return index(step["label"])
        spans = read_spans(step["label"], self.items[self.places[step["key"]]], "this row") or []
        return tuple(Span(start, end, index(kind)) for start, end, kind in spans)

    def _show(self, row: int, *, hint: bool) -> dict[str, Any]:
        item, advice = self.items[row], self.advice
        shown: dict[str, Any] = {
            "key": row_key(item),
            "texts": item if isinstance(item, tuple) else [item],
            "likely": [],
            "spans": [],
        }
        if self.entities:
            shown["words"] = split_words(item)
            shown["spans"] = (advice.spans or {}).get(row, []) if hint else []
        elif hint and advice.probabilities is not None:
            shares = advice.probabilities[row]
            shown["likely"] = [[int(label), float(shares[label])] for label in (-shares).argsort()[:LIKELY]]
        return shown

    def _recall(self, step: dict[str, Any]) -> dict[str, Any]:
        label = step.get("label")
        said = "skipped" if label is None else f"{len(label)} marked" if self.entities else label
        return {
            "text": " ".join(step["text"] if isinstance(step["text"], list | tuple) else [step["text"]])[:120],
            "label": said,
            "mode": step["mode"],
        }

    def _audit(self, steps: list[dict[str, Any]]) -> dict[str, Any]:
        """The interval after each audited row, by the model as it now stands."""
        advice, right, history = self.advice, 0, list[list[float]]()
        audited, done = self._answers(("audit",)), {self.places[step["key"]] for step in steps}
        # A repeated text counts each time that the shuffle meets it, though it is asked about only once.
        met = [row for row in takewhile(done.__contains__, self.audit_order[:MOST_AUDITED]) if row in audited]
        taught = Taught.of(self.items[row] for row in self._answers(("label",)))
        met = [row for row in met if self.items[row] not in taught and self.items[row] not in self.job.taught]
        for row, answer in ((row, audited[row]) for row in met):
            guess = (
                (advice.spans or {}).get(row) if advice.probabilities is None else advice.probabilities[row].argmax()
            )
            if guess is not None:
                right += int(guess == answer)
                history.append([right / (len(history) + 1), *interval(right, len(history) + 1)])
        return {"history": history, "skipped": sum(step["mode"] == "audit" and "label" not in step for step in steps)}

    def _changed(self, steps: int) -> None:
        self._unfitted += steps
        if self._unfitted >= REFIT_EVERY or len(self.labels.values) != self.advice.classes:
            self._unfitted, self.refitting = 0, True
            self._wanted.set()

    def _refit(self) -> None:
        with self.lock:
            answers, classes = self._answers(("label",)), len(self.labels.values)
            done = [self.places[step["key"]] for step in self._steps()]
            audited = [*self._answers(("audit",)), *range(min(len(self.items), len(done) + QUEUE))]
        with self._model_lock, progress.shown(False):
            advice = self.guide.advise(QUEUE, answers, classes, done, audited)
        with self.lock:
            if classes <= len(self.labels.values):
                self.advice = advice

    def _keep_refitting(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            try:
                self._refit()
                self.problem = ""
            except Exception as error:  # the labels are safe, and the person can go on without suggestions
                self.problem = f"The model could not refit: {error}"
            self.refitting = self._wanted.is_set()
