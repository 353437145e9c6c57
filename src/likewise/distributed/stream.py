"""Label a large table piece by piece on the workers, and write the pieces out in order."""

import os
import platform
import time
from collections import Counter
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from likewise import progress
from likewise.auto import labelling as auto
from likewise.backends import Backends
from likewise.distributed.cluster import connected, seats, spread
from likewise.distributed.survey import Survey, survey
from likewise.errors import WorkError
from likewise.job.output import UNSURE_BELOW, count_rows, output_columns, row_predictions
from likewise.job.prepare import Job
from likewise.job.run import Run, open_backends
from likewise.job.stats import job_stats, model_stats
from likewise.job.where import rows_where
from likewise.options import Options
from likewise.tables.arrow import to_array, to_arrow
from likewise.tables.pieces import Piece, Pieces
from likewise.tables.table import Column
from likewise.tables.writing import writing
from likewise.task import Item

PIECES_PER_WORKER = 4  # at least, so that none waits long for the last
SPANS = pa.list_(pa.struct({"start": pa.int64(), "end": pa.int64(), "type": pa.string(), "text": pa.string()}))


@dataclass(frozen=True)
class Done:
    piece: Piece
    columns: list[Column]
    counts: dict[str, Any]
    worker: tuple[str, int]
    usage: dict[str, Any]  # the worker's, so far


@dataclass(frozen=True)
class Worker:
    """What a worker holds."""

    pieces: Pieces
    columns: list[str]
    job: Job
    given: dict[int, Any]  # by row of the whole table
    llm_rows: dict[Piece, int]
    model: auto.Model
    doubted: Mapping[Item, int]
    backends: Backends

    def __call__(self, piece: Piece) -> Done:
        table, options = self.pieces.read(piece, self.columns), self.backends.options
        given = [self.given.get(piece.start + row) for row in range(piece.rows)]
        items, chosen = self.job.layout.items(table), rows_where(table, options)
        job = replace(self.job, table=table, items=items, given=given, chosen=chosen)
        open_items = job.open_items()
        predictions = self.model.predict(open_items, self.llm_rows[piece])
        found = dict(zip(open_items, predictions, strict=True))
        rows = row_predictions(job, found, options.min_confidence, self.doubted)
        worker = platform.node(), os.getpid()
        return Done(
            piece, _typed(job, output_columns(job, rows)), count_rows(job, rows), worker, model_stats(self.backends)
        )


def _typed(job: Job, columns: list[Column]) -> list[Column]:
    """As Arrow arrays whose types do not depend on the piece."""
    label = to_array(Column("", job.labels.values)).type
    types = [SPANS if job.layout.kind == "entities" else label, pa.float64(), label, pa.string(), pa.string()]
    return [Column(one.name, pa.array(one.values(), kind)) for one, kind in zip(columns, types, strict=True)]


def run_on_ray(pieces: Pieces, output: Path, address: str, options: Options) -> tuple[Job, Run]:
    """Write the whole table. What comes back is the fit's own rows, with the whole table's figures."""
    start, found = time.perf_counter(), survey(pieces, options)
    job, items = found.job, found.job.open_items()
    backends = open_backends(job, options)
    with connected(address):
        workers, each = seats(use_gpus=options.device != "cpu")
        model = auto.fit(job.task, items, backends, found.open_rows)
        outcome = model.outcome(items, model.predict(items), backends)
        given = {job.table.number(row): answer for row, answer in enumerate(job.given) if answer is not None}
        labels = replace(job.labels, values=to_array(Column("", job.labels.values)).to_pylist())  # of one type
        bare = replace(job, table=pieces.header, labels=labels, items=[], given=[], chosen=[])
        todo = pieces.split(min(auto.CHUNK_ROWS, -(-len(pieces) // (PIECES_PER_WORKER * workers))))
        llm_rows = _llm_rows(model, found, todo)
        worker = Worker(pieces, found.columns, bare, given, llm_rows, model, outcome.doubted, backends)
        backends.unload()  # a worker may share this machine's GPU
        counts, usages = _write(pieces, todo, spread(worker, todo, workers, each), output)
    stats = job_stats(job, options, len(pieces), found.open_rows) | counts | {"figures": outcome.figures}
    stats |= _added([model_stats(backends), *usages]) | {
        "workers": len(usages),
        "seconds": round(time.perf_counter() - start, 2),
    }
    rows = row_predictions(job, dict(zip(items, outcome.predictions, strict=True)), options.min_confidence)
    return job, Run(rows, outcome, stats, backends)


def _llm_rows(model: auto.Model, found: Survey, todo: list[Piece]) -> dict[Piece, int]:
    """Each piece's part of the LLM's rows, by how many of its rows the fit has not answered."""
    sample, table = set(model.sample), found.job.table
    waiting = found.is_open.copy()
    waiting[[table.number(row) for row, item in enumerate(found.job.items) if item in sample]] = False
    counts = [int(waiting[piece.start : piece.start + piece.rows].sum()) for piece in todo]
    starts, total = accumulate(counts, initial=0), max(1, sum(counts))
    return {piece: model.allowance(next(starts), count, total) for piece, count in zip(todo, counts, strict=True)}


def _write(
    pieces: Pieces, todo: list[Piece], done: Generator[Done, None, None], output: Path
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The table's own columns never pass through Ray, so they stay exactly as they were."""
    counts: dict[str, Any] = {}
    usages, writer = {}, None
    with writing(output, "table") as draft, ExitStack() as stack, progress.bar("Labelling", len(pieces)) as advance:
        stack.enter_context(closing(done))
        for piece, one in zip_longest(todo, done):
            if one is None or one.piece != piece:
                raise WorkError("Ray lost or repeated a part of the table, so nothing was written. Run it again.")
            table = to_arrow(pieces.read(piece).extended(one.columns))
            writer = writer or stack.enter_context(parquet.ParquetWriter(draft, table.schema))
            writer.write_table(table)
            counts, usages[one.worker] = _added([counts, one.counts]), one.usage
            advance(piece.rows)
    ranked = {name: dict(Counter(counts[name]).most_common()) for name in ("labels", "decided_by", "notes")}
    return counts | ranked | {"unsure_below": UNSURE_BELOW}, list(usages.values())


def _added(parts: list[Any]) -> Any:
    """Counts are summed, at any depth. Of anything else the first is kept."""
    if isinstance(parts[0], dict):
        keys = dict.fromkeys(key for part in parts for key in part)
        return {key: _added([part[key] for part in parts if key in part]) for key in keys}
    return sum(parts) if type(parts[0]) in (int, float) else parts[0]
