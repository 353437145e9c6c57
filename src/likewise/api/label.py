"""`likewise.label`, on which the command is a thin layer."""

from pathlib import Path
from typing import Any

from likewise.calls import LabelCall, public
from likewise.errors import InputError
from likewise.job.prepare import files_of, read_job
from likewise.job.result import Result
from likewise.saved.files import check_model_folder, model_paths
from likewise.tables.files import check_holds, check_output


@public(LabelCall)
def label(call: LabelCall) -> Result:
    """Give every row a label.

    `data` is a list of texts or dictionaries, a pandas, polars or Arrow table, or a path. Raises `InputError` for a
    mistake in the call or the input.
    """
    output, folder = (None if path is None else Path(path).expanduser() for path in (call.output, call.save))
    inputs = files_of(call.data, call)
    if output:
        check_output(output, [*inputs, *model_paths(folder)])
    if folder:
        check_model_folder(folder)
    if call.ray:
        from likewise.distributed.checks import checked_pieces

        pieces = checked_pieces(call.data, output, call)
        from likewise.distributed.stream import run_on_ray

        assert output is not None
        done = run_on_ray(pieces, output, "local" if call.ray is True else str(call.ray), call)
        result = Result(done.stats, call.data, done.output, inputs, output.resolve())
    else:
        job = read_job(call.data, call, answered=folder is not None)
        if output:
            check_holds(job.table, output, call.probabilities * len(job.labels.values))
        from likewise.job.run import run  # only now do torch and the rest load

        done = run(job, call)
        result = Result(done.stats, call.data, done.output, inputs)
        if output:  # before any model is made, so that a failure there cannot lose it
            result.save(output)
    if folder:
        from likewise.saved.learning import save_model

        done.stats["saved"] = {"folder": str(call.save), "agreement": save_model(done.output, done.backends, folder)}
    return result


@public(LabelCall)
def estimate(call: LabelCall) -> dict[str, Any]:
    """What `label` would ask of the LLM: rows, requests, tokens, seconds and cost. Nothing is sent or written."""
    if call.ray:
        raise InputError("--dry-run cannot go with --ray. Try it on one file of the table, without --ray.")
    job = read_job(call.data, call)
    from likewise.job.run import run

    return run(job, call, dry_run=True).stats
