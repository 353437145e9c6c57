"""What a journal's events add up to: the set of labels, and the last word on each row."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

from likewise.errors import InputError
from likewise.job.prepare import Job
from likewise.predictions import Item, Labelled
from likewise.review.journal import Event
from likewise.review.texts import Given, Texts, item_of, text_of
from likewise.tables.table import as_text
from likewise.targets.labels import MAX_CLASSES, LabelSet, label_key
from likewise.task import Task

LABEL, AUDIT, CHECK = "label", "audit", "check"  # the modes of a decision


class Decision(NamedTuple):
    event: str
    mode: str
    mark: Any  # with the labels' names; None for a skip
    turn: int


@dataclass
class Ledger:
    """Never changed once it is built, so that other threads may read it."""

    job: Job
    texts: Texts
    closed: bool  # by --labels
    labels: LabelSet
    decisions: dict[Item, Decision] = field(default_factory=dict)  # the latest last
    corrections: dict[Given, Decision] = field(default_factory=dict)  # on the table's own labels, kept or changed
    hidden: dict[Item | Given, Decision] = field(default_factory=dict)  # of both kinds, as under another --where
    proposals: dict[str, dict[str, Any]] = field(default_factory=dict)  # those that are not settled yet, by name
    typical: dict[str, str] = field(default_factory=dict)  # texts of accepted proposals, with the label's name
    renamed: dict[str, str] = field(default_factory=dict)  # today's name for the key of an earlier one
    listed: set[str] = field(default_factory=set)  # keys of labels that stay though no row has them
    unmatched: set[Item] = field(default_factory=set)  # labelled texts that the table no longer has
    outside: int = 0  # rows whose labels are not among --labels
    turns: int = 0

    @classmethod
    def of(cls, job: Job, texts: Texts, events: Iterable[Event], *, closed: bool) -> "Ledger":
        ledger = cls(job, texts, closed, job.labels, listed=set(map(label_key, job.labels.values)))
        for event in events:
            ledger._apply(event)
        for book in (ledger.decisions, ledger.corrections):
            for row in [row for row, decision in book.items() if ledger._unknown(decision.mark)]:
                del book[row]
                ledger.outside += 1
        return ledger

    def after(self, event: Event) -> "Ledger":
        """With one more event, or an InputError if it cannot stand."""
        if self.closed and event.edit and (event.edit.get("to") or self.labels.index(event.edit["name"]) is None):
            raise InputError("--labels fixes the names. Change them there, or start again without it.")
        if any(verdict["name"] not in self.proposals for verdict in event.verdicts):
            raise InputError("Another tab has just settled that proposal. Reload the page.")
        books: dict[str, Any] = {name: one.copy() for name, one in vars(self).items() if isinstance(one, dict | set)}
        new = replace(self, **books)
        new._apply(event)
        for _, decision in islice(new.latest(), len(event.rows)):
            if unknown := new._unknown(decision.mark):
                raise InputError(f"{unknown[0]!r} is not among --labels. Choose one from the list.")
        return new

    def answer(self, mark: Any) -> Any:
        return self.job.layout.target.relabelled(mark, self.labels.place)

    def named(self, answer: Any) -> Any:
        return self.job.layout.target.relabelled(answer, self.labels.names.__getitem__)

    def cell(self, answer: Any, item: Item) -> Any:
        """As the page and the journal have it."""
        return self.job.layout.target.cell(answer, item, LabelSet(self.labels.names, self.labels.descriptions))

    def decision(self, row: Item | Given) -> Decision | None:
        return self.corrections.get(row) if isinstance(row, Given) else self.decisions.get(row)

    def latest(self) -> Iterator[tuple[Item | Given, Decision]]:
        books = reversed(self.decisions.items()), reversed(self.corrections.items())
        return heapq.merge(*books, key=lambda pair: -pair[1].turn)

    def last_word(self, row: Item | Given) -> Any:
        """The person's answer, or else the table's, or else None."""
        if (decision := self.decision(row)) and decision.mark is not None:
            return self.answer(decision.mark)
        return self.in_table(row) if isinstance(row, Given) else None

    def in_table(self, given: Given) -> Any:
        return self.current(self.job.given[self.texts.given[given]])

    def corrected(self, item: Item, answer: Any) -> Any:
        """As `current`, but the person may have changed this row's label."""
        given = self.texts.stated(item, answer) if self.corrections else None
        return self.last_word(given) if given in self.corrections else self.current(answer)

    def current(self, answer: Any) -> Any:
        """One of the job's own answers, after any renaming and merging."""
        names = self.job.labels.names
        return self.job.layout.target.relabelled(answer, lambda place: self.labels.place(self.name_now(names[place])))

    def name_now(self, name: Any) -> str:
        return self.renamed.get(label_key(name), as_text(name))

    def answers(self, *modes: str) -> dict[Item, Any]:
        decided = self.decisions.items()
        return {item: self.answer(one.mark) for item, one in decided if one.mark is not None and one.mode in modes}

    def task(self) -> Task:
        """Audited rows teach nothing."""
        task = self.job.task
        examples = Labelled(task.examples.items, [self.corrected(*example) for example in task.examples])
        source = Labelled(task.source.items, list(map(self.current, task.source.answers)))
        names, descriptions = self.labels.names, self.labels.descriptions
        task = replace(task, labels=names, descriptions=descriptions, examples=examples, source=source, other=None)
        typical = Labelled.of((text, self.answer(self._parsed([name], text))) for text, name in self.typical.items())
        return task.with_examples(Labelled.of(self.answers(LABEL).items()), typical=typical)

    def names_in(self, mark: Any) -> list[str]:
        return [] if mark is None else self.job.layout.target.labels_in(mark)

    def _unknown(self, mark: Any) -> list[str]:
        return [name for name in self.names_in(mark) if self.labels.index(name) is None]

    def _apply(self, event: Event) -> None:
        if event.edit:
            self._edit(**event.edit)
        if not self.closed:
            self.proposals |= {one["name"]: one for one in event.proposals}
        for verdict in event.verdicts:
            self._settle(**verdict)
        for stored in event.rows:
            if not self.texts.like(stored["text"]) and "label" in stored:
                self.unmatched.add(item_of(stored["text"]))
            for row in self.rows_of(stored):
                self._decide(row, stored, event)

    def rows_of(self, stored: dict[str, Any]) -> list[Item | Given]:
        """Those of today's table that one of an event's rows stands for."""
        items, target = self.texts.like(stored["text"]), self.job.layout.target
        if "given" not in stored:
            return items
        return [Given.of(item, self._mark(stored, "given", item), target) for item in items]

    def _decide(self, row: Item | Given, stored: dict[str, Any], event: Event) -> None:
        is_shown, mark = self.texts.shows(row), None
        if "label" in stored:
            mark = self._mark(stored, "label", text_of(row))
            mark = self.job.layout.target.relabelled(mark, self._add if is_shown else as_text)
        own: dict[Any, Decision] = self.corrections if isinstance(row, Given) else self.decisions
        book = own if is_shown else self.hidden
        earlier = book.pop(row, None)
        self.turns += 1
        book[row] = Decision(event.id, event.mode, mark, self.turns)
        self._drop_unused(self.names_in(earlier and earlier.mark))

    def _mark(self, stored: dict[str, Any], name: str, item: Item) -> Any:
        text = item_of(stored["text"])
        mark = self._parsed(stored[name], text)
        return mark if text == item else self.job.layout.target.moved(mark, text, item, "the journal")

    def _parsed(self, cell: Any, text: Item) -> Any:
        mark = self.job.layout.target.parse(cell, text, lambda: "this row")
        if mark is None:
            raise InputError(f"{cell!r} cannot be a label. Give it another name.")
        return mark

    def _settle(self, name: str, to: str = "", description: str = "") -> None:
        """`to` is the label that a proposal becomes or joins, or another proposal that it joins. With none, it goes."""
        proposal = self.proposals.pop(name, None)
        if not (proposal and to):
            return
        if other := self.proposals.get(to):
            typical, share = other["typical"] + proposal["typical"], other["share"] + proposal["share"]
            self.proposals[to] = other | {"typical": typical, "share": share}
            return
        self._edit(to, description=description if self.labels.index(to) is None else None)
        self.typical |= dict.fromkeys(proposal["typical"], self._add(to))

    def _add(self, name: Any) -> str:
        """The label's own spelling. A new one joins the set, unless that is closed."""
        if self.labels.index(name) is None:
            if self.closed:
                return as_text(name)
            self._check(name)
            if len(self.labels.values) >= MAX_CLASSES:
                raise InputError(f"There can be at most {MAX_CLASSES:,} labels. Merge some first.")
            self.labels = self.labels.ending_with(as_text(name).strip())
        return self.labels.names[self.labels.place(name)]

    def _check(self, name: Any) -> None:
        target = self.job.layout.target
        if not label_key(name) or (target.several_labels and len(self._parsed([name], "")) != 1):
            raise InputError(f"{name!r} cannot be a label. Give it another name.")

    def _drop_unused(self, names: list[str]) -> None:
        """A mistyped label goes with the last row that had it."""
        for name in names:
            used = (name in self.names_in(one.mark) for _, one in self.latest())
            if label_key(name) not in self.listed and self.labels.index(name) is not None and not any(used):
                self.labels = _without(self.labels, name)

    def _edit(self, name: str, to: str = "", description: str | None = None) -> None:
        if to and not (self.closed and self.labels.index(to) is None):
            self._rename(name, to)
        name = self._add(to or name)
        self.listed.add(label_key(name))
        if description is not None and (place := self.labels.index(name)) is not None:
            descriptions = self.labels.descriptions
            self.labels = LabelSet(self.labels.values, [*descriptions[:place], description, *descriptions[place + 1 :]])

    def _rename(self, old: str, new: str) -> None:
        """To a name that is taken, it merges the two."""
        self._check(new)
        if (place := self.labels.index(old)) is not None and not self.closed:
            rest, description = _without(self.labels, old), self.labels.descriptions[place]
            if rest.index(new) is None:
                values = [*rest.values[:place], rest.ending_with(new.strip()).values[-1], *rest.values[place:]]
                rest = LabelSet(values, [*rest.descriptions[:place], description, *rest.descriptions[place:]])
            self.labels = rest
        new = self._add(new)

        def rename(name: str) -> str:
            return new if label_key(name) == label_key(old) else name

        self.renamed = {label_key(old): new} | {key: rename(name) for key, name in self.renamed.items()}
        self.typical = {text: rename(name) for text, name in self.typical.items()}
        books: list[dict[Any, Decision]] = [self.decisions, self.corrections, self.hidden]
        for book in books:
            for item, one in book.items():
                if one.mark is not None:
                    book[item] = one._replace(mark=self.job.layout.target.relabelled(one.mark, rename))


def _without(labels: LabelSet, name: str) -> LabelSet:
    moved = labels.ending_with(name)
    return LabelSet(moved.values[:-1], moved.descriptions[:-1])
