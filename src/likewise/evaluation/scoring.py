"""The figures of a labelled table against right answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from likewise.errors import InputError
from likewise.evaluation.labelled import LabelledTable
from likewise.job.missing import check_not_lists, check_placeholders
from likewise.remarks import remark
from likewise.targets import metrics
from likewise.targets.labels import LabelSet, gather_labels
from likewise.wording import counted

MOST_CONFUSED = 10
NAME_GOLD = "Name the column of right answers with --gold."


def own_gold(labelled: LabelledTable, missing: Any) -> dict[int, Any]:
    layout, table = labelled.layout, labelled.table
    column = layout.label_column(table) or table.need(layout.label, NAME_GOLD)
    marks = layout.marks(table, column, labelled.items, missing)
    gold = {row: mark for row, mark in enumerate(marks) if mark is not None}
    has_gold = {row in gold for row, given in enumerate(labelled.given) if given}
    if len(has_gold) > 1 and gold.keys() & labelled.auditable and not gold.keys() >= set(labelled.auditable):
        remark(
            "Some rows with a right answer are examples, and are left out. If they became examples because they were "
            "wrong, the rest flatter the result: draw a new sample with `likewise audit`."
        )
    if any(labelled.scorable[row] for row in gold):
        remark_on_blanks(labelled, len(set(labelled.auditable) - gold.keys()), f"the column {layout.label!r}")
    return gold


def remark_on_blanks(labelled: LabelledTable, blanks: int, title: str) -> None:
    """Where a row may have no label, a blank is easily meant to say so."""
    if blanks and labelled.layout.target.several_labels:
        remark(
            f"Left out as unchecked: {counted(blanks, 'blank answer')} in {title}. Write `none` for a row with "
            "no label, or the figures and their intervals may miss the truth."
        )


@dataclass(frozen=True)
class Scored:
    """The answers of the scorable rows that have a right answer."""

    labelled: LabelledTable
    labels: LabelSet
    predicted: dict[int, Any]  # by row; only where there is a prediction
    gold: dict[int, Any]
    copies: int  # rows with a right answer that were left out, since they copy an example

    @classmethod
    def of(cls, labelled: LabelledTable, marks: Mapping[int, Any]) -> "Scored":
        target, gold = labelled.layout.target, {row: mark for row, mark in marks.items() if labelled.scorable[row]}
        if not gold:
            raise InputError(
                f"There is nothing to score: no row of {labelled.table.title} that has a right answer in "
                f"{labelled.layout.label!r} was labelled by likewise without being an example or a copy of one. "
                f"{NAME_GOLD} Or check a sample with `likewise audit`."
            )
        names = [name for mark in gold.values() for name in target.labels_in(mark)]
        advice = "If it is a real label, label some examples with it."
        check_placeholders(names, "the right answers", labelled.labels.values, advice=advice)
        check_not_lists(names, "the right answers", labelled.labels.values, target)
        labels = gather_labels([], labelled.labels.values, names)
        predicted = {row: labelled.predicted[row] for row in gold if labelled.predicted[row] is not None}
        if not predicted:
            raise InputError("There is nothing to score: no row with a right answer has a prediction. See their notes.")
        if copies := sum(not labelled.scorable[row] and not labelled.given[row] for row in marks):
            remark(f"Rows that copy an example are not scored: {copies:,} here.")
        predicted, gold = (
            {row: target.relabelled(mark, labels.place) for row, mark in some.items()} for some in (predicted, gold)
        )
        return cls(labelled, labels, predicted, gold, copies)

    def calibration(self) -> tuple[list[float], list[bool]]:
        """The confidence of each prediction that has one, and whether it is right."""
        sure = {row: value for row in self.predicted if (value := self.labelled.confidence[row]) is not None}
        return list(sure.values()), [self.predicted[row] == self.gold[row] for row in sure]

    def figures(self, precision: float = 0.95) -> dict[str, Any]:
        target, names, scored = self.labelled.layout.target, self.labels.names, len(self.predicted)
        rows = self.predicted if target.one_label else self.gold  # a row without a prediction misses all that it has
        figures: dict[str, Any] = {
            "rows": len(self.gold),
            "scored": scored,
            "coverage": scored / len(self.gold),
            "copies": self.copies,
        }
        figures["metric"] = target.metric
        figures["accuracy"] = sum(answer == self.gold[row] for row, answer in self.predicted.items()) / scored
        answers = [self.predicted.get(row) for row in rows], [self.gold[row] for row in rows]
        found = figures | target.figures(*answers, [self.labelled.items[row] for row in rows])
        found["classes"] = {names[label]: one for label, one in found["classes"].items()}
        found["never_predicted"] = sorted(name for name in names if self.labelled.labels.index(name) is None)
        if "confusion" in found:
            pairs = [
                (truth, guess, count) for (truth, guess), count in found["confusion"].most_common() if truth != guess
            ]
            found["confused"] = [
                {"gold": names[a], "predicted": names[b], "rows": n} for a, b, n in pairs[:MOST_CONFUSED]
            ]
        sure, right = self.calibration()
        if len(sure) == scored:
            found["calibration_error"] = metrics.calibration_error(sure, right)
            found["threshold"] = {"precision": precision, **(metrics.safe_threshold(sure, right, precision) or {})}
        return found
