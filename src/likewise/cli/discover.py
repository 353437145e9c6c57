"""`likewise discover`."""

from pathlib import Path
from typing import Any

import click

import likewise
from likewise.calls import DiscoverCall
from likewise.cli import flags
from likewise.cli.printing import print_table
from likewise.progress import say
from likewise.wording import counted, shortened

SHOWN = 20  # labels


@click.command(short_help="Propose a list of labels to edit.")
@click.argument("table", type=flags.FILE)
@flags.output("The label list to write: xlsx, csv, tsv, jsonl, json or parquet.")
@flags.of(DiscoverCall, without=("output", "pair", "entities", "instruction"))
def discover(table: Path, output: Path, **given: Any) -> None:
    """Propose labels for the rows of TABLE. If you already have labels, propose only the missing ones."""
    found = likewise.discover(table, output=output, progress=True, **flags.given(given))
    if not found:
        say(f"The existing labels cover every group of rows, so {output} lists no label.")
        return
    print_table(["label", "rows"], [(one["label"], f"{one['rows']:,}") for one in shortened(found.table, SHOWN)])
    count = counted(len(found), "label")
    say(f"Wrote {count} to {output}. Rename, merge or drop them there, add any of your own, then use it as --labels.")
