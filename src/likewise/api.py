"""`likewise.label`, on which the command is a thin layer."""

from pathlib import Path
from typing import Any

from likewise import progress as progress_display
from likewise.job.layout import expected_names
from likewise.job.output import output_columns
from likewise.job.prepare import Job, prepare
from likewise.options import Options
from likewise.result import Result
from likewise.tables.frames import to_table


def label(data: Any, /, *, progress: bool = False, **options: Any) -> Result:
    """Give every row a label.

    `data` is a list of texts or dictionaries, a pandas, polars or Arrow table, or a path. The options are those of
    `likewise label`, with underscores for dashes. Raises `InputError` for a mistake in the call or the input.
    """
    with progress_display.shown(progress):
        chosen = Options.of(options)
        return label_job(data, read_job(data, chosen), chosen)


def estimate(data: Any, /, *, progress: bool = False, **options: Any) -> dict[str, Any]:
    """What `label` would ask of the LLM: rows, requests, tokens, seconds and cost. Nothing is sent."""
    with progress_display.shown(progress):
        chosen = Options.of(options)
        return estimate_job(read_job(data, chosen), chosen)


def estimate_job(job: Job, options: Options) -> dict[str, Any]:
    from likewise.job.run import run

    return run(job, options, dry_run=True).stats


def read_job(data: Any, options: Options, *, need_labels: bool = True) -> Job:
    return prepare(
        to_table(data, "the table", expected_names(options), options.sheet), options, need_labels=need_labels
    )


def label_job(data: Any, job: Job, options: Options, output: Path | None = None) -> Result:
    """The output is written before any model is made, so that a failure there cannot lose it."""
    from likewise.job.run import run  # only now do torch and the rest load
    from likewise.saved.folder import check_model_folder, write_model
    from likewise.saved.learning import learn

    if options.save is not None:
        check_model_folder(Path(options.save))
    done = run(job, options)
    result = Result(done.stats, data, job.table, output_columns(job, done.rows))
    if output:
        result.save(output)
    if options.save is not None:
        model = learn(job, done.rows, done.tools)
        write_model(model, Path(options.save))
        done.stats["saved"] = {"folder": str(options.save), "agreement": model.agreement}
    return result
