"""Rows that an export holds beside its data. They stay in the table, but are neither labelled nor learnt from."""

from likewise.tables.table import Table


def extra_rows(table: Table) -> dict[int, str]:
    """By row, what it is: such as "header row" or "footer row"."""
    return {}
