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
    """Show each label's share of FILE; with --audit or --gold, also the accuracy and the labels that get confused."""
    from likewise.api.report import write_report
    from likewise.tables.files import check_is_no_table, paths_among
    from likewise.tables.writing import check_writable

    check_is_no_table(output, ".html")
    check_writable(output, paths_among(file, given["audit"]))
    write_report(file, output, ReportOptions(**flags.given(given)))
    say(f"Wrote {output}.")
