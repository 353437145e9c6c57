"""What a journal's events add up to: the set of labels, and the last word on each row."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from likewise.errors import InputError
from likewise.job.prepare import Job
from likewise.predictions import Item, Labelled
from likewise.review.journal import Event
from likewise.review.texts import Texts, item_of
from likewise.tables.table import as_text
from likewise.targets.labels import MAX_CLASSES, LabelSet, label_key
from likewise.task import Task

LABEL, AUDIT = "label", "audit"


class Decision(NamedTuple):
    event: str
    mode: str
    mark: Any  # with the labels' names; None for a skip


@dataclass
class Ledger:
    """Never changed once it is built, so that other threads may read it."""

    job: Job
    texts: Texts
    closed: bool  # by --labels
    labels: LabelSet
    decisions: dict[Item, Decision] = field(default_factory=dict)  # the latest last
    hidden: dict[Item, Decision] = field(default_factory=dict)  # on rows that are not open, as under another --where
    renamed: dict[str, str] = field(default_factory=dict)  # today's name for the key of an earlier one
    listed: set[str] = field(default_factory=set)  # keys of labels that stay though no row has them
    unmatched: set[Item] = field(default_factory=set)  # labelled texts that the table no longer has
    outside: int = 0  # rows whose labels are not among --labels

    @classmethod
    def of(cls, job: Job, texts: Texts, events: Iterable[Event], *, closed: bool) -> "Ledger":
        ledger = cls(job, texts, closed, job.labels, listed=set(map(label_key, job.labels.values)))
        for event in events:
            ledger._apply(event)
        for item, decision in list(ledger.decisions.items()):
            if ledger._unknown(decision.mark):
                del ledger.decisions[item]
                ledger.outside += 1
        return ledger

    def after(self, event: Event) -> "Ledger":
        """With one more event, or an InputError if it cannot stand."""
        if self.closed and event.edit and (event.edit.get("to") or self.labels.index(event.edit["name"]) is None):
            raise InputError("--labels fixes the names. Change them there, or start again without it.")
        new = replace(self, decisions=dict(self.decisions), hidden=dict(self.hidden))
        new.renamed, new.listed = dict(self.renamed), set(self.listed)
        new._apply(event)
        for row in event.rows:
            if unknown := new._unknown(new.decisions[row["text"]].mark):
                raise InputError(f"{unknown[0]!r} is not among --labels. Choose one from the list.")
        return new

    def answer(self, mark: Any) -> Any:
        return self.job.layout.target.relabelled(mark, self.labels.place)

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
        examples, source = (
            Labelled(rows.items, list(map(self.current, rows.answers))) for rows in (task.examples, task.source)
        )
        names, descriptions = self.labels.names, self.labels.descriptions
        task = replace(task, labels=names, descriptions=descriptions, examples=examples, source=source, other=None)
        return task.with_examples(Labelled.of(self.answers(LABEL).items()))

    def names_in(self, mark: Any) -> list[str]:
        return [] if mark is None else self.job.layout.target.labels_in(mark)

    def _unknown(self, mark: Any) -> list[str]:
        return [name for name in self.names_in(mark) if self.labels.index(name) is None]

    def _apply(self, event: Event) -> None:
        if event.edit:
            self._edit(**event.edit)
        for row in event.rows:
            text = item_of(row["text"])
            if not self.texts.like(text) and "label" in row:
                self.unmatched.add(text)
            for item in self.texts.like(text):
                mark = self._mark(row["label"], text, item) if "label" in row else None
                book = self.decisions if item in self.texts.open else self.hidden
                earlier = book.pop(item, None)
                book[item] = Decision(event.id, event.mode, mark)
                self._drop_unused(self.names_in(earlier and earlier.mark))

    def _mark(self, cell: Any, text: Item, item: Item) -> Any:
        target = self.job.layout.target
        mark = target.parse(cell, text, lambda: "this row")
        if mark is None:
            raise InputError(f"{cell!r} cannot be a label. Give it another name.")
        mark = mark if text == item else target.moved(mark, text, item, "the journal")
        return target.relabelled(mark, self._add if item in self.texts.open else as_text)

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
        if not label_key(name) or (target.several_labels and len(target.parse([name], "", lambda: "this row")) != 1):
            raise InputError(f"{name!r} cannot be a label. Give it another name.")

    def _drop_unused(self, names: list[str]) -> None:
        """A mistyped label goes with the last row that had it."""
        for name in names:
            used = (name in self.names_in(one.mark) for one in reversed(self.decisions.values()))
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
        for book in (self.decisions, self.hidden):
            for item, one in book.items():
                if one.mark is not None:
                    book[item] = one._replace(mark=self.job.layout.target.relabelled(one.mark, rename))


def _without(labels: LabelSet, name: str) -> LabelSet:
    moved = labels.ending_with(name)
    return LabelSet(moved.values[:-1], moved.descriptions[:-1])
