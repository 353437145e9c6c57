"""One pass over a large table, which keeps only the rows that a fit needs."""

from dataclasses import dataclass

import numpy as np

from likewise import progress
from likewise.auto import labelling as auto
from likewise.job.examples import Marked, read_marked
from likewise.job.layout import SPAN_COLUMNS, Layout
from likewise.job.matching import ROW_KEY, match_rows
from likewise.job.prepare import Job, prepare
from likewise.job.where import rows_where
from likewise.options import Options, assignments
from likewise.tables.pieces import Pieces

ROWS_AT_ONCE = 100_000
NO_CUTOFF = b"\xff" * 9  # above every lot


@dataclass(frozen=True)
class Survey:
    job: Job  # on the rows that have or match a label, and on `auto`'s sample
    columns: list[str]  # those that the job reads
    is_open: np.ndarray  # for each row of the whole table, whether it needs a label
    open_rows: int  # past the sample, a repeated text counts each time


def survey(pieces: Pieces, options: Options) -> Survey:
    header = pieces.header
    layout = Layout.of(header, options)
    layout.items(header)  # a missing column shows while the message can still list them all
    rows_where(header, options)
    wanted = [
        *layout.texts,
        layout.label,
        *SPAN_COLUMNS,
        "answer",
        ROW_KEY,
        *(name for name, _ in assignments(options.where, "--where")),
    ]
    columns = list(dict.fromkeys(column.name for name in wanted if (column := header.find(name))))
    files, _ = read_marked(options, layout)
    kept, hashes, cutoff = {0}, dict[bytes, int](), NO_CUTOFF
    is_open, matched = np.zeros(len(pieces), bool), False
    with progress.bar("Reading", len(pieces)) as advance:
        for piece in pieces.split(ROWS_AT_ONCE):
            table = pieces.read(piece, columns)
            items = layout.items(table)
            own = Marked(table, items, layout.marks(table, layout.label_column(table), items, options.missing))
            known = set(own.labelled())
            for file in files:
                matches = match_rows(table, items, file.table, file.items)
                known.update(*(matches[row] for row in file.labelled()))
            kept.update(piece.start + row for row in known)
            chosen = rows_where(table, options)
            matched = matched or any(chosen)
            for row, item in enumerate(items):
                if item and chosen[row] and row not in known:
                    is_open[piece.start + row] = True
                    if (lot := auto.lot(item, int(options.seed))) < cutoff:
                        hashes.setdefault(lot, piece.start + row)
            if len(hashes) > auto.SAMPLE_ROWS:
                *lowest, cutoff = sorted(hashes)[: auto.SAMPLE_ROWS + 1]
                hashes = {lot: hashes[lot] for lot in lowest}
            advance(piece.rows)
    if not matched:  # the message lists the values that the kept rows hold
        kept.update(range(0, len(pieces), len(pieces) // 1000 + 1))
    job = prepare(pieces.take(sorted({*kept, *hashes.values()}), columns), options, layout=layout)
    return Survey(job, columns, is_open, int(is_open.sum()) if cutoff != NO_CUTOFF else len(job.open_items()))
