"""`likewise pick` and `likewise audit`."""

from pathlib import Path
from typing import Any

import click

import likewise
from likewise.calls import AuditCall, PickCall
from likewise.cli import flags
from likewise.progress import say
from likewise.wording import counted

sheet_output = flags.output("The sheet to write. In xlsx, label cells get a drop-down list.")
force_option = click.option("--force", is_flag=True, help="Overwrite the sheet if it exists.")


@click.command(short_help="Choose the rows most worth labelling.")
@click.argument("table", type=flags.FILE)
@sheet_output
@force_option
@flags.of(PickCall)
def pick(table: Path, output: Path, force: bool, **given: Any) -> None:
    """Write a sheet of the rows of TABLE that are most worth labelling. Fill it in, and give it as --examples."""
    from likewise.job.prepare import files_of
    from likewise.tables.files import check_output

    check_output(output, files_of(table, PickCall(table, **flags.given(given))), "sheet", force=force)
    sheet = likewise.pick(table, progress=True, **flags.given(given))
    sheet.save(output, force=force)
    say(f"Wrote {counted(len(sheet.rows), 'row')} to {output}. Fill in its last column, then use it as --examples.")


@click.command(short_help="Draw a random sample to check by hand.")
@click.argument("file", type=flags.FILE)
@sheet_output
@force_option
@flags.of(AuditCall, without=("missing",))
def audit(file: Path, output: Path, force: bool, **given: Any) -> None:
    """Write a sheet of random rows of the labelled table FILE, with the predictions hidden, for you to label."""
    from likewise.tables.files import check_output

    check_output(output, [file], "sheet", force=force)
    sheet = likewise.audit(file, progress=True, **flags.given(given))
    sheet.save(output, force=force)
    rows = counted(len(sheet.rows), "row")
    say(f"Wrote {rows} to {output}. Fill in its last column from the top, skipping none, then run:")
    same = {name: given[name] for name in ("text", "pair", "encoding", "prefix")}
    rest = flags.command_line(output, against=file, gold=given["label"], **same)
    say(f"  likewise evaluate {rest}{' --multi' * given['multi']}")
