"""What the page is told about the rows on screen."""

from collections.abc import Sequence
from typing import Any

from likewise.predictions import Item, Prediction
from likewise.review.ledger import CHECK, Ledger
from likewise.review.search import line
from likewise.review.suspects import Suspects
from likewise.review.texts import Given, key_of, text_of
from likewise.tables.table import as_text


def card_of(
    rows: Sequence[Item | Given], mode: str, suggestion: Prediction, ledger: Ledger, columns: Sequence[int]
) -> dict[str, Any]:
    return ledger.job.layout.target.widget(text_of(rows[0]), suggestion) | {
        "mode": mode,
        "labels": ledger.labels.names,
        "rows": [_row(row, ledger, columns) for row in rows],
    }


def check_card(given: Given, suspects: Suspects | None, ledger: Ledger, columns: Sequence[int]) -> dict[str, Any]:
    """A row that the table itself labels and, if it is a suspect, the case against that label."""

    def option(answer: Any) -> dict[str, Any]:
        return {"label": ledger.cell(answer, given.item), "name": line(given, ledger, answer)["label"]}

    card = card_of([given], CHECK, Prediction(), ledger, columns)
    if suspects and (suggested := suspects.suggestion(given, ledger)) is not None:
        card["doubt"] = {
            "given": option(ledger.in_table(given)),
            "suggested": option(suggested),
            "chance": suspects.doubts[given].chance,
            "similar": [line(other, ledger, ledger.last_word(other)) for other in suspects.doubts[given].similar],
            "left": suspects.left(ledger),
            "remarks": suspects.remarks,
        }
    return card


def _row(row: Item | Given, ledger: Ledger, columns: Sequence[int]) -> dict[str, Any]:
    item, decision, answer = text_of(row), ledger.decision(row), ledger.last_word(row)
    beside = (ledger.job.table.columns[place].take([ledger.texts.place(row)]) for place in columns)
    return {
        "key": key_of(row),
        "texts": item if isinstance(item, tuple) else [item],
        "over": decision and decision.event,
        "mine": None if answer is None else ledger.cell(answer, item),
        "columns": [[column.name, as_text(column.values()[0])] for column in beside],
    }
