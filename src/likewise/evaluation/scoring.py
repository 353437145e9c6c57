"""Score a labelled table against gold labels, its own or those of a filled-in audit sheet."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from likewise.errors import InputError
from likewise.job.examples import Marked, match_rows
from likewise.job.labels import label_key
from likewise.job.layout import ROW_KEY, Layout, expected_names
from likewise.job.output import OUTPUT_COLUMNS
from likewise.options import Options
from likewise.tables.frames import to_table
from likewise.tables.table import Table, as_text
from likewise.task import GIVEN

MOST_CONFUSED = 10
NOT_OURS = "It must be a table that `likewise label` wrote; to score a sheet, use: evaluate SHEET --against LABELLED."


@dataclass(frozen=True)
class Scored:
    """The rows that have a gold label and were not given. A label is its key; spans are (start, end, key)."""

    entities: bool
    rows: list[int]
    predicted: list[Any]
    gold: list[Any]
    confidence: list[float | None]
    texts: list[str]
    names: dict[str, str]  # each key's spelling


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
) -> dict[str, Any]:
    """Score `predicted` against the gold column, skipping given rows.

    With `against`, `data` is an audit sheet and `against` is the labelled table that it came from.
    Accuracy is over the rows that have a prediction; `coverage` is their share.
    """
    if not 0 < precision < 1:
        raise InputError(f"--precision must be between 0 and 1, such as 0.95, not {precision}.")
    options = Options(text=text, pair=pair, label=gold)
    table = to_table(data, "the table", [*expected_names(options), "predicted"], sheet)
    labelled = table if against is None else to_table(against, "--against", [*expected_names(options), "predicted"])
    scored = scored_rows(table, labelled, options)
    figures = figures_of(scored, precision) | {"doubted": doubted_rows(labelled)}
    cells = labelled.need("predicted", NOT_OURS).values()
    if against is not None:  # an audit samples only rows that have a prediction
        guessed = [bool(as_text(cell)) for cell, given in zip(cells, given_rows(labelled), strict=True) if not given]
        figures["coverage"] = sum(guessed) / len(guessed)
    unknown = set() if scored.entities else set(scored.gold) - set(map(label_key, cells))
    return figures | {"never_predicted": sorted(scored.names[key] for key in unknown)}


def doubted_rows(labelled: Table) -> list[dict[str, Any]]:
    """Given labels that look wrong: those with a runner-up."""
    column, given = labelled.find("runner_up"), labelled.need("predicted", NOT_OURS).values()
    rows = zip(given_rows(labelled), given, column.values() if column else [], strict=False)
    return [
        {"row": row + labelled.first_row, "given": as_text(label), "likelier": as_text(other)}
        for row, (is_given, label, other) in enumerate(rows)
        if is_given and as_text(other)
    ]


def holds_entities(labelled: Table) -> bool:
    cells = (as_text(cell) for cell in labelled.need("predicted", NOT_OURS).values())
    return next((cell == "[]" or cell.startswith('[{"') for cell in cells if cell), False)


def confidences(labelled: Table) -> list[float | None]:
    column = labelled.find("confidence")
    try:  # a spreadsheet may have saved them with decimal commas
        values = (
            [float(text.replace(",", ".")) if (text := as_text(cell)) else None for cell in column.values()]
            if column
            else []
        )
    except ValueError:
        values = []
    return (
        values if values and all(0 <= value <= 1 for value in values if value is not None) else [None] * len(labelled)
    )


def given_rows(labelled: Table) -> list[bool]:
    column = labelled.find("decided_by")
    return [cell == GIVEN for cell in column.values()] if column else [False] * len(labelled)


def scored_rows(table: Table, labelled: Table, options: Options) -> Scored:
    entities = holds_entities(labelled)
    own = labelled.without(OUTPUT_COLUMNS)  # a table of one column keeps its text column, whatever its name
    layout = Layout.of(own, Options(text=options.text, pair=options.pair, label=options.label, entities=entities))
    has_texts = entities or all(map(labelled.find, layout.texts))
    items: list[Any] = layout.items(labelled) if has_texts else [None] * len(labelled)
    predicted = layout.marks(labelled, labelled.find("predicted"), items)
    column, given = table.need(layout.label, "Name the column of right answers with --gold."), given_rows(labelled)
    if table is labelled:
        known = list(enumerate(layout.marks(table, column, items)))
    else:
        known = _audited(table, Marked(labelled, items, predicted), layout, given)
    known = [(row, mark) for row, mark in known if mark is not None and not given[row]]
    if not known:
        raise InputError(
            f"There is nothing to score: no predicted row has a value in {column.name!r} of {table.title}. "
            "Name a column of right answers with --gold, or check a sample with `likewise audit`."
        )

    def keyed(mark: Any) -> Any:
        if mark is None:
            return None
        return {(start, end, label_key(kind)) for start, end, kind in mark} if entities else label_key(mark)

    rows, sure = [row for row, _ in known], confidences(labelled)
    marks = [mark for mark in [*(mark for _, mark in known), *(predicted[row] for row in rows)] if mark is not None]
    names = {
        label_key(name): as_text(name) for name in ([span[2] for mark in marks for span in mark] if entities else marks)
    }
    guesses, golds = [keyed(predicted[row]) for row in rows], [keyed(mark) for _, mark in known]
    return Scored(entities, rows, guesses, golds, [sure[row] for row in rows], [items[row] for row in rows], names)


def _audited(sheet: Table, labelled: Marked, layout: Layout, given: list[bool]) -> list[tuple[int, Any]]:
    """Each filled row of the sheet, as the row of the labelled table that it stands for and its label."""
    if not any(labelled.items) and not labelled.table.find(ROW_KEY):
        layout.items(labelled.table)  # raises, naming the missing column
    items = layout.items(sheet) if all(map(sheet.find, layout.texts)) else [None] * len(sheet)
    checked = Marked(sheet, items, layout.marks(sheet, sheet.find(layout.label), items))
    matches, known = match_rows(labelled, checked), []
    for row in checked.labelled():
        if not matches[row]:
            raise InputError(
                f"There is no row in {labelled.table.title} for {sheet.row_name(row)}. "
                "Name the table that the sheet came from with --against."
            )
        match = min(matches[row], key=lambda match: (given[match], labelled.marks[match] is None))
        known.append((match, checked.mark_for(row, labelled.items[match])))
    if not known:
        raise InputError(f"There is nothing to score: {layout.label!r} is empty in {sheet.title}. Fill it in first.")
    if all(given[row] for row, _ in known):
        raise InputError(
            f"There is nothing to score: the rows of {sheet.title} were given to {labelled.table.title} as examples. "
            "Draw a new sample with `likewise audit`."
        )
    return known


def figures_of(scored: Scored, precision: float = 0.95) -> dict[str, Any]:
    from likewise.evaluation import metrics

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
