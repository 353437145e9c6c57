"""A review in progress: it takes events, says what to show next, and refits the model meanwhile."""

import json
import secrets
import threading
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from likewise import progress
from likewise.auto.labelling import first_model
from likewise.auto.sampler import MAX_ROWS
from likewise.errors import InputError
from likewise.job.matching import row_key
from likewise.job.prepare import Job
from likewise.job.run import open_backends
from likewise.options import Options, assignments
from likewise.predictions import Item, Prediction
from likewise.remarks import remark
from likewise.review.audit import Audit
from likewise.review.fit import Fit
from likewise.review.journal import Event, Journal
from likewise.review.ledger import AUDIT, LABEL, Ledger
from likewise.review.search import Filter, line, search
from likewise.review.texts import Texts, item_of
from likewise.review.writing import write
from likewise.tables.table import as_text
from likewise.targets.labels import LabelSet

RECENT = 8


class Session:
    """One model suggests labels, is audited, and labels the written table. Audited rows never teach it."""

    def __init__(self, job: Job, options: Options, journal: Path, output: Path) -> None:
        self.job, self.options, self.output, self.texts = job, options, output, Texts(job)
        if not self.texts.open:
            raise InputError(f"Every row of {job.table.title} has a label or is blank, so there is nothing to review.")
        self.journal = Journal(journal).open(job.layout.kind, job.layout.label)
        self.where = json.dumps(sorted(assignments(options.where, "--where"), key=str), default=str)
        self.ledger = self._replayed()
        self.audit = Audit(job, self.texts, self.journal.events.values(), self.where, options.seed)
        for notice in self._notices():
            remark(notice)
        sample = list(dict.fromkeys([*islice(dict.fromkeys(self.audit.order), MAX_ROWS), *self.ledger.decisions]))
        model = first_model(self.ledger.task(), sample, open_backends(job, options))
        self.fit = Fit.of(model, self.ledger, self.audit.blind(self.ledger))
        self.lock, self._model_lock, self._wanted = threading.RLock(), threading.Lock(), threading.Event()
        self.problem, self.refitting, self._closed = "", False, False
        threading.Thread(target=self._keep_refitting, daemon=True).start()

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self._wanted.set()
            self.journal.close()

    def summary(self, tab: str) -> dict[str, Any]:
        with self.lock:
            job, ledger, fit = self.job, self.ledger, self.fit.under(self.ledger)
            latest = islice(reversed(ledger.decisions.items()), RECENT)
            recent = {item: None if one.mark is None else ledger.answer(one.mark) for item, one in latest}
            events = self.journal.events.values()
            return {
                "title": Path(job.table.title).name,
                "column": job.layout.label,
                "columns": job.table.names,
                "headings": job.layout.texts if job.layout.paired else [],
                "groups": fit.vectors is not None,
                "labels": ledger.labels.names,
                "descriptions": ledger.labels.descriptions,
                "closed": ledger.closed,
                "labelled": sum(item not in job.task.typical for item in job.task.examples.items)
                + sum(one.mark is not None for one in ledger.decisions.values()),
                "rows": len(job.table),
                "recent": [line(item, ledger, Prediction(answer)) for item, answer in recent.items()],
                "undo": next((event.id for event in reversed(events) if self._may_undo(event, tab)), None),
                "audit": self.audit.figures(ledger, {} if fit.model.head.is_blind else fit.suggestions, fit.taught),
                "expected": fit.expected,
                "trend": fit.trend(),
                "refitting": self.refitting,
                "notices": [*self._notices(), *filter(None, [self.problem])],
            }

    def last_mode(self) -> str:
        with self.lock:
            return next((event.mode for event in reversed(self.journal.events.values()) if event.mode), LABEL)

    def card(self, view: str, keys: Sequence[str] = (), columns: Sequence[int] = ()) -> dict[str, Any] | None:
        """The rows with these keys, or else the next for a view: label, group or audit."""
        with self.lock:
            items = list(map(self.texts.named, keys)) or (self._to_audit() if view == AUDIT else self._to_label(view))
            if not items:
                return None
            first, ledger = items[0], self.ledger
            decision = ledger.decisions.get(first)
            mode = decision.mode if decision else AUDIT if view == AUDIT and first in self.audit.sample else LABEL
            is_blind = mode == AUDIT or first in self.audit.blind(ledger)
            suggestion = Prediction() if is_blind else self.fit.under(ledger).suggestion(first)
            self.audit.hinted.update([] if suggestion.answer is None else items)
            return self.job.layout.target.widget(first, suggestion) | {
                "mode": mode,
                "blind": is_blind,
                "labels": ledger.labels.names,
                "rows": [self._row(item, columns) for item in items],
            }

    def search(self, wanted: Filter) -> dict[str, Any]:
        with self.lock:
            ledger, fit, blind = self.ledger, self.fit.under(self.ledger), self.audit.blind(self.ledger)
        return search(wanted, ledger, fit, blind)

    def decide(self, id: str, tab: str, mode: str, rows: Sequence[dict[str, Any]]) -> bool:
        """Each row has its `key`, the event that it goes `over` if any and, unless it is skipped, a `label`.

        False if another tab has decided on one of them since it was shown. Then nothing is kept.
        """
        with self.lock:
            if id in self.journal.ids:
                return True
            stored = []
            for row in rows:
                item = self.texts.named(row["key"])
                earlier = self.ledger.decisions.get(item)
                if (earlier and earlier.event) != row.get("over"):
                    return False
                if mode != (earlier.mode if earlier else mode if item in self.audit.sample else LABEL):
                    raise InputError("That row cannot be decided in this mode. Reload the page.")
                label = {} if row.get("label") is None else {"label": row["label"]}
                stored.append({"key": row["key"], "text": item} | label)
            self._add(Event(id, tab, mode=mode, rows=stored))
            return True

    def edit(self, id: str, tab: str, edit: dict[str, str]) -> None:
        with self.lock:
            if id not in self.journal.ids:
                self._add(Event(id, tab, edit=edit))

    def undo(self, id: str, tab: str, undone: str) -> Event | None:
        """The event that was undone, unless it had been already."""
        with self.lock:
            event = self.journal.events.get(undone)
            if event is None or not self._may_undo(event, tab):
                return None
            self._add(Event(id, tab, undo=undone))
            self.ledger = self._replayed()
            return event

    def write(self) -> str:
        with self._model_lock:
            ledger = self._refit()
            if len(ledger.labels.values) < 1 + self.job.layout.target.one_label:
                raise InputError("Label a few rows first, with at least two different labels.")
            return write(ledger, self.fit, self.options, self.output)

    def _add(self, event: Event) -> None:
        if self._closed:
            raise InputError("This review has stopped. Start it again.")
        ledger = self.ledger.after(event)
        self.journal.add(replace(event, column=self.job.layout.label))
        self.ledger, self.refitting = ledger, True
        self._wanted.set()

    def _replayed(self) -> Ledger:
        return Ledger.of(self.job, self.texts, self.journal.events.values(), closed=self.options.labels is not None)

    def _may_undo(self, event: Event, tab: str) -> bool:
        """Only a tab's own events, and only on rows that it can see."""
        return bool(tab) and event.tab == tab and all(item_of(row["text"]) in self.texts.open for row in event.rows)

    def _notices(self) -> list[str]:
        counts = {
            "whose texts are no longer in the table": len(self.ledger.unmatched),
            "with a label that is not among --labels": self.ledger.outside,
        }
        return [f"Labelled rows {why}: {n:,}. They stay in the journal, unused." for why, n in counts.items() if n]

    def _to_audit(self) -> list[Item]:
        while not (waiting := self.audit.waiting(self.ledger)) and (drawn := self.audit.next_draw(self.ledger)):
            self._add(Event(secrets.token_hex(8), mode=AUDIT, sample=drawn, where=self.where))
            self.audit.sample += drawn
        return waiting[:1]

    def _to_label(self, view: str) -> list[Item]:
        fit, decided = self.fit.under(self.ledger), self.ledger.decisions
        barred = {*decided, *self.audit.blind(self.ledger)}
        for item in chain(fit.queue, reversed(fit.pool), self.texts.open):
            if item not in barred:
                return fit.group(item, barred) if view == "group" else [item]
        return list(islice((item for item in reversed(self.audit.order) if item not in decided), 1))

    def _row(self, item: Item, columns: Sequence[int]) -> dict[str, Any]:
        decision, labels, mine = self.ledger.decisions.get(item), self.ledger.labels, None
        if decision and decision.mark is not None:
            named = LabelSet(labels.names, labels.descriptions)
            mine = self.job.layout.target.cell(self.ledger.answer(decision.mark), item, named)
        beside = (self.job.table.columns[place].take([self.texts.rows[item]]) for place in columns)
        return {
            "key": row_key(item),
            "texts": item if isinstance(item, tuple) else [item],
            "over": decision and decision.event,
            "mine": mine,
            "columns": [[column.name, as_text(column.values()[0])] for column in beside],
        }

    def _refit(self) -> Ledger:
        """Returns what the fit was made from. The caller holds the model's lock."""
        with self.lock:
            ledger, blind = self.ledger, self.audit.blind(self.ledger)
        with progress.shown(False):
            self.fit = Fit.of(self.fit.model, ledger, blind, self.fit)
        return ledger

    def _keep_refitting(self) -> None:
        while self._wanted.wait() and not self._closed:
            self._wanted.clear()
            try:
                with self._model_lock:
                    self._refit()
                self.problem = ""
            except Exception as error:  # the labels are safe, and the person can go on without suggestions
                self.problem = f"The model could not refit: {error}"
            with self.lock:
                self.refitting = self._wanted.is_set()
