"""`likewise.label`, on which the command is a thin layer."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise import progress as progress_display
from likewise.job.layout import open_table
from likewise.job.output import output_columns
from likewise.job.prepare import Job, prepare
from likewise.job.result import Result
from likewise.options import Options
from likewise.remarks import collecting
from likewise.tables.files import check_holds, check_output, paths_among

if TYPE_CHECKING:
    from likewise.job.run import Run


def label(
    data: Any, /, *, output: Any = None, ray: bool | str = False, progress: bool = False, **options: Any
) -> Result:
    """Give every row a label.

    `data` is a list of texts or dictionaries, a pandas, polars or Arrow table, or a path. The options are those of
    `likewise label`, with underscores for dashes. Raises `InputError` for a mistake in the call or the input.
    """
    with progress_display.shown(progress), collecting():
        chosen, output = Options.of(options), output and Path(output).expanduser()
        if output is not None:
            check_output(
                output, [*paths_among(data, chosen.examples, chosen.source, chosen.labels), *model_paths(chosen.save)]
            )
        if ray:
            return _label_on_ray(data, output, "local" if ray is True else str(ray), chosen)
        return label_job(data, read_job(data, chosen), chosen, output)


def estimate(data: Any, /, *, progress: bool = False, **options: Any) -> dict[str, Any]:
    """What `label` would ask of the LLM: rows, requests, tokens, seconds and cost. Nothing is sent."""
    with progress_display.shown(progress):
        chosen = Options.of(options)
        return estimate_job(read_job(data, chosen), chosen)


def estimate_job(job: Job, options: Options) -> dict[str, Any]:
    from likewise.job.run import run

    return run(job, options, dry_run=True).stats


def read_job(data: Any, options: Options, *, need_labels: bool = True) -> Job:
    return prepare(open_table(data, "the table", options, sheet=options.sheet), options, need_labels=need_labels)


def label_job(data: Any, job: Job, options: Options, output: Path | None = None) -> Result:
    """The output is written before any model is made, so that a failure there cannot lose it."""
    if output:
        check_holds(job.table, output)
    _check_save(options)
    from likewise.job.run import run  # only now do torch and the rest load

    done = run(job, options)
    with collecting() as remarks:
        result = Result(done.stats, data, (job.table, output_columns(job, done.rows)), remarks)
    if output:
        result.save(output)
    _save(job, done, options)
    return result


def _label_on_ray(table: Any, output: Any, address: str, options: Options) -> Result:
    from likewise.distributed.checks import checked_pieces

    pieces = checked_pieces(table, output, options)
    _check_save(options)
    from likewise.distributed.stream import run_on_ray

    job, done = run_on_ray(pieces, Path(output), address, options)
    _save(job, done, options)
    with collecting() as remarks:
        return Result(done.stats, table, Path(output).resolve(), remarks)


def model_paths(folder: Any) -> list[Path]:
    """What --save will write, so that no other file of the job takes its place."""
    return [Path(folder, name).expanduser() for name in ("", "model.json", "weights.safetensors") if folder is not None]


def _check_save(options: Options) -> None:
    if options.save is not None:
        from likewise.saved.folder import check_model_folder

        check_model_folder(Path(options.save).expanduser())


def _save(job: Job, done: "Run", options: Options) -> None:
    if options.save is not None:
        from likewise.saved.folder import write_model
        from likewise.saved.learning import learn

        model = learn(job, done.rows, done.backends)
        write_model(model, Path(options.save).expanduser())
        done.stats["saved"] = {"folder": str(options.save), "agreement": model.agreement}
