"""`likewise shares`."""

import json
from pathlib import Path
from typing import Any

import click

import likewise
from likewise.calls import SharesCall
from likewise.cli import flags
from likewise.cli.printing import percent, print_table
from likewise.progress import say

PAGES = (".html", ".htm")


@click.command(short_help="Estimate each label's share, overall or by group.")
@click.argument("file", type=flags.FILE)
@flags.of(SharesCall)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("-o", "--output", type=flags.FILE, metavar="FILE", help="Write charts (.html), .json, or a table.")
def shares(file: Path, as_json: bool, output: Path | None, **given: Any) -> None:
    """Give each label's share of the labelled table FILE, with a 95% interval."""
    from likewise.tables.files import check_output, paths_among
    from likewise.tables.writing import check_writable

    if output:
        (check_writable if output.suffix.lower() in PAGES else check_output)(output, paths_among(file, given["audit"]))
    figures = likewise.shares(file, progress=True, **flags.given(given))
    if output:
        _write(figures, file, output)
        say(f"Wrote {output}.")
    if as_json:
        click.echo(json.dumps(figures, indent=1, default=str))
    elif not output:
        by = list(figures["groups"][0]["by"])
        values = {group["group"]: group["by"].values() for group in figures["groups"]}
        rows = (
            [*values[one["group"]], one["label"], *(percent(one[key]) for key in ("share", "low", "high"))]
            for one in figures["shares"]
        )
        print_table([*by, "label", "share %", "low", "high"], rows, left=len(by) + 1)


def _write(figures: dict[str, Any], file: Path, output: Path) -> None:
    from likewise.tables.files import write_table
    from likewise.tables.records import from_records
    from likewise.tables.writing import write_json_file

    if output.suffix.lower() in PAGES:
        from likewise.report.shares import write_shares

        write_shares(figures, file.name, output)
    elif output.suffix.lower() == ".json":
        write_json_file(json.loads(json.dumps(figures, default=str)), output)
    else:
        write_table(from_records(figures["shares"], "the shares"), output, role="other")
