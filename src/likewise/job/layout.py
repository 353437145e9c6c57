"""Which columns hold the texts and the labels, and what each row holds there."""

import hashlib
from dataclasses import dataclass
from typing import Any

from likewise import progress
from likewise.errors import InputError
from likewise.job.labels import label_key
from likewise.job.spans import read_spans
from likewise.options import Options, assignments
from likewise.tables import limits
from likewise.tables.table import Column, Table, as_text, folded
from likewise.task import Item, Kind

DEFAULT_PAIR = ("premise", "hypothesis")
ROW_KEY = "row_key"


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
                progress.say(f"The first row of {table.title}, {texts[0][:60]!r}, is taken for its header.")
        if options.entities and len(texts) > 1:
            raise InputError("--entities counts places in one text. Give --text once.")
        return cls(
            "pairs" if options.pair else "entities" if options.entities else "classes", texts or ("text",), label
        )

    def items(self, table: Table, advice: str = "Name the text column with --text.") -> list[Item | None]:
        """None where there is no text, or only one side of a pair."""
        columns = [_texts(table, table.need(name, advice)) for name in self.texts]
        if self.kind == "entities":  # untrimmed, since spans count from the cell's start
            return [text if text.strip() else None for text in columns[0]]
        rows = (tuple(text.strip() for text in row) for row in zip(*columns, strict=True))
        if self.kind == "pairs":
            return [row if all(row) else None for row in rows]
        return ["\n".join(filter(None, row)) or None for row in rows]

    def marks(self, table: Table, column: Column | None, items: list[Item | None]) -> list[Any]:
        """Each row's label, or its list of (start, end, type); None where it has none."""
        if column is None:
            return [None] * len(table)
        cells = column.values()
        if self.kind == "entities":
            return [read_spans(cell, items[row] or "", table.row_name(row)) for row, cell in enumerate(cells)]
        for row, cell in enumerate(cells):
            if isinstance(cell, list | dict):
                raise InputError(
                    f"The label in {table.row_name(row)} is a {type(cell).__name__}. "
                    "Give each row one label, or use --entities for spans."
                )
        return [cell if label_key(cell) else None for cell in cells]


def _label_name(options: Options) -> str:
    return ("entities" if options.entities else "label") if options.label is None else str(options.label)


def named_texts(options: Options) -> tuple[str, ...]:
    given = options.pair or options.text
    return () if given is None else tuple(map(str, given if isinstance(given, list | tuple) else [given]))


def expected_names(options: Options) -> list[str]:
    """Names by which a header can be told from a title."""
    renamed = [old for old, _ in assignments(options.rename, "--rename")]
    label = _label_name(options)
    return [*(named_texts(options) or ("text", *DEFAULT_PAIR)), label, *renamed]


def row_key(item: Item) -> str:
    """Stands for a text in a sheet. It starts with a letter, so that no spreadsheet takes it for a number."""
    return "k" + hashlib.blake2b(ascii(item).encode(), digest_size=8).hexdigest()


def row_keys(table: Table, items: list[Item | None]) -> list[str]:
    """The table's own keys where it has them, else ours."""
    own = column.values() if (column := table.find(ROW_KEY)) else [None] * len(table)
    return [as_text(key).strip() or (row_key(item) if item else "") for key, item in zip(own, items, strict=True)]


def _texts(table: Table, column: Column) -> list[str]:
    texts = [as_text(cell) for cell in column.values()]
    for row, text in enumerate(texts):
        if len(text) > limits.CELL_CHARACTERS:
            raise limits.past_limit(table.row_name(row), "cell length", limits.CELL_CHARACTERS, "Shorten its text.")
        if not text.isascii():  # half of an emoji, as cut-off JSON exports have, would stop the tokenizer
            texts[row] = text.encode(errors="replace").decode()
    return texts
