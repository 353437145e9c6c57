"""Which columns hold the texts and the labels, and what each row holds there."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from likewise.errors import InputError, listing, suggestion
from likewise.options import TableOptions, one_or_more
from likewise.predictions import Item
from likewise.remarks import remark
from likewise.tables import limits
from likewise.tables.extras import extra_rows
from likewise.tables.frames import to_table
from likewise.tables.table import Column, NameList, Table, as_text, folded
from likewise.targets.base import Target
from likewise.targets.labels import label_key
from likewise.targets.registry import PAIRS

DEFAULT_PAIR = ("premise", "hypothesis")
TICKS, NO_TICKS = {"1", "x", "true", "yes", "y", "✓", "✔"}, {"0", "", "false", "no", "n", "-"}
NAME_TEXT = "Name the text column with --text."


@dataclass(frozen=True)
class Layout:
    target: Target
    texts: tuple[str, ...]
    label: str
    paired: bool = False
    indicators: tuple[Any, ...] = ()  # labels that may each have a column of their own

    @classmethod
    def of(cls, table: Table, options: TableOptions, target: Target, label: str | None) -> "Layout":
        texts, name = _named_texts(options), target.columns[0] if label is None else str(label)
        if not texts and not target.has_offsets and all(map(table.find, DEFAULT_PAIR)):
            return cls(target, DEFAULT_PAIR, name, paired=True)
        if not texts and len(table.columns) == 1:
            texts = tuple(table.names)
            if folded(texts[0]) != "text":
                remark(f"The first row of {table.title}, {texts[0][:60]!r}, is taken for its header.")
        if target.has_offsets and len(texts) > 1:
            raise InputError(f"--{target} counts places in one text. Give --text once, and no --pair.")
        return cls(target, texts or ("text",), name, paired=bool(options.pair))

    @property
    def kind(self) -> str:
        """As stored files name it."""
        return PAIRS if self.paired and self.target.one_label else self.target.name

    def need_texts(self, table: Table, advice: str = NAME_TEXT) -> list[Column]:
        return [table.need(name, advice) for name in self.texts]

    def items(self, table: Table, advice: str = NAME_TEXT) -> list[Item | None]:
        """None where there is no text, or only one side of a pair, or the row is not data."""
        columns = [_texts(table, column) for column in self.need_texts(table, advice)]
        if self.target.has_offsets:
            return [text if text.strip() else None for text in columns[0]]
        rows = (tuple(text.strip() for text in row) for row in zip(*columns, strict=True))
        if self.paired:
            return [row if all(row) else None for row in rows]
        return ["\n".join(filter(None, row)) or None for row in rows]

    def marking(self, table: Table) -> Table:
        """The table, knowing which text its spans point into."""
        return replace(table, spans_in=table.need(self.texts[0], "").name) if self.target.has_offsets else table

    def label_column(self, table: Table) -> Column | None:
        """Failing its own name, one that annotation tools use, if it holds their lists."""
        others = filter(None, map(table.find, self.target.columns[1:] if self.label == self.target.columns[0] else []))
        lists = (one for one in others if any(as_text(cell).startswith("[") for cell in one.values()))
        column = table.find(self.label) or next(lists, None)
        ticked = self.indicator_columns(table)
        if ticked and len(ticked) == len(self.indicators):
            if unread := [one.name for one in table.columns if _holds_ticks(one) and not any(one is t for t in ticked)]:
                remark(f"Some columns of {table.title} look like labels, but are not read as such: {listing(unread)}.")
            return self._from_indicators(table, column, ticked)
        if any(map(_holds_ticks, ticked)) and not (column and any(map(label_key, column.values()))):
            lacking = [as_text(name) for name in self.indicators if not table.find(as_text(name))]
            raise InputError(
                f"{table.title} has a column for some labels, but none for {listing(lacking)}."
                f"{suggestion(lacking[0], table.names)} Give every label its column."
            )
        return column

    def indicator_columns(self, table: Table) -> list[Column]:
        """Those that are named for a label."""
        return [column for name in self.indicators if (column := table.find(as_text(name)))]

    def _from_indicators(self, table: Table, column: Column | None, ticked: list[Column]) -> Column:
        """A row in which they are all blank is not labelled, unless the label column has its labels."""
        cells, extras = list(column.values()) if column else [None] * len(table), extra_rows(table)
        for row, ticks in enumerate(zip(*(map(label_key, one.values()) for one in ticked), strict=True)):
            if row in extras or label_key(cells[row]) or not any(ticks):
                continue
            if odd := set(ticks) - TICKS - NO_TICKS:
                raise InputError(
                    f"A label's column holds {min(odd)!r} in {table.row_name(row)}. Write 1 or x, or else 0."
                )
            cells[row] = NameList(name for name, tick in zip(self.indicators, ticks, strict=True) if tick in TICKS)
        return Column(column.name if column else self.label, cells)

    def marks(self, table: Table, column: Column | None, items: list[Item | None], missing: Any = None) -> list[Any]:
        """None for a row that is not labelled."""
        if column is None:
            return [None] * len(table)
        blank, skipped = (
            {"", *map(label_key, one_or_more(missing))},
            {*extra_rows(table), *self._rejected(table, column)},
        )
        return [
            None
            if label_key(cell) in blank or row in skipped
            else self.target.parse(cell, items[row], partial(table.row_name, row))
            for row, cell in enumerate(column.values())
        ]

    def _rejected(self, table: Table, labels: Column) -> list[int]:
        """Prodigy keeps the label that was offered, and says in `answer` whether the person accepted it."""
        answers = [column for column in table.columns if column.name == "answer"]
        if len(answers) != 1 or labels.name in ("answer", "predicted") or "answer" in self.texts:
            return []
        verdicts = list(map(as_text, answers[0].values()))
        rows = [row for row, verdict in enumerate(verdicts) if verdict in ("reject", "ignore")]
        if not rows or set(verdicts) - {"accept", "reject", "ignore", ""}:
            return []
        remark(f"Rows of {table.title} whose `answer` is reject or ignore count as not labelled.")
        return rows


def open_table(data: Any, title: str, options: TableOptions, *expected: str | None, own: bool = True) -> Table:
    """`expected` are more names by which the header can be told from a title. --sheet is for the job's `own` table."""
    names = [*(_named_texts(options) or ("text", *DEFAULT_PAIR)), *(str(name) for name in expected if name is not None)]
    table = to_table(data, title, names, options.sheet if own else None, options.encoding)
    if extras := extra_rows(table):
        row, kind = min(extras.items())
        more = f" So it is with {len(extras) - 1:,} more." if len(extras) > 1 else ""
        remark(f"Taken for a {kind}: {table.row_name(row)}. It is kept, but neither labelled nor learnt from.{more}")
    return table


def _named_texts(options: TableOptions) -> tuple[str, ...]:
    return tuple(map(str, one_or_more(options.pair or options.text)))


def _texts(table: Table, column: Column) -> list[str]:
    texts = [as_text(cell) for cell in column.values()]
    for row, text in enumerate(texts):
        if len(text) > limits.CELL_CHARACTERS:
            raise limits.past_limit(table.row_name(row), "cell length", limits.CELL_CHARACTERS, "Shorten its text.")
        if not text.isascii():  # half of an emoji, as cut-off JSON exports have, would stop the tokenizer
            texts[row] = text.encode(errors="replace").decode()
    for row in extra_rows(table):
        texts[row] = ""
    return texts


def _holds_ticks(column: Column) -> bool:
    keys = map(label_key, column.values())
    return all(key in TICKS or key in NO_TICKS for key in keys) and any(
        label_key(one) in TICKS for one in column.values()
    )
