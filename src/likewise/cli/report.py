"""`likewise report`."""

from pathlib import Path
from typing import Any

import click

from likewise.calls import ReportOptions
from likewise.cli import flags
from likewise.progress import say


@click.command(short_help="Write one web page about a labelled table.")
@click.argument("file", type=flags.FILE)
@flags.output("The page to write. It works offline.", "PAGE.html")
@flags.of(ReportOptions, without=("effort",))
def report(file: Path, output: Path, **given: Any) -> None:
    """Show the labels of FILE, their confidence, a map of the rows and the least sure ones; with gold, the errors."""
    from likewise.report.table import write_report
    from likewise.tables.files import check_is_no_table
    from likewise.tables.writing import check_writable

    check_is_no_table(output, ".html")
    check_writable(output, [file])
    write_report(file, output, ReportOptions(**flags.given(given)))
    say(f"Wrote {output}.")
