"""The one rule by which a sheet's row is matched to the table's, whatever formats either passed through."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Sequence

from likewise.predictions import Item
from likewise.remarks import remark
from likewise.tables.table import Table, as_text, unescaped
from likewise.targets.labels import INVISIBLE, SHEET_ERRORS
from likewise.wording import counted

ROW_KEY = "row_key"
NOT_PLAIN = re.compile(r"[^ -~]|\?")  # what a legacy encoding may have turned into question marks


def row_key(item: Item) -> str:
    """Stands for a text in a sheet. It starts with a letter, so that no spreadsheet takes it for a number."""
    return "k" + hashlib.blake2b(ascii(item).encode(), digest_size=8).hexdigest()


def row_keys(table: Table, items: Sequence[Item | None]) -> list[str]:
    """The table's own keys where it has them, else ours."""
    return [key or (row_key(item) if item else "") for key, item in zip(_stated_keys(table), items, strict=True)]


def text_key(item: Item) -> str:
    """The same for a text whatever files did to it: to its spaces, line ends, Unicode form or leading apostrophe."""
    if isinstance(item, tuple):
        return "\t".join(map(text_key, item))
    if not item.isascii():
        item = unicodedata.normalize("NFC", item).translate(INVISIBLE)
    if "'" in item:  # each of several joined columns may have gained one
        item = "\n".join(map(unescaped, item.split("\n"))).lstrip("'")
    return " ".join(item.split())


def match_rows(
    table: Table, items: Sequence[Item | None], sheet: Table, sheet_items: Sequence[Item | None]
) -> list[list[int]]:
    """For each row of the sheet, the table's rows that it stands for.

    The text decides, and a key only chooses among equal texts. A key alone counts where the sheet's text is missing,
    or is a damaged copy of that row's.
    """
    keys, texts = _stated_keys(sheet), [item and text_key(item) for item in sheet_items]
    by_text = _rows_with(texts, lambda: (item and text_key(item) for item in items))
    by_key = _rows_with(keys, lambda: row_keys(table, items))
    matches, astray = [], []
    for row, (key, text) in enumerate(zip(keys, texts, strict=True)):
        same_text, same_key = by_text.get(text, []), by_key.get(key, [])
        if same_text:
            both = sorted(set(same_text) & set(same_key))
            matches.append(both or same_text)
            astray += [row] if same_key and not both else []
        else:
            matches.append([own for own in same_key if _may_be_copy(text, items[own], key)])
    if astray:
        remark(
            f"In {counted(len(astray), 'row')}, such as {sheet.row_name(astray[0])}, "
            f"the {ROW_KEY} is that of another text. "
            "Each label goes with the text beside it. If one column was sorted alone, check the sheet."
        )
    return matches


def _stated_keys(table: Table) -> list[str]:
    column = table.find(ROW_KEY)
    return [as_text(key).strip() for key in column.values()] if column else [""] * len(table)


def _rows_with(wanted: Iterable[Hashable], values: Callable[[], Iterable[Hashable]]) -> dict[Hashable, list[int]]:
    rows: dict[Hashable, list[int]] = {value: [] for value in wanted if value}
    for row, value in enumerate(values() if rows else []):
        if value in rows:
            rows[value].append(row)
    return rows


def _may_be_copy(text: str | None, own: Item | None, key: str) -> bool:
    if not text or not own or text in SHEET_ERRORS:
        return True
    original = text_key(own)
    if "?" in text and NOT_PLAIN.sub("", text) == NOT_PLAIN.sub("", original):
        return True
    if key != row_key(own):  # two tables may number their rows alike
        return False
    # Our key is made from the text, so the sheet did hold this text: before a cut, a remark, or Excel's reformatting.
    return text.startswith(original) or original.startswith(text) or not any(map(str.isalpha, text + original))
