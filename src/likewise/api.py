"""`likewise.label`, on which the command is a thin layer."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from likewise import progress as progress_display
from likewise.errors import InputError
from likewise.job.layout import expected_names
from likewise.job.output import output_columns
from likewise.job.prepare import Job, prepare
from likewise.options import Options
from likewise.tables.files import check_writable, write_table
from likewise.tables.frames import extend_like, take_like, to_table
from likewise.tables.table import Column, Table
from likewise.task import GIVEN


@dataclass(frozen=True)
class Result:
    """A labelled table, and figures on how it was made."""

    stats: dict[str, Any]
    _data: Any = field(repr=False)
    _table: Table = field(repr=False)
    _added: list[Column] = field(repr=False)

    @cached_property
    def table(self) -> Any:
        """The input with five more columns: a frame of the same library, or else a list of dictionaries."""
        return extend_like(self._data, self._table, self._added)

    @property
    def predicted(self) -> list[Any]:
        return self._added[0].values()

    def least_sure(self, n: int = 20) -> Any:
        """The rows most worth a second look, the least sure first."""
        confidence, decided_by = self._added[1].values(), self._added[3].values()
        rows = [row for row, value in enumerate(confidence) if value is not None and decided_by[row] != GIVEN]
        return take_like(self.table, sorted(rows, key=confidence.__getitem__)[:n])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table, whole or not at all, in the format that the extension names."""
        check_writable(Path(path), [Path(self._data)] if isinstance(self._data, str | os.PathLike) else [])
        write_table(self._table.extended(self._added), Path(path))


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


def label_job(data: Any, job: Job, options: Options) -> Result:
    from likewise.job.run import run  # only now do torch and the rest load

    if options.save is not None:
        check_model_folder(Path(options.save))
    done = run(job, options)
    if options.save is not None:
        from likewise.saved import learn

        model = learn(job, done.rows, done.tools)
        model.write(Path(options.save))
        done.stats["saved"] = {"folder": str(options.save), "agreement": model.agreement}
    return Result(done.stats, data, job.table, output_columns(job, done.rows))


def check_model_folder(folder: Path) -> None:
    """It must be new, empty, or hold a model that may be replaced."""
    if not folder.is_dir():
        check_writable(folder)
    if folder.exists() and not (
        folder.is_dir() and {p.name for p in folder.iterdir()} <= {"model.json", "weights.safetensors"}
    ):
        raise InputError(f"{folder} exists and is not a saved model. Give --save a new folder.")
