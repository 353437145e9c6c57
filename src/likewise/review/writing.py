"""The table that a review writes: the person's labels as `given`, and the audited model's on the other rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from likewise.auto.labelling import label_items
from likewise.job.output import Output
from likewise.job.result import Result
from likewise.options import Options
from likewise.predictions import Item, Outcome
from likewise.review.fit import Fit
from likewise.review.ledger import AUDIT, LABEL, Ledger
from likewise.review.texts import Given
from likewise.tables.table import Column, Table, as_text
from likewise.targets.labels import LabelSet


def write(ledger: Ledger, fit: Fit, options: Options, path: Path) -> str:
    job, answers = ledger.job, ledger.answers(LABEL, AUDIT)
    given = [
        answers.get(item) if known is None else ledger.corrected(item, known)
        for item, known in zip(job.items, job.given, strict=True)
    ]
    job = replace(job, table=_filled(ledger, options), labels=ledger.labels, given=given, taught=fit.taught)
    items = job.open_items()
    output = Output.of(job, items, Outcome(label_items(fit.model, items), doubted=fit.model.head.doubted()), options)
    result = Result({}, None, output, [], remarks=[])
    result.save(path)
    done = f"Wrote {path}: {len(job.table):,} rows, {output.counts().unsure:,} of them unsure."
    return " ".join([done, *result.remarks])


def _filled(ledger: Ledger, options: Options) -> Table:
    """With the labels in the label column too, so that the written table is all that a later run needs."""
    job, layout, decisions = ledger.job, ledger.job.layout, ledger.hidden | ledger.decisions | ledger.corrections
    column = layout.label_column(job.table) or Column(layout.label, [None] * len(job.table))
    cells = list(column.values())
    for row, own in enumerate(layout.marks(job.table, column, job.items, options.missing)):
        item = job.items[row]
        given = None if own is None else Given.of(item, own, layout.target)
        if job.given[row] is not None:  # it may come from --examples
            given = ledger.texts.stated(item, job.given[row])
        if given and (correction := decisions.get(given)) and correction.mark is not None:
            cells[row] = _cell(correction.mark, item, ledger)
        elif own is not None:
            if any(ledger.name_now(name) != as_text(name) for name in ledger.names_in(own)):
                cells[row] = _cell(layout.target.relabelled(own, ledger.name_now), item, ledger)
        elif item in decisions and decisions[item].mark is not None and job.given[row] is None:
            cells[row] = _cell(decisions[item].mark, item, ledger)
    filled, old = replace(column, cells=cells, from_csv=False), job.table.find(column.name)
    columns = [filled if one is old else one for one in job.table.columns]
    return replace(job.table, columns=columns if old else [*columns, filled])


def _cell(mark: Any, item: Item, ledger: Ledger) -> Any:
    """A row outside --where may have labels that this review does not."""
    labels: LabelSet = ledger.labels
    for name in ledger.names_in(mark):
        labels = labels.ending_with(name) if labels.index(name) is None else labels
    target = ledger.job.layout.target
    return target.cell(target.relabelled(mark, labels.place), item, labels)
