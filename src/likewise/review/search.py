"""The list of rows: searched, filtered, and with the latest decisions first."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any

from likewise.predictions import Item, Prediction, flat
from likewise.review.fit import Fit
from likewise.review.ledger import Ledger
from likewise.review.texts import Given, key_of, text_of
from likewise.tables.table import as_text


@dataclass(frozen=True)
class Filter:
    words: str = ""
    status: str = ""  # mine, skipped, open or table
    label: str = ""
    below: float | None = None  # a confidence
    column: int | None = None
    value: str = ""  # a part of that column's cell
    most: int = 50
    columns: list[int] = field(default_factory=list)  # to show


def search(wanted: Filter, ledger: Ledger, fit: Fit, blind: Container[Item]) -> dict[str, Any]:
    job, words = ledger.job, wanted.words.casefold().split()
    cells = None if wanted.column is None else job.table.columns[wanted.column].values()
    place, found = ledger.labels.index(wanted.label), list[dict[str, Any]]()
    shown = [(job.table.columns[column].name, job.table.columns[column].values()) for column in wanted.columns]
    for row in _rows(ledger):
        item = job.items[row]
        if words and not all(word in flat(item).casefold() for word in words):
            continue
        if cells is not None and wanted.value.casefold() not in as_text(cells[row]).casefold():
            continue
        named = item if job.given[row] is None else ledger.texts.stated(item, job.given[row])
        status, said = _said(named, ledger, Prediction() if item in blind else fit.suggestion(item))
        if wanted.status not in ("", status):
            continue
        if wanted.label and (said.answer is None or place not in job.layout.target.labels_in(said.answer)):
            continue
        if wanted.below is not None and (said.confidence is None or said.confidence >= wanted.below):
            continue
        if len(found) == wanted.most:
            return {"rows": found, "more": True}
        beside = [[name, as_text(values[row])] for name, values in shown]
        found.append(
            line(named, ledger, said.answer) | {"status": status, "confidence": said.confidence, "columns": beside}
        )
    return {"rows": found, "more": False}


def line(row: Item | Given, ledger: Ledger, answer: Any) -> dict[str, Any]:
    decision, text = ledger.decision(row), flat(text_of(row))
    return {
        "key": key_of(row),
        "text": text[:300],
        "label": "" if answer is None else ledger.job.layout.target.described(ledger.named(answer), text),
        "mode": decision and decision.mode,
        "skipped": bool(decision and decision.mark is None),
    }


def _rows(ledger: Ledger) -> Iterator[int]:
    latest = dict.fromkeys(ledger.texts.place(row) for row, _ in ledger.latest())
    yield from latest
    job = ledger.job
    yield from (row for row, item in enumerate(job.items) if item and job.chosen[row] and row not in latest)


def _said(row: Item | Given, ledger: Ledger, suggestion: Prediction) -> tuple[str, Prediction]:
    decision, said = ledger.decision(row), Prediction(ledger.last_word(row))
    if decision:
        return "skipped" if decision.mark is None else "mine", said
    return ("table", said) if isinstance(row, Given) else ("open", suggestion)
