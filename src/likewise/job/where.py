"""The rows that --where chooses."""

from likewise.errors import InputError, listing
from likewise.options import RowOptions, assignments, one_or_more
from likewise.tables.table import Table, as_text
from likewise.targets.labels import label_key


def rows_where(table: Table, options: RowOptions, *, where_present: bool = False) -> list[bool]:
    """Several values for one column are alternatives. Every column named must match, or each that is present."""
    chosen = [True] * len(table)
    for name, keys in _conditions(table, options, where_present).items():
        cells = table.need(name, "").values()
        chosen = [keep and label_key(cell) in keys for keep, cell in zip(chosen, cells, strict=True)]
    return chosen


def chosen_rows(table: Table, options: RowOptions) -> list[bool]:
    """As `rows_where`, for a whole table, of which some row must match."""
    chosen = rows_where(table, options)
    if options.where and not any(chosen):
        held = (
            f"{name!r} holds {listing(dict.fromkeys(map(as_text, table.need(name, '').values())))}."
            for name in _conditions(table, options, False)
        )
        raise InputError(f"No row of {table.title} matches --where. {' '.join(held)}")
    return chosen


def _conditions(table: Table, options: RowOptions, where_present: bool) -> dict[str, set[str]]:
    wanted: dict[str, set[str]] = {}
    for name, value in assignments(options.where, "--where"):
        if table.find(name) or not where_present:
            column = table.need(name, "Name one of them in --where COLUMN=VALUE.")
            wanted.setdefault(column.name, set()).update(map(label_key, one_or_more(value) or [None]))
    return wanted
