"""Sheets for a person to fill in: `pick` for the rows that teach most, `audit` for a random sample."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from likewise.calls import AuditCall, PickCall, public
from likewise.errors import InputError, listing, suggestion
from likewise.evaluation.audits import AUDIT_KEY, audit_keys
from likewise.evaluation.chances import Chances
from likewise.evaluation.labelled import LabelledTable, without_output
from likewise.evaluation.strata import strata_for, stratified
from likewise.job.layout import Layout
from likewise.job.matching import ROW_KEY, row_keys
from likewise.job.prepare import files_of, read_job
from likewise.predictions import Labelled
from likewise.remarks import remark
from likewise.tables.files import check_output, paths_among, write_table
from likewise.tables.frames import extend_like, library_of, take_like
from likewise.tables.records import to_records
from likewise.tables.table import Column, Table, as_text, folded
from likewise.wording import counted


@dataclass(frozen=True)
class Sheet:
    """Some rows of a table, with a `row_key` and an empty label column."""

    rows: list[int]  # their places in the table
    _data: Any = field(repr=False)
    _kept: Table = field(repr=False)
    _added: list[Column] = field(repr=False)
    _choices: Sequence[Any] = field(repr=False)
    _inputs: Sequence[Path] = field(repr=False)

    @cached_property
    def table(self) -> Any:
        """A frame of the input's library, or else a list of dictionaries."""
        if not library_of(self._data):
            return list(to_records(self._kept.extended(self._added)))
        return extend_like(take_like(self._data, self.rows, self._kept.names), self._kept, self._added)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        file = Path(path).expanduser()
        check_output(file, self._inputs, "sheet", force=force)
        write_table(self._kept.extended(self._added), file, {self._added[-1].name: self._choices}, "sheet")


@public(PickCall)
def pick(call: PickCall) -> Sheet:
    """The `n` rows most worth labelling: rows that cover the table or, once some have labels, unsure ones.

    With `for_`, the rows likeliest to have that label, the likeliest first.
    """
    job = read_job(call.data, call, need_labels=False)
    sought = None if call.for_ is None else job.labels.index(call.for_)
    if call.for_ is not None and sought is None:
        among = f" ({listing(job.labels.names)}).{suggestion(as_text(call.for_), job.labels.names)}"
        raise InputError(
            f"--for names {call.for_!r}, which is not among the labels{among if job.labels.names else '.'} "
            "Label a few rows with it, or name it in --labels."
        )
    task = replace(job.task, examples=Labelled()) if job.task.only_typical and sought is None else job.task
    known = set(task.examples.items) - task.typical
    items = _shuffled([item for item in job.open_items() if item not in known], call, "is unlabelled and has a text")
    from likewise.auto.labelling import first_model
    from likewise.auto.sampler import MAX_ROWS, pick_items
    from likewise.auto.search import likeliest
    from likewise.job.run import open_backends

    backends = open_backends(job, call)
    if sought is None:
        model = first_model(replace(task, other=None), items[: max(MAX_ROWS, call.n)], backends)
        picked = pick_items(model, call.n)
    else:
        picked = likeliest(task, sought, items, call.n, backends)
    first = {item: row for row, item in reversed(list(enumerate(job.items))) if job.chosen[row]}
    rows = [first[item] for item in picked]
    return _sheet(call.data, files_of(call.data, call), job.table, job.layout, rows, job.labels.values)


@public(AuditCall)
def audit(call: AuditCall) -> Sheet:
    """A random sample of the rows that likewise labelled, without what it said of them.

    With `for_`, rows that may have that label are drawn more often. `evaluate` and `shares` allow for that.
    """
    labelled = LabelledTable.read(call.data, "the table", call, call.label)
    rows = _shuffled(labelled.auditable, call, "was labelled by likewise and copies no example")
    labels, aim = labelled.labels, None
    if call.for_ is not None:
        chances = Chances.of(labelled)
        labels, label = chances.labels, chances.need(call.for_)
        aim = labels.names[label], strata_for(chances, label)
        rows = stratified(rows, aim[1], call.n, call.seed)
    rows = rows[: call.n]
    table, keys = without_output(labelled.table), Column(AUDIT_KEY, audit_keys(labelled, rows, aim))
    return _sheet(call.data, paths_among(call.data), table, labelled.layout, rows, labels.values, keys)


def check_count(rows: int) -> None:
    if rows < 1:
        raise InputError(f"-n must be at least 1, not {rows}.")


def _shuffled(candidates: list[Any], call: PickCall | AuditCall, kind: str) -> list[Any]:
    check_count(call.n)
    if not candidates:
        raise InputError(f"No row {kind}, so there is none to choose.")
    if call.n > len(candidates):
        remark(f"Only {counted(len(candidates), 'row')} can be chosen, so the sheet has no more.")
    return random.Random(call.seed).sample(candidates, len(candidates))


def _sheet(
    data: Any, inputs: list[Path], table: Table, layout: Layout, rows: list[int], labels: Sequence[Any], *more: Column
) -> Sheet:
    some, items = table.take(rows), layout.items(table)
    keys = Column(ROW_KEY, row_keys(some, [items[row] for row in rows]))
    label = column.name if (column := layout.label_column(table)) else layout.label
    ticked = [column.name for column in layout.indicator_columns(table)]
    ticked = ticked if len(ticked) == len(layout.indicators) else []  # the answers, in another form
    kept = some.without([label, *ticked, *(name for name in table.names if folded(name) in (ROW_KEY, AUDIT_KEY))])
    return Sheet(
        rows,
        data,
        kept,
        [*more, keys, Column(label, [None] * len(rows))],
        labels if layout.target.one_label else [],
        inputs,
    )
