"""`likewise pick` and `likewise audit`."""

from pathlib import Path
from typing import Any

import click

from likewise.cli import flags
from likewise.progress import say

sheet_options = flags.together(
    click.option("-n", type=int, required=True, help="How many rows."),
    flags.output("The sheet to write. In xlsx, label cells get a drop-down list."),
    click.option("--force", is_flag=True, help="Overwrite the sheet if it exists."),
)


@click.command(short_help="Choose the rows most worth labelling.")
@click.argument("table", type=flags.FILE)
@sheet_options
@flags.task
@click.option("--encoder", metavar="NAME", help=flags.ENCODER_HELP)
@flags.running
@flags.help_all
def pick(table: Path, n: int, output: Path, force: bool, **given: Any) -> None:
    """Write the rows of TABLE that teach most: rows that cover it or, once some are labelled, unsure ones."""
    from likewise.api import sheets
    from likewise.tables.files import check_output

    check_output(output, [table, *flags.files_named(given)], "sheet", force=force)
    sheet = sheets.pick(table, n, progress=True, **flags.given(given))
    sheet.save(output, force=force)
    say(f"Wrote {len(sheet.rows):,} rows to {output}. Fill in its last column, then use it as --examples.")


@click.command(short_help="Draw a random sample to check by hand.")
@click.argument("file", type=flags.FILE)
@sheet_options
@flags.texts
@click.option("--label", metavar="COL", help="The label column [label].")
@click.option("--seed", type=int, metavar="N", help="Another seed draws another sample [0].")
def audit(file: Path, n: int, output: Path, force: bool, **given: Any) -> None:
    """Write a sheet of random rows that likewise labelled in FILE, with its predictions hidden."""
    from likewise.api import sheets
    from likewise.tables.files import check_output

    check_output(output, [file], "sheet", force=force)
    sheet = sheets.audit(file, n, **flags.given(given))
    sheet.save(output, force=force)
    say(f"Wrote {len(sheet.rows):,} rows to {output}. Fill in its last column from the top, skipping none, then run:")
    same = {name: given[name] for name in ("text", "pair", "encoding")}
    rest = flags.command_line(output, against=file, gold=given["label"], **same)
    say(f"  likewise evaluate {rest}")
