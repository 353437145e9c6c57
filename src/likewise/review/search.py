"""The list of rows: searched, filtered, and with the latest decisions first."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Any

from likewise.job.matching import row_key
from likewise.predictions import Item, Prediction, flat
from likewise.review.fit import Fit
from likewise.review.ledger import AUDIT, Ledger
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
        status, said = _said(row, ledger, Prediction() if item in blind else fit.suggestion(item))
        if wanted.status not in ("", status):
            continue
        if wanted.label and (said.answer is None or place not in job.layout.target.labels_in(said.answer)):
            continue
        if wanted.below is not None and (said.confidence is None or said.confidence >= wanted.below):
            continue
        if len(found) == wanted.most:
            return {"rows": found, "more": True}
        beside = [[name, as_text(values[row])] for name, values in shown]
        found.append(line(item, ledger, said) | {"status": status, "columns": beside})
    return {"rows": found, "more": False}


def line(item: Item, ledger: Ledger, said: Prediction) -> dict[str, Any]:
    target, decision, text = ledger.job.layout.target, ledger.decisions.get(item), flat(item)
    mark = None if said.answer is None else target.relabelled(said.answer, ledger.labels.names.__getitem__)
    return {
        "key": row_key(item),
        "text": text[:300],
        "label": "" if mark is None else target.described(mark, text),
        "confidence": said.confidence,
        "audited": bool(decision and decision.mode == AUDIT),
    }


def _rows(ledger: Ledger) -> Iterator[int]:
    latest = dict.fromkeys(ledger.texts.rows[item] for item in reversed(ledger.decisions))
    yield from latest
    job = ledger.job
    yield from (row for row, item in enumerate(job.items) if item and job.chosen[row] and row not in latest)


def _said(row: int, ledger: Ledger, suggestion: Prediction) -> tuple[str, Prediction]:
    given, decision = ledger.job.given[row], ledger.decisions.get(ledger.job.items[row])
    if given is not None:
        return "table", Prediction(ledger.current(given))
    if decision is None:
        return "open", suggestion
    return ("skipped", Prediction()) if decision.mark is None else ("mine", Prediction(ledger.answer(decision.mark)))
