"""A review in progress: which row comes next, what has been said of each, and the model that refits meanwhile."""

import random
import threading
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from likewise import progress
from likewise.auto.known import Known
from likewise.auto.labelling import first_model, label_items
from likewise.auto.sampler import MAX_ROWS, pick_items
from likewise.errors import InputError
from likewise.job.matching import row_key
from likewise.job.output import Output
from likewise.job.prepare import Job
from likewise.job.result import Result
from likewise.job.run import open_backends
from likewise.job.taught import Taught
from likewise.options import Options
from likewise.predictions import Item, Labelled, Outcome, Prediction, flat
from likewise.review.journal import Journal
from likewise.tables.table import Column
from likewise.targets.labels import MAX_CLASSES, LabelSet, label_key
from likewise.targets.metrics import interval
from likewise.task import Task

QUEUE, REFIT_EVERY = 30, 5
MOST_AUDITED = 2000
MODES = ("label", "audit")


class Session:
    """One model suggests labels, is audited, and labels the written table. Audited rows never teach it."""

    def __init__(self, job: Job, options: Options, journal: Path, output: Path) -> None:
        self.job, self.target, self.output, self.closed = job, job.layout.target, output, options.labels is not None
        self.options = options
        self.journal, self.labels = Journal(journal, job.layout.kind), job.labels
        # Shuffled by row, so that the audit meets a repeated text as often as the table does.
        rows = list(job.open_rows())
        self.audit_order = random.Random(options.seed).sample(rows, len(rows))
        shuffled = list(dict.fromkeys(self.audit_order))
        if not shuffled:
            raise InputError(f"Every row of {job.table.title} has a label or is blank, so there is nothing to review.")
        keys = {step["key"] for step in self.journal.steps}
        sample = shuffled[:MAX_ROWS] + [item for item in shuffled[MAX_ROWS:] if keys and row_key(item) in keys]
        self.items = {row_key(item): item for item in sample}
        for step in self._steps():
            self._answer(step, grow=True)
        self.model = first_model(self._task(), sample, open_backends(job, options))
        self.lock, self._model_lock, self._wanted = threading.RLock(), threading.Lock(), threading.Event()
        self.queue, self.suggestions = list[Item](), dict[Item, Prediction]()
        self._again: list[Item] = []  # the row of an undone step
        self.problem, self._unfitted, self.refitting = "", 0, False
        self._refit()
        threading.Thread(target=self._keep_refitting, daemon=True).start()

    def state(self, mode: str) -> dict[str, Any]:
        with self.lock:
            steps = self._steps()
            done = {self.items[step["key"]] for step in steps}
            # With nothing to offer, labelling takes rows from the end that the audit reaches last.
            order = chain(self.queue, reversed(self.items.values())) if mode == "label" else self.items.values()
            item = next((item for item in chain(self._again, order) if item not in done), None)
            return {
                "title": self.job.table.title,
                "kind": self.job.layout.kind,
                "columns": self.job.layout.texts,
                "labels": self.labels.names,
                "descriptions": self.labels.descriptions,
                "closed": self.closed,
                "row": item and self._show(item, hint=mode == "label"),
                "labelled": len(self.job.task.examples) + len(self._answers("label")),
                "rows": len(self.job.table),
                "recent": [self._recall(step) for step in steps[:-9:-1]],
                "audit": self._audit(steps, done),
                "refitting": self.refitting,
                "problem": self.problem,
            }

    def record(self, key: str, mode: str, label: Any) -> None:
        """`label` is as a cell would hold it, or None to skip the row."""
        with self.lock:
            if key not in self.items:
                raise InputError("That row is not part of this review. Reload the page.")
            step = {"key": key, "mode": mode, "text": self.items[key]} | ({} if label is None else {"label": label})
            self._answer(step, grow=not self.closed)
            self.journal.add(step)
            self._again = []
            self._changed(1)

    def undo(self) -> str | None:
        """The mode of the step that was undone. Its row comes next."""
        with self.lock:
            if not self.journal.steps:
                return None
            step, self.labels = self.journal.undo(), self.job.labels
            self._again = list(filter(None, [self.items.get(step["key"])]))
            for kept in self._steps():  # a label that only the undone step used goes with it
                self._answer(kept, grow=True)
            if len(self.labels.values) < len(self.model.task.labels):
                self.suggestions = {}
            self._changed(REFIT_EVERY)
            return step["mode"]

    def write(self) -> str:
        with self.lock:
            answers, labels, task = self._answers(*MODES), self.labels, self._task()
        if len(labels.values) < 1 + self.target.one_label:
            raise InputError("Label a few rows first, with at least two different labels.")
        self._refit()
        job = self.job
        given = [
            answers.get(item) if known is None else known for item, known in zip(job.items, job.given, strict=True)
        ]
        # The labels also go into the label column, so that the written table is all that a later run needs.
        column = job.layout.label_column(job.table) or Column(job.layout.label, [None] * len(job.table))
        cells = list(column.values())
        for row, item in enumerate(job.items):
            if item in answers and job.given[row] is None and job.chosen[row]:
                cells[row] = self.target.cell(answers[item], item, labels)
        filled = replace(column, cells=cells, from_csv=False)
        columns = [filled if one is column else one for one in job.table.columns]
        table = replace(job.table, columns=columns if job.table.find(column.name) else [*columns, filled])
        job = replace(job, table=table, labels=labels, given=given, taught=Taught.by(task))
        with self._model_lock:
            outcome = Outcome(label_items(self.model, items := job.open_items()), doubted=self.model.head.doubted())
        output = Output.of(job, items, outcome, self.options)
        Result({}, None, output, []).save(self.output)
        return f"Wrote {self.output}: {len(table):,} rows, {output.counts().unsure:,} of them unsure."

    def _steps(self) -> list[dict[str, Any]]:
        return [step for step in self.journal.steps if step["key"] in self.items]

    def _answers(self, *modes: str) -> dict[Item, Any]:
        last = {step["key"]: step for step in self._steps()}.values()
        return {
            self.items[step["key"]]: self._answer(step) for step in last if "label" in step and step["mode"] in modes
        }

    def _task(self) -> Task:
        examples = self.job.task.examples + Labelled.of(self._answers("label").items())
        return replace(
            self.job.task,
            labels=self.labels.names,
            descriptions=self.labels.descriptions,
            examples=examples,
            other=None,
        )

    def _answer(self, step: dict[str, Any], *, grow: bool = False) -> Any:
        def place(name: Any) -> int:
            if self.labels.index(name) is None:
                if not (grow and isinstance(name, str) and label_key(name) and len(self.labels.values) < MAX_CLASSES):
                    raise InputError(f"{name!r} cannot be a label here. Choose one from the list.")
                self.labels = LabelSet([*self.labels.values, name.strip()], [*self.labels.descriptions, ""])
            return self.labels.place(name)

        return self.target.relabelled(self._mark(step), place) if "label" in step else None

    def _mark(self, step: dict[str, Any]) -> Any:
        mark = self.target.parse(step["label"], self.items[step["key"]], lambda: "this row")
        return "" if mark is None else mark

    def _show(self, item: Item, *, hint: bool) -> dict[str, Any]:
        suggestion = self.suggestions.get(item, Prediction()) if hint else Prediction()
        texts = item if isinstance(item, tuple) else [item]
        return {"key": row_key(item), "texts": texts, **self.target.widget(item, suggestion)}

    def _recall(self, step: dict[str, Any]) -> dict[str, Any]:
        text = flat(self.items[step["key"]])
        said = self.target.described(self._mark(step), text) if "label" in step else "skipped"
        return {"text": text[:120], "label": said, "mode": step["mode"]}

    def _audit(self, steps: list[dict[str, Any]], done: set[Item]) -> dict[str, Any]:
        """The interval after each audited row, by the model as it now stands."""
        audited, taught, right, history = (
            self._answers("audit"),
            Taught.of(self._answers("label")),
            0,
            list[list[float]](),
        )
        # A repeated text counts each time that the shuffle meets it, though it is asked about only once.
        for item in takewhile(done.__contains__, self.audit_order[:MOST_AUDITED]):
            said = self.suggestions.get(item, Prediction()).answer
            if item in audited and said is not None and item not in taught and item not in self.job.taught:
                right += said == audited[item]
                history.append([right / (len(history) + 1), *interval(right, len(history) + 1)])
        return {"history": history, "skipped": sum(step["mode"] == "audit" and "label" not in step for step in steps)}

    def _changed(self, steps: int) -> None:
        self._unfitted += steps
        if self._unfitted >= REFIT_EVERY or self.labels.names != self.model.task.labels:
            self._unfitted, self.refitting = 0, True
            self._wanted.set()

    def _refit(self) -> None:
        with self._model_lock, progress.shown(False):
            with self.lock:
                task, done = self._task(), [self.items[step["key"]] for step in self._steps()]
            model = self.model if task == self.model.task else self.model.refit(Known.of(task), task)
            queue = pick_items(model, QUEUE, set(done))
            shown = list(dict.fromkeys([*queue, *self._again, *done, *model.head.sample[: len(done) + QUEUE]]))
            suggestions = dict(zip(shown, model.predict(shown, probabilities=True), strict=True))
            with self.lock:
                self.model, self.queue = model, queue
                self.suggestions = suggestions if len(task.labels) <= len(self.labels.values) else {}

    def _keep_refitting(self) -> None:
        while self._wanted.wait():
            self._wanted.clear()
            try:
                self._refit()
                self.problem = ""
            except Exception as error:  # the labels are safe, and the person can go on without suggestions
                self.problem = f"The model could not refit: {error}"
            self.refitting = self._wanted.is_set()
