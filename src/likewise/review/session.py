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
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.job.prepare import Job
from likewise.job.run import open_backends
from likewise.options import Options, assignments
from likewise.predictions import Item, Prediction
from likewise.remarks import remark
from likewise.review.audit import Audit
from likewise.review.cards import card_of, check_card
from likewise.review.fit import Fit
from likewise.review.journal import Event, Journal
from likewise.review.ledger import AUDIT, CHECK, LABEL, Ledger
from likewise.review.proposals import proposal_event, wants_proposals
from likewise.review.search import Filter, line, search
from likewise.review.suspects import Suspects
from likewise.review.texts import Given, Texts
from likewise.review.writing import write

RECENT = 8


class Session:
    """One model suggests labels, is audited, and labels the written table. Audited rows never teach it."""

    def __init__(self, job: Job, options: Options, journal: Path, output: Path) -> None:
        self.job, self.options, self.output, self.texts = job, options, output, Texts(job)
        if not (self.texts.open or self.texts.given):
            raise InputError(f"No row of {job.table.title} has a text to review. Check --text and --where.")
        self.journal = Journal(journal).open(job.layout.kind, job.layout.label)
        self.where = json.dumps(sorted(assignments(options.where, "--where"), key=str), default=str)
        self.ledger = self._replayed()
        self.suspects: Suspects | None = None
        self.audit = Audit(job, self.texts, self.journal.events.values(), self.where, options.seed)
        backends, self._unwritten = open_backends(job, options), list[Event]()
        if wants_proposals(self.ledger, self.journal.events.values()):
            backends.cache.rereads = True
            self._propose(backends)
        for notice in self._notices():
            remark(notice)
        sample = list(dict.fromkeys([*islice(dict.fromkeys(self.audit.order), MAX_ROWS), *self.ledger.decisions]))
        model = first_model(self.ledger.task(), sample, backends)
        self.fit, self._fitted = Fit.of(model, self.ledger, self.audit.blind(self.ledger)), self.ledger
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
            events = self.journal.events.values()
            return {
                "title": Path(job.table.title).name,
                "column": job.layout.label,
                "columns": job.table.names,
                "headings": job.layout.texts if job.layout.paired else [],
                "views": self._views(),
                "proposals": list(ledger.proposals.values()),
                "labels": ledger.labels.names,
                "descriptions": ledger.labels.descriptions,
                "closed": ledger.closed,
                "labelled": sum(item not in job.task.typical for item in job.task.examples.items)
                + sum(one.mark is not None for one in ledger.decisions.values()),
                "rows": len(job.table),
                "recent": [line(row, ledger, ledger.last_word(row)) for row, _ in islice(ledger.latest(), RECENT)],
                "undo": next((event.id for event in reversed(events) if self._may_undo(event, tab)), None),
                "audit": self.audit.figures(ledger, {} if fit.model.head.is_blind else fit.suggestions, fit.taught),
                "expected": fit.expected,
                "trend": fit.trend(),
                "refitting": self.refitting,
                "notices": [*self._notices(), *filter(None, [self.problem])],
            }

    def first_view(self, wanted: str = "") -> str:
        """The one that is wanted, if this table has it. Or else the proposals, or where the person left off."""
        with self.lock:
            last = next((event.mode for event in reversed(self.journal.events.values()) if event.mode), "")
            views, is_new = self._views(), self.ledger.proposals and not last
            return next(view for view in [wanted, "labels" if is_new else last, *views] if view in views)

    def catch_up(self) -> None:
        """Wait for a model that knows every event so far."""
        with self._model_lock:
            self._refit()

    def find_suspects(self) -> None:
        """Once, and only when they are asked for, since it takes some seconds."""
        if self.suspects is None:
            with self._model_lock:
                ledger = self._refit()
                self.suspects = self.suspects or Suspects.of(self.fit.model, ledger)

    def card(self, view: str, keys: Sequence[str] = (), columns: Sequence[int] = ()) -> dict[str, Any] | None:
        """The rows with these keys, or else the next for a view: label, group, audit or check."""
        with self.lock:
            rows, ledger = list(map(self.texts.named, keys)) or self._next(view), self.ledger
            if not rows:
                return None
            if isinstance(rows[0], Given):
                return check_card(rows[0], self.suspects, ledger, columns)
            mode = self._mode(rows[0], view)
            is_blind = mode == AUDIT or rows[0] in self.audit.blind(ledger)
            suggestion = Prediction() if is_blind else self.fit.under(ledger).suggestion(*rows)
            self.audit.hinted.update([] if suggestion.answer is None else rows)
            return card_of(rows, mode, suggestion, ledger, columns) | {"blind": is_blind}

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
                named = self.texts.named(row["key"])
                earlier = self.ledger.decision(named)
                if (earlier and earlier.event) != row.get("over"):
                    return False
                if mode != self._mode(named, mode):
                    raise InputError("That row cannot be decided in this mode. Reload the page.")
                label = {} if row.get("label") is None else {"label": row["label"]}
                stored.append({"key": row["key"]} | self.texts.stored(named) | label)
            self._add(Event(id, tab, mode=mode, rows=stored))
            return True

    def record(self, event: Event) -> None:
        """One that changes the set of labels."""
        with self.lock:
            if event.id not in self.journal.ids:
                self._add(event)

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
        for one in [*self._unwritten, event]:
            self.journal.add(replace(one, column=self.job.layout.label))
            self._unwritten = []
        self.ledger, self.refitting = ledger, True
        self._wanted.set()

    def _propose(self, backends: Backends) -> None:
        """The list waits for the first event, so that a start with the wrong options leaves no journal behind."""
        blind = self.audit.blind(self.ledger)
        event = proposal_event((item for item in self.audit.order if item not in blind), backends)
        self.audit.hinted.update(text for one in event.proposals for text in one["typical"])
        self.ledger, self._unwritten = self.ledger.after(event), [event]

    def _views(self) -> list[str]:
        """Those that this table has a use for."""
        is_open = bool(self.texts.open)
        offered = {LABEL: is_open, "group": is_open and self.fit.groups is not None, AUDIT: is_open}
        offered |= {CHECK: Suspects.possible(self.texts), "rows": True, "labels": True}
        return [view for view, is_offered in offered.items() if is_offered]

    def _mode(self, row: Item | Given, wanted: str) -> str:
        if isinstance(row, Given):
            return CHECK
        earlier = self.ledger.decision(row)
        return earlier.mode if earlier else AUDIT if wanted == AUDIT and row in self.audit.sample else LABEL

    def _replayed(self) -> Ledger:
        return Ledger.of(self.job, self.texts, self.journal.events.values(), closed=self.options.labels is not None)

    def _may_undo(self, event: Event, tab: str) -> bool:
        """Only a tab's own events, and only on rows that it can see."""
        rows = map(self.ledger.rows_of, event.rows)
        return bool(tab) and event.tab == tab and all(any(map(self.texts.shows, some)) for some in rows)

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

    def _next(self, view: str) -> list[Item | Given]:
        if view == CHECK:
            suspect = self.suspects and self.suspects.first_waiting(self.ledger)
            return [suspect] if suspect else []
        return self._to_audit() if view == AUDIT else self._to_label(view)

    def _to_label(self, view: str) -> list[Item]:
        fit, decided = self.fit.under(self.ledger), self.ledger.decisions
        barred = {*decided, *self.audit.blind(self.ledger)}
        groups = fit.groups if view == "group" else None
        for item in chain(groups.queue if groups else fit.queue, reversed(fit.pool), self.texts.open):
            if item not in barred:
                return groups.around(item, barred) if groups else [item]
        return list(islice((item for item in reversed(self.audit.order) if item not in decided), 1))

    def _refit(self) -> Ledger:
        """Returns what the fit was made from. The caller holds the model's lock."""
        with self.lock:
            ledger, blind = self.ledger, self.audit.blind(self.ledger)
        if ledger is not self._fitted:
            with progress.shown(False):
                self.fit, self._fitted = Fit.of(self.fit.model, ledger, blind, self.fit), ledger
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
