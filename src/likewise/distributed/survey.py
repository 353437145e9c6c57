"""One pass over a large table, which keeps only the rows that a fit needs."""

from dataclasses import dataclass

import numpy as np

from likewise import progress
from likewise.auto import labelling
from likewise.job.examples import Marked, read_marked
from likewise.job.matching import ROW_KEY, match_rows
from likewise.job.prepare import Job, layout_of, prepare
from likewise.job.where import rows_where
from likewise.options import Options, assignments
from likewise.tables.pieces import Pieces

ROWS_AT_ONCE = 100_000
NO_CUTOFF = b"\xff" * 9  # above every hash


@dataclass(frozen=True)
class Survey:
    job: Job  # on the rows that have or match a label, and on `auto`'s sample
    columns: list[str]  # those that the job reads
    is_open: np.ndarray  # for each row of the whole table, whether it needs a label
    open_rows: int  # past the sample, a repeated text counts each time


def survey(pieces: Pieces, options: Options) -> Survey:
    header = pieces.header
    layout = layout_of(header, options)
    layout.need_texts(header)  # a missing column shows while the message can still list them all
    rows_where(header, options)
    wanted = [
        *layout.texts,
        layout.label,
        *layout.target.columns[1:],
        "answer",
        ROW_KEY,
        *(name for name, _ in assignments(options.where, "--where")),
    ]
    columns = list(dict.fromkeys(column.name for name in wanted if (column := header.find(name))))
    others = read_marked(options, layout)
    kept, hashes, cutoff = {0}, dict[bytes, int](), NO_CUTOFF
    is_open, matched = np.zeros(len(pieces), bool), False
    with progress.bar("Reading", len(pieces)) as advance:
        for piece in pieces.split(ROWS_AT_ONCE):
            table = pieces.read(piece, columns)
            items = layout.items(table)
            own = Marked.read(table, layout, items, options.missing)
            known = set(own.labelled())
            for file in others[0]:
                matches = match_rows(table, items, file.table, file.items)
                known.update(*(matches[row] for row in file.labelled()))
            kept.update(piece.start + row for row in known)
            chosen = rows_where(table, options)
            matched = matched or any(chosen)
            for row, item in enumerate(items):
                if item and chosen[row] and row not in known:
                    is_open[piece.start + row] = True
                    if (digest := labelling.sample_hash(item, int(options.seed))) < cutoff:
                        hashes.setdefault(digest, piece.start + row)
            if len(hashes) > labelling.SAMPLE_ROWS:
                *lowest, cutoff = sorted(hashes)[: labelling.SAMPLE_ROWS + 1]
                hashes = {digest: hashes[digest] for digest in lowest}
            advance(piece.rows)
    if not matched:  # the message lists the values that the kept rows hold
        kept.update(range(0, len(pieces), len(pieces) // 1000 + 1))
    job = prepare(
        pieces.take(sorted({*kept, *hashes.values()}), columns), layout, others, options, answered=bool(is_open.any())
    )
    return Survey(job, columns, is_open, int(is_open.sum()) if cutoff != NO_CUTOFF else len(job.open_items()))
