"""Sheets for a person to fill in: `pick` for the rows that teach most, `audit` for a random sample."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from likewise import progress as progress_display
from likewise.api.label import read_job
from likewise.errors import InputError
from likewise.evaluation.audits import AUDIT_KEY, audit_keys
from likewise.evaluation.labelled import LabelledTable
from likewise.job.layout import Layout
from likewise.job.matching import ROW_KEY, row_keys
from likewise.job.output import OUTPUT_COLUMNS
from likewise.options import Options
from likewise.remarks import collecting, remark
from likewise.tables.files import check_output, paths_among, write_table
from likewise.tables.frames import extend_like, library_of, take_like
from likewise.tables.records import to_records
from likewise.tables.table import Column, Table, folded
from likewise.targets.labels import gather_labels
from likewise.task import Item

NOT_FOR_PICKING = ["min_confidence", "save", "method", "set", "llm", "llm_rows", "base_url", "concurrency", "context"]


@dataclass(frozen=True)
class Sheet:
    """Some rows of a table, with a `row_key` and an empty label column."""

    rows: list[int]  # their places in the table
    _data: Any = field(repr=False)
    _kept: Table = field(repr=False)
    _added: list[Column] = field(repr=False)
    _choices: Sequence[Any] = field(repr=False)

    @cached_property
    def table(self) -> Any:
        """A frame of the input's library, or else a list of dictionaries."""
        if not library_of(self._data):
            return list(to_records(self._kept.extended(self._added)))
        return extend_like(take_like(self._data, self.rows, self._kept.names), self._kept, self._added)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        file = Path(path).expanduser()
        check_output(file, paths_among(self._data), "sheet", force=force)
        write_table(self._kept.extended(self._added), file, {self._added[-1].name: self._choices}, "sheet")


def pick(data: Any, /, n: int, *, progress: bool = False, **options: Any) -> Sheet:
    """The `n` rows most worth labelling: rows that cover the table or, once some have labels, unsure ones."""
    with progress_display.shown(progress), collecting():
        chosen = Options.of(options, NOT_FOR_PICKING)
        job = read_job(data, chosen, need_labels=False)
        known = set(job.task.examples.items)
        items = _sample(
            [item for item in job.open_items() if item not in known], n, chosen.seed, "is unlabelled and has a text"
        )
        from likewise.auto.sampler import MAX_ROWS, Guide
        from likewise.job.run import open_backends

        items = items[: max(MAX_ROWS, n)]
        advice = Guide(job.task, items, open_backends(job, chosen)).advise(n, {}, len(job.task.labels))
        first = {item: row for row, item in reversed(list(enumerate(job.items))) if job.chosen[row]}
        rows = [first[items[i]] for i in advice.rows]
        return _sheet(data, job.table, job.layout, job.items, rows, [] if chosen.entities else job.labels.values)


def audit(
    data: Any,
    /,
    n: int,
    *,
    text: Any = None,
    pair: Any = None,
    label: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    seed: int = 0,
) -> Sheet:
    """A random sample of the rows that likewise labelled, without what it said of them."""
    labelled = LabelledTable.read(
        data, "the table", Options(text=text, pair=pair, label=label, encoding=encoding), sheet
    )
    table, layout = labelled.table, labelled.layout
    rows = _sample(labelled.auditable, n, seed, "was labelled by likewise and copies no example")[:n]
    marks = [] if layout.kind == "entities" else [mark for mark in labelled.predicted if mark is not None]
    keys = Column(AUDIT_KEY, audit_keys(labelled, rows))
    return _sheet(
        data, _without_output(table), layout, layout.items(table), rows, gather_labels([], marks).values, keys
    )


def _without_output(table: Table) -> Table:
    """Earlier runs' predictions would give the answer away too. `note_previous` may be the user's own."""
    earlier = tuple(f"{name}_previous" for name in OUTPUT_COLUMNS if name != "note")
    return table.without(
        name for name in table.names if folded(name) in OUTPUT_COLUMNS or folded(name).startswith(earlier)
    )


def _sample(candidates: list[Any], n: int, seed: int, kind: str) -> list[Any]:
    """The candidates, shuffled."""
    if n < 1:
        raise InputError(f"-n must be at least 1, not {n}.")
    if not candidates:
        raise InputError(f"No row {kind}, so there is none to choose.")
    if n > len(candidates):
        remark(f"Only {len(candidates):,} rows can be chosen, so the sheet has them all.")
    return random.Random(seed).sample(candidates, len(candidates))


def _sheet(
    data: Any,
    table: Table,
    layout: Layout,
    items: list[Item | None],
    rows: list[int],
    labels: Sequence[Any],
    *more: Column,
) -> Sheet:
    some = table.take(rows)
    keys = Column(ROW_KEY, row_keys(some, [items[row] for row in rows]))
    label = column.name if (column := layout.label_column(table)) else layout.label
    kept = some.without([label, *(name for name in table.names if folded(name) in (ROW_KEY, AUDIT_KEY))])
    return Sheet(rows, data, kept, [*more, keys, Column(label, [None] * len(rows))], labels)
