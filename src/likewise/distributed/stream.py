"""Label a large table piece by piece on the workers, and write the pieces out in order."""

import os
import platform
import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from likewise import progress
from likewise.auto import labelling
from likewise.auto.model import CHUNK_ROWS, Model, share_of
from likewise.distributed.cluster import connected, seats, spread
from likewise.distributed.survey import Survey, survey
from likewise.errors import WorkError
from likewise.job.output import Output, RowCounts
from likewise.job.prepare import Job
from likewise.job.run import Run, job_stats, open_backends
from likewise.job.where import rows_where
from likewise.options import Options
from likewise.predictions import CAPPED, Item, Outcome
from likewise.remarks import remark
from likewise.tables.arrow import to_array, to_arrow
from likewise.tables.pieces import Piece, Pieces
from likewise.tables.table import Column
from likewise.tables.writing import writing

PIECES_PER_WORKER = 4  # at least, so that none waits long for the last


@dataclass(frozen=True)
class Done:
    piece: Piece
    columns: list[Column]
    counts: RowCounts
    worker: tuple[str, int]
    usages: dict[str, Any]  # the worker's, so far


@dataclass(frozen=True)
class Worker:
    """What a worker holds."""

    pieces: Pieces
    columns: list[str]
    job: Job
    given: dict[int, Any]  # by row of the whole table
    llm_rows: dict[Piece, int]
    model: Model
    doubted: dict[Item, int]
    options: Options

    def __call__(self, piece: Piece) -> Done:
        table = self.pieces.read(piece, self.columns)
        given = [self.given.get(piece.start + row) for row in range(piece.rows)]
        items, chosen = self.job.layout.items(table), rows_where(table, self.options)
        job = replace(self.job, table=table, items=items, given=given, chosen=chosen)
        open_items = job.open_items()
        outcome = Outcome(
            self.model.predict(open_items, self.llm_rows[piece], probabilities=True), doubted=self.doubted
        )
        output, usages = (
            Output.of(job, open_items, outcome, self.options),
            self.model.head.backends.usages(),
        )
        return Done(piece, _typed(job, output.columns()), output.counts(), (platform.node(), os.getpid()), usages)


def _typed(job: Job, columns: list[Column]) -> list[Column]:
    """As Arrow arrays whose types do not depend on the piece."""
    label = to_array(Column("", job.labels.values)).type
    types = [job.layout.target.arrow_type(label), pa.float64(), label, pa.string(), pa.string()]
    types += [pa.float64()] * (len(columns) - len(types))
    return [Column(one.name, pa.array(one.values(), kind)) for one, kind in zip(columns, types, strict=True)]


def run_on_ray(pieces: Pieces, path: Path, address: str, options: Options) -> Run:
    """Write the whole table. What comes back is the fit's own rows, with the whole table's figures."""
    start, found = time.perf_counter(), survey(pieces, options)
    job, items = found.job, found.job.open_items()
    backends = open_backends(job, options)
    with connected(address):
        workers, each = seats(use_gpus=options.device != "cpu")
        model = labelling.fit(job.task, items, backends, found.open_rows, asks_later=not options.base_url)
        outcome = labelling.outcome_of(replace(model, spare_rows=0), items, found.open_rows)
        if options.base_url:  # only this process talks to a server, so that its key stays here and its caps hold
            model = replace(model, teacher=None)
        given = {job.table.number(row): answer for row, answer in enumerate(job.given) if answer is not None}
        labels = replace(job.labels, values=to_array(Column("", job.labels.values)).to_pylist())  # of one type
        bare = replace(job, table=pieces.header, labels=labels, items=[], given=[], chosen=[])
        todo = pieces.split(min(CHUNK_ROWS, -(-len(pieces) // (PIECES_PER_WORKER * workers))))
        worker = Worker(
            pieces, found.columns, bare, given, _llm_rows(model, found, todo), model, outcome.doubted, options
        )
        backends.unload()  # a worker may share this machine's GPU
        counts, by_worker = _write(pieces, todo, spread(worker, todo, workers, each), path)
    for failure, rows in counts.failures.most_common(3):
        if failure != CAPPED:
            remark(f"The LLM gave no answer for {rows:,} of the rows ({failure}). Their notes say so.")
    usages = {
        role: sum((some[role] for some in by_worker if role in some), usage)
        for role, usage in backends.usages().items()
    }
    stats = job_stats(job, options, backends, usages, counts, found.open_rows)
    stats |= {"figures": outcome.figures, "workers": len(by_worker), "seconds": round(time.perf_counter() - start, 2)}
    return Run(Output.of(job, items, outcome, options), outcome, stats, backends)


def _llm_rows(model: Model, found: Survey, todo: list[Piece]) -> dict[Piece, int]:
    """Each piece's part of the LLM's rows, by how many of its rows the fit has not answered."""
    sample, table = set(model.head.sample), found.job.table
    waiting = found.is_open.copy()
    waiting[[table.number(row) for row, item in enumerate(found.job.items) if item in sample]] = False
    counts = [int(waiting[piece.start : piece.start + piece.rows].sum()) for piece in todo]
    starts, total = accumulate(counts, initial=0), max(1, sum(counts))
    return {
        piece: share_of(model.spare_rows, next(starts), count, total) for piece, count in zip(todo, counts, strict=True)
    }


def _write(
    pieces: Pieces, todo: list[Piece], done: Generator[Done, None, None], output: Path
) -> tuple[RowCounts, list[dict[str, Any]]]:
    """The table's own columns never pass through Ray, so they stay exactly as they were."""
    counts, usages, writer = RowCounts(), {}, None
    with writing(output, "table") as draft, ExitStack() as stack, progress.bar("Labelling", len(pieces)) as advance:
        stack.enter_context(closing(done))
        for piece, one in zip_longest(todo, done):
            if one is None or one.piece != piece:
                raise WorkError("Ray lost or repeated a part of the table, so nothing was written. Run it again.")
            table = to_arrow(pieces.read(piece).extended(one.columns))
            writer = writer or stack.enter_context(parquet.ParquetWriter(draft, table.schema))
            writer.write_table(table)
            counts, usages[one.worker] = counts + one.counts, one.usages
            advance(piece.rows)
    return counts, list(usages.values())
