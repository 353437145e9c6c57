"""`likewise.evaluate`."""

from typing import Any

from likewise.calls import EvaluateCall, public
from likewise.errors import InputError
from likewise.evaluation.aimed import aimed_figures
from likewise.evaluation.audits import Audit, read_audit
from likewise.evaluation.labelled import LabelledTable
from likewise.evaluation.scoring import NAME_GOLD, Scored, own_gold
from likewise.job.layout import open_table
from likewise.remarks import remark, remarks_so_far
from likewise.tables.table import Table, as_text


@public(EvaluateCall)
def evaluate(call: EvaluateCall) -> dict[str, Any]:
    """Score `predicted` against the gold column, skipping given rows and their copies.

    With `against`, `data` is an audit sheet. Accuracy is over rows with a prediction; `coverage` is their share.
    A sheet that was aimed at a label gives only the accuracy and, under `for`, that label's figures.
    """
    if not 0 < call.precision < 1:
        raise InputError(f"--precision must be between 0 and 1, such as 0.95, not {call.precision}.")
    if call.against is None:
        labelled = LabelledTable.read(call.data, "the table", call, call.gold)
        figures = Scored.of(labelled, own_gold(labelled, call.missing)).figures(call.precision)
    else:
        sheet = open_table(call.data, "the table", call, call.gold or "label")
        labelled = LabelledTable.read(call.against, "--against", call, call.gold, own=False)
        figures = score_audit(sheet, labelled, call.missing, call.precision)[2]
    figures.pop("confusion", None)
    return figures | {"doubted": _doubted_rows(labelled), "remarks": list(remarks_so_far())}


def score_audit(
    sheet: Table, labelled: LabelledTable, missing: Any, precision: float = 0.95
) -> tuple[Audit, Scored, dict[str, Any]]:
    if not labelled.layout.label_column(sheet):
        sheet.need(labelled.layout.label, NAME_GOLD)
    audit = read_audit(sheet, labelled, missing)
    scored = Scored.of(labelled, audit.answers)
    figures = aimed_figures(scored, audit) if audit.aims else scored.figures(precision)
    figures |= _audit_figures(audit, figures["accuracy"], figures["scored"], sheet.title)
    figures["coverage"] = len(labelled.auditable) / sum(labelled.scorable)  # an audit draws only labelled rows
    return audit, scored, figures


def _audit_figures(audit: Audit, accuracy: float, scored: int, title: str) -> dict[str, Any]:
    if audit.repeated:
        remark(f"{audit.repeated:,} rows of {title} repeat another row. Each row counts once.")
    worst = accuracy * scored / (scored + audit.skipped)
    if audit.skipped:
        remark(
            f"{audit.blank:,} rows of {title} were left blank or deleted, {audit.skipped:,} of them passed over for "
            f"later rows. Hard rows are often wrong: if those all are, the accuracy is {worst:.1%}. Fill them in."
        )
    elif audit.blank:
        remark(f"The last {audit.blank:,} rows of {title} were left blank. Filling them in narrows the interval.")
    return {"blank": audit.blank, "skipped": audit.skipped, "repeated": audit.repeated, "accuracy_at_worst": worst}


def _doubted_rows(labelled: LabelledTable) -> list[dict[str, Any]]:
    """Given labels that look wrong: those with a runner-up."""
    return [
        {"row": row + labelled.table.first_row, "given": as_text(labelled.predicted[row]), "likelier": other}
        for row, other in enumerate(labelled.cells("runner_up"))
        if other and labelled.given[row]
    ]
