"""`likewise report`."""

from pathlib import Path
from typing import Any

import click

from likewise.cli import flags
from likewise.progress import say


@click.command(short_help="Write one web page about a labelled table.")
@click.argument("file", type=flags.FILE)
@flags.output("The page to write. It works offline.", "PAGE.html")
@click.option("--gold", metavar="COL", help="A column of right answers [label, if it has any for unlabelled rows].")
@flags.texts
@flags.missing
@click.option("--encoder", metavar="NAME", help=f"For the map. {flags.ENCODER_HELP}")
@flags.running
@flags.help_all
def report(file: Path, output: Path, gold: str | None, **given: Any) -> None:
    """Show the labels of FILE, their confidence, a map of the rows and the least sure ones; with gold, the errors."""
    from likewise.options import Options
    from likewise.report.table import write_report
    from likewise.tables.files import check_is_no_table
    from likewise.tables.writing import check_writable

    check_is_no_table(output, ".html")
    check_writable(output, [file])
    write_report(file, output, Options.of(flags.given(given | {"label": gold})))
    say(f"Wrote {output}.")
