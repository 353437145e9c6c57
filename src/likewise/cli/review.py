"""`likewise review`."""

from pathlib import Path
from typing import Any

import click

from likewise.cli import flags
from likewise.errors import need_extra
from likewise.options import ModelOptions, Options, PrefixOptions, TaskOptions


@click.command(short_help="Label, correct and audit rows in a local web page.")
@click.argument("table", type=flags.FILE)
@click.option("-o", "--output", type=flags.FILE, metavar="FILE", help="What the page's button writes [TABLE-labelled].")
@click.option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1 [any free one].")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@flags.of(TaskOptions, ModelOptions, PrefixOptions, without=("other",))
def review(table: Path, output: Path | None, port: int | None, no_browser: bool, **given: Any) -> None:
    """Offer the most useful rows of TABLE, singly or in groups. Each label is kept at once in a journal beside it."""
    from likewise.job.prepare import files_of, read_job
    from likewise.tables.files import check_holds, check_output
    from likewise.tables.writing import check_writable

    need_extra("review", "flask")
    options, output = Options(llm="none", **flags.given(given)), output or table.with_stem(f"{table.stem}-labelled")
    from likewise.review.journal import journal_path

    job = read_job(table, options, need_labels=False)
    journal, inputs = journal_path(table, job), files_of(table, options)
    check_output(output, [*inputs, journal])
    check_writable(journal, inputs)
    check_holds(job.table, output)
    from likewise.review.server import serve
    from likewise.review.session import Session

    serve(
        Session(job, options, journal, output),
        port or 0,
        open_browser=not no_browser,
    )
