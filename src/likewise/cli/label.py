"""`likewise label`."""

from pathlib import Path
from typing import Any

import click

import likewise
from likewise.calls import LabelCall
from likewise.cli import flags
from likewise.cli.summary import say_estimate, say_summary
from likewise.errors import WorkError


@click.command(short_help="Give every row a label.")
@click.argument("table", type=flags.FILE, required=False, metavar="TABLE")
@flags.of(LabelCall)
@click.option("--dry-run", is_flag=True, help="Estimate the LLM's tokens, time and cost. Send nothing.")
@click.option("--stats", type=flags.FILE, metavar="FILE.json", help="Write counts of rows, tokens and time.")
def label(table: Path | None, stats: Path | None, dry_run: bool, **given: Any) -> None:
    """Give every row of TABLE a label, learnt from its labelled rows, from other files, or from the labels' names."""
    from likewise.job.prepare import files_of
    from likewise.saved.files import WEIGHTS, model_paths
    from likewise.tables.files import check_is_no_table
    from likewise.tables.writing import check_writable, write_json_file

    if table is None and given["ray"] not in (None, "local"):  # a bare --ray has taken it for an address
        table, given["ray"] = Path(given["ray"]), "local"
    if table is None:
        raise click.UsageError("Missing argument 'TABLE'.")
    if not (output := given["output"]) and not dry_run:
        raise click.UsageError("Name the file to write with -o, such as -o labelled.csv.")
    if stats:
        inputs = files_of(table, LabelCall(table, **flags.given(given)))
        beside = model_paths(stats.parent) if (stats.parent / WEIGHTS).exists() else []  # another saved model
        check_writable(stats, [*inputs, *beside, *filter(None, [output]), *model_paths(given["save"])])
        check_is_no_table(stats, ".json")
    if dry_run:
        say_estimate(counted := likewise.estimate(table, progress=True, **flags.given(given)))
    else:
        say_summary(counted := likewise.label(table, progress=True, **flags.given(given)).stats, output)
    if stats:
        write_json_file(counted, stats)
    if not dry_run and counted["all_failed"] and not counted.get("llm", {}).get("failures"):
        raise WorkError("No row got a label. Their notes say why. Label a few examples, or try another --llm.")
    if not dry_run and (failures := counted.get("llm", {}).get("failures")):
        raise WorkError(
            f"The LLM left some rows unanswered ({'; '.join(failures[:3])}). "
            "Their notes say so. Run the same command to ask about those rows again."
        )
