"""`likewise report`: the figures of `shares` and `evaluate`, on one page."""

import random
from pathlib import Path
from typing import Any

from likewise.api.evaluate import score_audit
from likewise.api.shares import remark_on_answers, shares_of
from likewise.calls import ReportOptions
from likewise.errors import InputError
from likewise.evaluation.audits import Audit
from likewise.evaluation.labelled import LabelledTable
from likewise.evaluation.scoring import Scored, own_gold
from likewise.job.layout import open_table
from likewise.remarks import collecting, remark
from likewise.report.table import Measured, write_table_page

MOST_ANSWERS = 20_000  # that correct the shares, which hold a number for each of them and each label


def write_report(file: Path, output: Path, options: ReportOptions) -> None:
    with collecting() as remarks:
        labelled = LabelledTable.read(file, "the table", options, options.gold)
        if not any(labelled.items):
            labelled.layout.need_texts(labelled.table)
        measured = _by_gold(labelled, options) if options.audit is None else _by_audit(labelled, options)
        shares = _shares(labelled, measured)
    write_table_page(labelled, shares, measured, remarks, file.name, output, options)


def _by_audit(labelled: LabelledTable, options: ReportOptions) -> Measured:
    sheet = open_table(options.audit, "--audit", options, options.gold or "label", own=False)
    audit, scored, figures = score_audit(sheet, labelled, options.missing)
    remark_on_answers(labelled, scored.labels, audit, sheet.title)
    return Measured(audit, scored, figures, Path(options.audit).name, by_audit=True)


def _by_gold(labelled: LabelledTable, options: ReportOptions) -> Measured | None:
    """By a column of right answers, if there is one."""
    try:
        gold = own_gold(labelled, options.missing)
        scored = Scored.of(labelled, gold)
    except InputError:
        if options.gold:
            raise
        return None
    rows = random.Random(options.seed).sample(list(scored.gold), min(len(scored.gold), MOST_ANSWERS))
    answers = Audit({row: gold[row] for row in rows}, blank=0, skipped=0, repeated=0, aims={})
    remark_on_answers(labelled, scored.labels, answers, f"the column {labelled.layout.label!r}")
    return Measured(answers, scored, scored.figures(), labelled.layout.label, by_audit=False)


def _shares(labelled: LabelledTable, measured: Measured | None) -> dict[str, Any] | None:
    """The rest of the page is of use without them."""
    try:
        return shares_of(labelled, measured.answers, measured.scored.labels.values) if measured else shares_of(labelled)
    except InputError as error:
        remark(f"There are no shares. {error}")
        return None
