"""Which columns hold the texts and the labels, and what each row holds there."""

from dataclasses import dataclass, replace
from typing import Any

from likewise.errors import InputError
from likewise.options import Options, assignments, one_or_more
from likewise.remarks import remark
from likewise.tables import limits
from likewise.tables.extras import extra_rows
from likewise.tables.frames import to_table
from likewise.tables.table import Column, Table, as_text, folded
from likewise.targets.labels import label_key
from likewise.targets.spans import read_spans
from likewise.task import Item, Kind

DEFAULT_PAIR = ("premise", "hypothesis")
SPAN_COLUMNS = ("label", "labels", "spans")


@dataclass(frozen=True)
class Layout:
    kind: Kind
    texts: tuple[str, ...]
    label: str

    @classmethod
    def of(cls, table: Table, options: Options) -> "Layout":
        label = _label_name(options)
        texts = named_texts(options)
        if not texts and not options.entities and all(table.find(name) for name in DEFAULT_PAIR):
            return cls("pairs", DEFAULT_PAIR, label)
        if not texts and len(table.columns) == 1:
            texts = tuple(table.names)
            if folded(texts[0]) != "text":
                remark(f"The first row of {table.title}, {texts[0][:60]!r}, is taken for its header.")
        if options.entities and len(texts) > 1:
            raise InputError("--entities counts places in one text. Give --text once.")
        return cls(
            "pairs" if options.pair else "entities" if options.entities else "classes", texts or ("text",), label
        )

    def items(self, table: Table, advice: str = "Name the text column with --text.") -> list[Item | None]:
        """None where there is no text, or only one side of a pair, or the row is not data."""
        columns = [_texts(table, table.need(name, advice)) for name in self.texts]
        if self.kind == "entities":  # untrimmed, since spans count from the cell's start
            return [text if text.strip() else None for text in columns[0]]
        rows = (tuple(text.strip() for text in row) for row in zip(*columns, strict=True))
        if self.kind == "pairs":
            return [row if all(row) else None for row in rows]
        return ["\n".join(filter(None, row)) or None for row in rows]

    def marking(self, table: Table) -> Table:
        """The table, knowing which text its spans point into."""
        return replace(table, spans_in=table.need(self.texts[0], "").name) if self.kind == "entities" else table

    def label_column(self, table: Table) -> Column | None:
        """Annotation tools have names of their own for a column of spans."""
        column = table.find(self.label)
        if column or self.label != "entities":
            return column
        others = filter(None, map(table.find, SPAN_COLUMNS))
        return next(
            (one for one in others if any(as_text(cell).startswith(("[[", "[{")) for cell in one.values())), None
        )

    def marks(self, table: Table, column: Column | None, items: list[Item | None], missing: Any = None) -> list[Any]:
        """Each row's label, or its list of (start, end, type); None where it has none."""
        if column is None:
            return [None] * len(table)
        blank = {"", *map(label_key, one_or_more(missing))}
        cells = [None if label_key(cell) in blank else cell for cell in column.values()]
        for row in [*extra_rows(table), *self._rejected(table, column)]:
            cells[row] = None
        if self.kind == "entities":
            return [read_spans(cell, items[row] or "", table.row_name(row)) for row, cell in enumerate(cells)]
        for row, cell in enumerate(cells):
            if isinstance(cell, list) and len(cell) <= 1:  # as doccano writes one label, or none
                cells[row] = cell = cell[0] if cell else None
            if isinstance(cell, list | dict):
                raise InputError(
                    f"The label in {table.row_name(row)} is a {type(cells[row]).__name__}. "
                    "Give each row one label, or use --entities for spans."
                )
        return cells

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


def open_table(data: Any, title: str, options: Options, *expected: str, sheet: str | None = None) -> Table:
    """`expected` are more names by which the header can be told from a title."""
    table = to_table(data, title, [*expected_names(options), *expected], sheet, options.encoding)
    if extras := extra_rows(table):
        row, kind = min(extras.items())
        more = f" So it is with {len(extras) - 1:,} more." if len(extras) > 1 else ""
        remark(f"Taken for a {kind}: {table.row_name(row)}. It is kept, but neither labelled nor learnt from.{more}")
    return table


def _label_name(options: Options) -> str:
    return ("entities" if options.entities else "label") if options.label is None else str(options.label)


def named_texts(options: Options) -> tuple[str, ...]:
    return tuple(map(str, one_or_more(options.pair or options.text)))


def expected_names(options: Options) -> list[str]:
    """Names by which a header can be told from a title."""
    renamed = [old for old, _ in assignments(options.rename, "--rename")]
    label = _label_name(options)
    return [*(named_texts(options) or ("text", *DEFAULT_PAIR)), label, *renamed]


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
