"""Score a labelled table against gold labels, its own or those of a filled-in audit sheet."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from likewise.errors import InputError
from likewise.evaluation.audits import Audit, read_audit
from likewise.evaluation.labelled import LabelledTable
from likewise.job.layout import open_table
from likewise.job.missing import check_placeholders
from likewise.options import Options
from likewise.remarks import collecting, remark
from likewise.tables.table import as_text
from likewise.targets.labels import gather_labels

MOST_CONFUSED = 10
NAME_GOLD = "Name the column of right answers with --gold."


@dataclass(frozen=True)
class Scored:
    """The scorable rows that have a gold label. A label is a place in `names`; spans are (start, end, place)."""

    entities: bool
    rows: list[int]
    predicted: list[Any]
    gold: list[Any]
    confidence: list[float | None]
    texts: list[Any]
    names: list[str]
    never_predicted: list[str]
    copies: int  # rows with a gold label that were left out, since they copy an example


def evaluate(
    data: Any,
    /,
    *,
    gold: str | None = None,
    against: Any = None,
    precision: float = 0.95,
    text: Any = None,
    pair: Any = None,
    sheet: str | None = None,
    encoding: str | None = None,
    missing: Any = None,
) -> dict[str, Any]:
    """Score `predicted` against the gold column, skipping given rows and their copies.

    With `against`, `data` is an audit sheet and `against` is the labelled table that it came from.
    Accuracy is over the rows that have a prediction; `coverage` is their share.
    """
    if not 0 < precision < 1:
        raise InputError(f"--precision must be between 0 and 1, such as 0.95, not {precision}.")
    options = Options(text=text, pair=pair, label=gold, encoding=encoding, missing=missing)
    with collecting() as remarks:
        if against is None:
            labelled = LabelledTable.read(data, "the table", options, sheet)
            scored = scored_rows(labelled, own_gold(labelled, missing))
            figures = figures_of(scored, precision)
        else:
            filled = open_table(data, "the table", options, sheet=sheet)
            labelled = LabelledTable.read(against, "--against", options)
            filled.need(labelled.layout.label, NAME_GOLD)
            audit = read_audit(filled, labelled, missing)
            scored = scored_rows(labelled, audit.answers)
            figures = figures_of(scored, precision)
            figures |= _audit_figures(audit, figures["accuracy"], figures["scored"], filled.title)
            # An audit samples only rows that have a prediction.
            figures["coverage"] = len(labelled.auditable) / sum(labelled.scorable)
        figures |= {"never_predicted": scored.never_predicted, "copies": scored.copies}
        return figures | {"doubted": _doubted_rows(labelled), "remarks": list(remarks)}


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


def own_gold(labelled: LabelledTable, missing: Any) -> dict[int, Any]:
    layout, table = labelled.layout, labelled.table
    column = layout.label_column(table) or table.need(layout.label, NAME_GOLD)
    marks = layout.marks(table, column, labelled.items, missing)
    return {row: mark for row, mark in enumerate(marks) if mark is not None}


def scored_rows(labelled: LabelledTable, gold: Mapping[int, Any]) -> Scored:
    entities, rows = labelled.layout.kind == "entities", [row for row in gold if labelled.scorable[row]]
    if not rows:
        raise InputError(
            f"There is nothing to score: no row of {labelled.table.title} that has a right answer in "
            f"{labelled.layout.label!r} was labelled by likewise without being an example or a copy of one. "
            f"{NAME_GOLD} Or check a sample with `likewise audit`."
        )

    def names_in(marks: Any) -> list[Any]:
        marks = [mark for mark in marks if mark is not None]
        return [span[2] for mark in marks for span in mark] if entities else marks

    said = gather_labels([], names_in(labelled.predicted))
    labels = gather_labels([], said.values, names_in(gold[row] for row in rows))
    unknown = [name for name in labels.names if said.index(name) is None and not entities]
    if not entities:
        answers, title = [gold[row] for row in rows], "the right answers"
        check_placeholders(answers, title, said.values, advice="If it is a real label, label some examples with it.")

    def placed(mark: Any) -> Any:
        if mark is None:
            return None
        return {(start, end, labels.place(kind)) for start, end, kind in mark} if entities else labels.place(mark)

    if copies := sum(not labelled.scorable[row] and not labelled.given[row] for row in gold):
        remark(f"{copies:,} rows copy an example, so they are not scored.")
    guesses, golds = [placed(labelled.predicted[row]) for row in rows], [placed(gold[row]) for row in rows]
    sure, texts = [labelled.confidence[row] for row in rows], [labelled.items[row] for row in rows]
    return Scored(entities, rows, guesses, golds, sure, texts, labels.names, sorted(unknown), copies)


def figures_of(scored: Scored, precision: float = 0.95) -> dict[str, Any]:
    from likewise.targets import metrics

    covered = [i for i, guess in enumerate(scored.predicted) if guess is not None]
    if not covered:
        raise InputError("There is nothing to score: no row with a right answer has a prediction. See their notes.")
    predicted, gold = [scored.predicted[i] for i in covered], [scored.gold[i] for i in covered]
    right = [guess == truth for guess, truth in zip(predicted, gold, strict=True)]
    figures: dict[str, Any] = {
        "rows": len(scored.rows),
        "scored": len(covered),
        "coverage": len(covered) / len(scored.rows),
        "accuracy": sum(right) / len(right),
    }
    if scored.entities:  # a row without a prediction misses all of its entities
        figures |= metrics.entity_figures([spans or () for spans in scored.predicted], scored.gold, scored.texts)
    else:
        classes = metrics.per_class(predicted, gold)
        confused = Counter((truth, guess) for guess, truth in zip(predicted, gold, strict=True) if guess != truth)
        figures |= {
            "interval": metrics.interval(sum(right), len(right)),
            "macro_f1": metrics.macro_f1(classes),
            "classes": classes,
        }
        figures["confused"] = [
            {"gold": scored.names[truth], "predicted": scored.names[guess], "rows": count}
            for (truth, guess), count in confused.most_common(MOST_CONFUSED)
        ]
    figures["classes"] = {scored.names[key]: one for key, one in figures["classes"].items()}
    sure = [value for i in covered if (value := scored.confidence[i]) is not None]
    if len(sure) == len(right):
        figures["calibration_error"] = metrics.calibration_error(sure, right)
        figures["threshold"] = {"precision": precision, **(metrics.safe_threshold(sure, right, precision) or {})}
    return figures
