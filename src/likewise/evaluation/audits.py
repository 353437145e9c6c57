"""An audit sheet: the keys that tie it to the predictions that it was drawn from, and its answers."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likewise.errors import InputError
from likewise.evaluation.chances import Chances
from likewise.evaluation.labelled import LabelledTable
from likewise.evaluation.scoring import remark_on_blanks
from likewise.evaluation.strata import STRATA, strata_for
from likewise.job.examples import Marked
from likewise.job.matching import ROW_KEY, match_rows, text_key
from likewise.predictions import flat
from likewise.remarks import remark
from likewise.tables.table import Table, as_text
from likewise.targets.labels import unpadded_key
from likewise.wording import counted

AUDIT_KEY = "audit_key"
# The row's turn in the draw, the draw's size and mark, the row's place in the table, its seal, and any label aimed at.
KEY_FORM = re.compile(
    r"a(?P<turn>\d+)of(?P<draw>(?P<size>\d+)d\d+)r(?P<row>\d+)s(?P<seal>[0-9a-f]+)(x(?P<aim>[0-9a-f]+))?"
)
DRAW_AGAIN = "Score it against the table that it came from, or draw a new sample with `likewise audit --seed N`."


@dataclass(frozen=True)
class Audit:
    answers: dict[int, Any]  # by row of the labelled table
    blank: int  # rows without an answer, or deleted from the sheet
    skipped: int  # those of them that come before an answered row
    repeated: int
    aims: dict[str, np.ndarray]  # for each label that a draw was aimed at, the stratum of every row of the table

    def strata(self, rows: int) -> np.ndarray:
        """A number for each row of the table. Rows with the same one had the same chance of being drawn."""
        strata = np.zeros(rows, int)
        for aimed in self.aims.values():
            strata = np.unique(strata * len(STRATA) + aimed, return_inverse=True)[1]
        return strata


def audit_keys(labelled: LabelledTable, rows: Sequence[int], aim: tuple[str, np.ndarray] | None = None) -> list[str]:
    """`aim` is the label that the draw was aimed at, with its strata. No key shows its own row's stratum."""
    seals, end = _seals(labelled, rows), f"x{_aim_name(aim[0])}{_aim_seal(labelled, aim[1])}" if aim else ""
    return [f"a{turn}of{len(rows)}d{sum(rows) % 1000}r{row}s{seals[row]}{end}" for turn, row in enumerate(rows, 1)]


def _aim_name(label: str) -> str:
    return hashlib.sha256(ascii(unpadded_key(label)).encode()).hexdigest()[:6]


def _aim_seal(labelled: LabelledTable, strata: np.ndarray) -> str:
    """The strata are found anew when the sheet is read. This shows whether they are still of the same sizes."""
    return hashlib.sha256(ascii(np.bincount(strata[labelled.auditable]).tolist()).encode()).hexdigest()[:4]


def _aims(labelled: LabelledTable, keys: list[re.Match[str] | None], title: str) -> dict[str, np.ndarray]:
    marks = sorted({key["aim"] for key in keys if key and key["aim"]})
    if not marks:
        return {}
    chances = Chances.of(labelled)
    names = [name for name in chances.labels.names if any(mark.startswith(_aim_name(name)) for mark in marks)]
    aims = {name: strata_for(chances, chances.labels.place(name)) for name in names}
    if set(marks) != {_aim_name(name) + _aim_seal(labelled, strata) for name, strata in aims.items()}:
        raise InputError(
            f"{title} was drawn with --for, from other probabilities than those now in {labelled.table.title}. "
            f"{DRAW_AGAIN}"
        )
    return aims


def _seals(labelled: LabelledTable, rows: Sequence[int]) -> dict[int, str]:
    """A digest of a row's prediction and of how often each label was predicted. Sorting or saving changes neither."""

    def said(row: int) -> str:
        mark, target = labelled.predicted[row], labelled.layout.target
        return (
            ""
            if mark is None
            else target.described(target.relabelled(mark, unpadded_key), flat(labelled.items[row] or ""))
        )

    whole = hashlib.sha256(ascii(sorted(Counter(map(said, labelled.auditable)).items())).encode()).hexdigest()
    seals = {row: ascii((whole, text_key(labelled.items[row] or ""), said(row))) for row in rows}
    return {row: hashlib.sha256(seal.encode()).hexdigest()[:8] for row, seal in seals.items()}


def read_audit(sheet: Table, labelled: LabelledTable, missing: Any) -> Audit:
    layout = labelled.layout
    if not any(labelled.items) and not labelled.table.find(ROW_KEY):
        layout.need_texts(labelled.table)
    items = layout.items(sheet) if all(map(sheet.find, layout.texts)) else [None] * len(sheet)
    checked = Marked.read(sheet, layout, items, missing)
    if not checked.labelled():
        raise InputError(f"There is nothing to score: {layout.label!r} is empty in {sheet.title}. Fill it in first.")
    matches = match_rows(labelled.table, labelled.items, sheet, items)
    column = sheet.find(AUDIT_KEY)
    keys = [KEY_FORM.fullmatch(as_text(cell).strip()) for cell in (column.values() if column else [None] * len(sheet))]
    _check_drawn_from(checked, labelled, matches, keys)

    # Two draws of a repeated text are two rows of the table. Two pastes of one draw are not.
    label_column = layout.label_column(sheet)
    others = [one.values() for one in sheet.columns if one is not label_column]
    draws = [key["row"] if key else repr([as_text(cells[row]) for cells in others]) for row, key in enumerate(keys)]
    answers: dict[int, Any] = {}
    first: dict[tuple[str, int], int] = {}
    for row in checked.labelled():
        earlier = first.setdefault((draws[row], matches[row][0]), row)
        if unpadded_key(checked.marks[earlier]) != unpadded_key(checked.marks[row]):
            raise InputError(
                f"One row has two answers, in {sheet.row_name(earlier)} and {sheet.row_name(row)}. Keep one of them."
            )
        free = [match for match in matches[row] if match not in answers]
        if earlier == row and free:
            match = min(free, key=lambda match: (not labelled.scorable[match], labelled.given[match]))
            answers[match] = checked.mark_for(row, labelled.items[match])
    repeated = len(checked.labelled()) - len(answers)
    blank, skipped = _gaps(checked, matches, keys, draws)
    remark_on_blanks(labelled, blank, sheet.title)
    return Audit(answers, blank, skipped, repeated, _aims(labelled, keys, sheet.title))


def _check_drawn_from(
    checked: Marked, labelled: LabelledTable, matches: list[list[int]], keys: list[re.Match[str] | None]
) -> None:
    sheet, title = checked.table, labelled.table.title
    for row in checked.labelled():
        if not matches[row]:
            raise InputError(
                f"There is no row in {title} for {sheet.row_name(row)}. "
                "The sheet is an audit of another table, or this row was changed. Name the table that it came from."
            )
    # The rows that are left after some have become examples are no random sample, unless they are all that is left.
    is_census = {match for row in checked.labelled() for match in matches[row]}.issuperset(labelled.auditable)
    # A sheet without keys may hold copies of the table's own given rows, which are merely left out.
    rows = zip(labelled.scorable, labelled.given, labelled.copies_given, strict=True)
    spoilt = [not scorable and (any(keys) or given or not copy) for scorable, given, copy in rows]
    now_given = [row for row, some in enumerate(matches) if some and all(spoilt[match] for match in some)]
    if now_given and (any(keys) or not is_census):
        raise InputError(
            f"{title} was given {counted(len(now_given), 'row')} of {sheet.title} as examples, "
            f"so the sheet no longer measures its accuracy. {DRAW_AGAIN}"
        )
    if not any(keys) and not is_census:
        remark(
            f"{sheet.title} has no {AUDIT_KEY}, so nothing ties it to the predictions in {title}. "
            "The figure holds only if its rows are random and none of its answers has changed that table."
        )
    if any(keys) and any(labelled.items):
        seals = set(_seals(labelled, [match for some in matches for match in some]).values())
        if any(key and some and key["seal"] not in seals for key, some in zip(keys, matches, strict=True)):
            raise InputError(f"{sheet.title} was drawn from other predictions than those now in {title}. {DRAW_AGAIN}")


def _gaps(
    checked: Marked, matches: list[list[int]], keys: list[re.Match[str] | None], draws: list[str]
) -> tuple[int, int]:
    """How many rows lack an answer, and how many of those were passed over. Keys know the order, and deleted rows."""
    filled = checked.labelled()
    answered = {draws[row] for row in filled}
    turns: dict[tuple[str, int], set[int]] = {(key["draw"], int(key["size"])): set() for key in keys if key}
    for key in keys:
        if key and key["row"] in answered:
            turns[key["draw"], int(key["size"])].add(int(key["turn"]))
    if turns:
        skipped = sum(max(some, default=0) - len(some) for some in turns.values())
        return sum(size - len(some) for (_, size), some in turns.items()), skipped
    blank = {draw: row for row, draw in reversed(list(enumerate(draws))) if matches[row] and draw not in answered}
    return len(blank), sum(row < filled[-1] for row in blank.values())
