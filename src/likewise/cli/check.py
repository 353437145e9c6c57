"""`likewise check`."""

from pathlib import Path
from typing import Any

import click

import likewise
from likewise.calls import CheckCall
from likewise.cli import flags
from likewise.cli.printing import percent, print_table
from likewise.cli.sheets import force_option, sheet_output
from likewise.progress import say
from likewise.wording import counted


@click.command(short_help="Find the given labels most likely to be wrong.")
@click.argument("table", type=flags.FILE)
@sheet_output
@force_option
@flags.of(CheckCall, without=("entities", "source", "instruction", "other"))
def check(table: Path, output: Path, force: bool, **given: Any) -> None:
    """Write the rows of TABLE whose label is likeliest to be wrong, worst first, each with a suggested label."""
    from likewise.job.prepare import files_of
    from likewise.tables.files import check_output

    check_output(output, files_of(table, CheckCall(table, **flags.given(given))), "sheet", force=force)
    sheet = likewise.check(table, progress=True, **flags.given(given))
    sheet.save(output, force=force)
    wrong, checked = sheet.estimated_wrong, sheet.checked
    click.echo(f"An estimated {wrong:,.0f} of {checked:,} given labels are wrong ({percent(wrong / checked)}%).")
    if sheet.confused:
        click.echo("\nMost confused:")
        names = (
            [("(none)" if one[key] is None else one[key]) for key in ("given", "suggested")] for one in sheet.confused
        )
        rows = ([*pair, round(one["rows"])] for pair, one in zip(names, sheet.confused, strict=True))
        print_table(["given", "suggested", "rows"], rows, left=2)
    rows_written = counted(len(sheet.rows), "row")
    say(f"Wrote {rows_written} to {output}. Where a label is wrong, put the right one in `correction`.")
    say("Then give the sheet as --examples: its corrections overrule the table's labels.")
