"""`likewise label`."""

from pathlib import Path
from typing import Any

import click

from likewise.cli import flags
from likewise.cli.summary import say_estimate, say_summary
from likewise.errors import WorkError


@click.command(short_help="Give every row a label.")
@click.argument("table", type=flags.FILE, required=False, metavar="TABLE")
@click.option("-o", "--output", type=flags.FILE, metavar="FILE", help="csv, tsv, jsonl, json, parquet or xlsx.")
@flags.task
@click.option("--min-confidence", type=float, metavar="P", help="Leave less sure rows unlabelled.")
@click.option("--other", metavar="NAME", help="The label for rows that fit none.")
@click.option("--save", type=flags.FILE, metavar="DIR", help="Also keep a small model, for `likewise predict`.")
@click.option("--encoder", metavar="NAME", help=flags.ENCODER_HELP)
@flags.effort
@click.option("--llm", metavar="NAME", help=flags.LLM_HELP)
@flags.asking
@click.option("--dry-run", is_flag=True, help="Estimate the LLM's tokens, time and cost. Send nothing.")
@click.option("--stats", type=flags.FILE, metavar="FILE.json", help="Write counts of rows, tokens and time.")
@flags.rare("--method", metavar="NAME", help="auto, lpl, bids, or a baseline: see docs/methods.md.")
@flags.rare("--ray", is_flag=False, flag_value="local", metavar="[ADDRESS]", help="Stream a Parquet table through Ray.")
@flags.running
@flags.help_all
def label(
    table: Path | None, output: Path | None, stats: Path | None, dry_run: bool, ray: str | None, **given: Any
) -> None:
    """Give every row of TABLE a label, learnt from its labelled rows, from other files, or from the labels' names."""
    from likewise.api import label as api
    from likewise.options import Options
    from likewise.tables.files import check_is_no_table, check_output
    from likewise.tables.writing import check_writable, write_json_file

    if table is None and ray not in (None, "local"):  # a bare --ray has taken it for an address
        table, ray = Path(str(ray)), "local"
    if table is None:
        raise click.UsageError("Missing argument 'TABLE'.")
    if output is None and not dry_run:
        raise click.UsageError("Name the file to write with -o, such as -o labelled.csv.")
    options, inputs = Options.of(flags.given(given)), [table, *flags.files_named(given)]
    if output:
        check_output(output, inputs)
    if stats:
        check_writable(stats, [*inputs, *filter(None, [output]), *api.model_paths(options.save)])
        check_is_no_table(stats, ".json")
    if ray and dry_run:
        raise click.UsageError("--dry-run cannot go with --ray. Try it on one file of the table, without --ray.")
    if dry_run or output is None:
        counted = api.estimate_job(api.read_job(table, options), options)
        say_estimate(counted)
    else:
        counted = api.label(table, output=output, ray=ray or False, progress=True, **flags.given(given)).stats
        say_summary(counted, output)
    if stats:
        write_json_file(counted, stats)
    if not dry_run and (failures := counted.get("llm", {}).get("failures")):
        raise WorkError(
            f"The LLM left some rows unanswered ({'; '.join(failures[:3])}). "
            "Their notes say so. Run the same command to ask about those rows again."
        )
