"""`likewise.shares`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from likewise.calls import SharesCall, public
from likewise.errors import InputError, listing
from likewise.evaluation.audits import Audit, read_audit
from likewise.evaluation.chances import Chances
from likewise.evaluation.groups import Groups
from likewise.evaluation.labelled import LabelledTable
from likewise.evaluation.scoring import Scored
from likewise.evaluation.shares import Shares
from likewise.job.layout import open_table
from likewise.options import one_or_more
from likewise.remarks import remark, remarks_so_far
from likewise.targets.labels import LabelSet
from likewise.wording import counted

MOST_SHARES = 2_000_000  # groups x labels
FEW_AUDITED = 10  # rows of a group


@public(SharesCall)
def shares(call: SharesCall) -> dict[str, Any]:
    """Each label's share of a labelled table, from 0 to 1, with a 95% interval.

    `shares` has an entry for each group and label, and `overall` one for each label. `groups` describes the groups.
    """
    labelled = LabelledTable.read(call.data, "the table", call, call.label)
    audit, new_labels = (None, []) if call.audit is None else _read_audit(call, labelled)
    figures = shares_of(labelled, audit, new_labels, call.by)
    if figures["known"] + figures["audited"] < figures["rows"]:
        _advise(labelled, figures["audited"])
    return figures | {"remarks": list(remarks_so_far())}


def shares_of(
    labelled: LabelledTable, audit: Audit | None = None, new_labels: Iterable[Any] = (), by: Any = None
) -> dict[str, Any]:
    """`new_labels` include those that only the audit has."""
    chances = Chances.of(labelled, new_labels)
    counted = chances.answered | chances.unsure
    if not chances.answered.any() or not chances.labels.values:
        raise InputError(f"No row of {labelled.table.title} has a label in `predicted`, so there is nothing to count.")
    if labelled.layout.target.several_labels and chances.unsure.any() and not labelled.probability_labels:
        raise InputError(
            f"{labelled.table.title} says nothing of the labels of the rows that --min-confidence left blank. "
            "Label it again with --probabilities, or without --min-confidence."
        )
    groups = Groups.of(labelled.whole, one_or_more(by), counted)
    if len(groups.values) * len(chances.labels.values) > MOST_SHARES:
        raise InputError(f"--by makes {len(groups.values):,} groups. Name a column with fewer values, or a period.")
    found = Shares.of(chances, audit, groups.of_rows, len(groups.values))
    _remark_on_rows(chances, found)
    _remark_on_groups(groups, found)
    overall, names = found.overall(), chances.labels.values
    order = np.argsort(-overall.estimates().estimate[0], kind="stable").tolist()
    kept = {group: groups.name(group) for group in np.flatnonzero(found.rows).tolist()}

    def entries(some: Shares, group_names: dict[int, str | None]) -> list[dict[str, Any]]:
        share, low, high = (values.tolist() for values in vars(some.estimates()).values())
        return [
            {"group": name, "label": names[i], "share": share[group][i], "low": low[group][i], "high": high[group][i]}
            for group, name in group_names.items()
            for i in order
        ]

    described = [
        {
            "group": name,
            "by": dict(zip(groups.columns, groups.values[group], strict=True)),
            "rows": int(found.rows[group, 0]),
            "audited": int(found.audited[group]),
        }
        for group, name in kept.items()
    ]
    return {
        "shares": entries(found, kept),
        "overall": entries(overall, {0: None}),
        "groups": described,
        "periods": groups.periods,
        "one_label": found.one_label,
        "rows": int(counted.sum()),
        "known": int(chances.known.sum()),
        "audited": int(found.audited.sum()),
    }


def _read_audit(call: SharesCall, labelled: LabelledTable) -> tuple[Audit, list[Any]]:
    """With every label of the table and the sheet."""
    sheet = open_table(call.audit, "--audit", call, call.label or "label", own=False)
    if not labelled.layout.label_column(sheet):
        sheet.need(labelled.layout.label, "Name the column of right answers with --label.")
    audit = read_audit(sheet, labelled, call.missing)
    labels = Scored.of(labelled, audit.answers).labels
    remark_on_answers(labelled, labels, audit, sheet.title)
    return audit, labels.values


def remark_on_answers(labelled: LabelledTable, labels: LabelSet, audit: Audit, title: str) -> None:
    """`labels` are those of the table and of its right answers."""
    in_table = labelled.all_labels()
    if unknown := [name for name in labels.names if in_table.index(name) is None]:
        remark(f"Only {title} has {listing(unknown)}. If that is a typo, correct it.")
    if audit.skipped:
        remark(
            f"{audit.skipped:,} rows of {title} were passed over. If those were the hard ones, "
            "the shares keep some of the model's bias. Fill them in."
        )


def _remark_on_rows(chances: Chances, found: Shares) -> None:
    if left_out := int((~chances.answered & ~chances.unsure).sum()):
        remark(f"Left out: {counted(left_out, 'row')} with no prediction. The note column says why.")
    if found.sample and chances.unsure.any() and (found.audited < found.guessed).any():
        remark(
            f"No audit draws the {chances.unsure.sum():,} rows that --min-confidence left blank, so the intervals "
            "allow them any label. For narrower ones, label the table without --min-confidence."
        )


def _advise(labelled: LabelledTable, audited: int) -> None:
    if not audited:
        remark(
            "Without --audit, the model's own error is not in the intervals, and it may be much the larger part. "
            "To measure it, fill in a sheet from `likewise audit`."
        )
    if not labelled.probability_labels:
        one_label = labelled.layout.target.one_label
        used = "`predicted`, `confidence` and `runner_up`" if one_label else "`predicted` and `confidence`"
        remark(f"With no p_ columns, the estimates rest on {used}. For closer ones, label with --probabilities.")


def _remark_on_groups(groups: Groups, found: Shares) -> None:
    if empty := [groups.name(group) for group in np.flatnonzero(found.rows == 0).tolist()]:
        remark(f"Some groups have no labelled row, and so no shares: {listing(empty, 4)}.")
    thin = np.flatnonzero(found.audited < np.minimum(FEW_AUDITED, found.guessed)).tolist()
    if found.sample and groups.columns and thin:
        remark(
            f"The audit has fewer than {FEW_AUDITED} rows of {listing(map(groups.name, thin), 4)}, so those intervals "
            "are wide. Audit more rows, or use larger groups."
        )
