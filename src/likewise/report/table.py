"""The page about one labelled table."""

import heapq
import random
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from likewise.calls import ReportOptions
from likewise.evaluation.audits import Audit
from likewise.evaluation.labelled import LabelledTable
from likewise.evaluation.scoring import Scored
from likewise.job.language import is_english
from likewise.job.output import UNSURE_BELOW
from likewise.predictions import flat
from likewise.report.charts import GREY, Series, chart, colour, write_page
from likewise.report.confusions import hesitations, mistakes
from likewise.tables.table import as_text
from likewise.targets import metrics

MAP_ROWS, LEAST_SURE = 1500, 20
TIP_CHARACTERS = 300


@dataclass(frozen=True)
class Measured:
    """Right answers, and the table's score against them."""

    answers: Audit
    scored: Scored
    figures: dict[str, Any]
    source: str  # an audit sheet's name, or a column's
    by_audit: bool

    @property
    def wrong(self) -> int:
        return sum(said != self.scored.gold[row] for row, said in self.scored.predicted.items())


def write_table_page(
    labelled: LabelledTable,
    shares: dict[str, Any] | None,
    measured: Measured | None,
    remarks: list[str],
    title: str,
    output: Path,
    options: ReportOptions,
) -> None:
    """`shares` are those of `likewise.shares`."""
    marks, given = labelled.predicted, labelled.given
    guessed = {row: value for row, value in enumerate(labelled.confidence) if value is not None and not given[row]}
    kept = [value for row, value in guessed.items() if marks[row] is not None]  # by --min-confidence
    tenths = Counter(min(9, int(10 * value)) for value in kept)
    write_page(
        "table.html",
        output,
        title=title,
        target=labelled.layout.target,
        rows={
            "all": len(marks),
            "given": sum(given),
            "guessed": len(marks) - marks.count(None) - sum(given),
            "blank": marks.count(None),
            "unsure": sum(value < UNSURE_BELOW for value in kept),
            "scorable": len(labelled.auditable),
        },
        unsure_below=UNSURE_BELOW,
        mean_confidence=fmean(kept) if kept else None,
        shares=shares,
        measured=measured,
        titles=metrics.TITLES,
        remarks=remarks,
        confusions=mistakes(measured.scored) if measured else hesitations(labelled),
        histogram=[tenths[tenth] for tenth in range(10)],
        calibration=_calibration(measured) if measured and "calibration_error" in measured.figures else None,
        least_sure=_least_sure(labelled, guessed),
        map=_map(labelled, options),
    )


def _least_sure(labelled: LabelledTable, confidence: dict[int, float]) -> list[dict[str, Any]]:
    target, marks, items = labelled.layout.target, labelled.predicted, labelled.items
    others = labelled.cells("runner_up")
    return [
        {
            "row": row + labelled.table.first_row,
            "item": items[row],
            "predicted": "" if marks[row] is None else target.described(marks[row], flat(items[row] or "")),
            "runner_up": others[row],
            "confidence": confidence[row],
        }
        for row in heapq.nsmallest(LEAST_SURE, confidence, key=confidence.__getitem__)
    ]


def _calibration(measured: Measured) -> dict[str, Any]:
    bins = metrics.calibration_bins(*measured.scored.calibration())
    points = [(100 * one["confidence"], 100 * one["accuracy"]) for one in bins]
    series = [
        Series("ideal", [(0, 0), (100, 100)], GREY, dashed=True),
        Series("measured", points, colour(0), tips=[f"{one['rows']:,} rows" for one in bins]),
    ]
    note = (
        "Can the confidence be trusted? Below the dashed line, the model is surer than it should be. A point with few "
        f"rows may stray by chance. The mean gap is {100 * measured.figures['calibration_error']:.1f} points."
    )
    return chart("Calibration", series, "confidence, %", "rows that were right, %", note)


def _map(labelled: LabelledTable, options: ReportOptions) -> dict[str, Any] | None:
    rows = list({item: row for row, item in enumerate(labelled.items) if item}.values())
    rows = sorted(random.Random(options.seed).sample(rows, min(len(rows), MAP_ROWS)))
    if len(rows) < 5:
        return None
    from sklearn.manifold import TSNE

    from likewise.backends import Backends

    texts = [flat(labelled.items[row] or "") for row in rows]
    backends = Backends(options)
    backends.english = is_english(texts, backends.cache)
    vectors = backends.encoder.encode(texts).vectors
    places = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, random_state=options.seed).fit_transform(vectors)
    target, marks = labelled.layout.target, (labelled.predicted[row] for row in rows)
    labels = ([] if mark is None else target.labels_in(mark) for mark in marks)
    names = np.array([as_text(some[0]) if some else "" for some in labels], object)
    series = [
        Series(
            name or "no label",
            places[names == name],
            colour(rank) if name else GREY,
            line=False,
            tips=[f"{name or 'no label'}: {texts[i][:TIP_CHARACTERS]}" for i in np.flatnonzero(names == name)],
        )
        for rank, (name, _) in enumerate(Counter(names).most_common())
    ]
    note = f"{len(rows):,} rows, placed so that similar texts lie close. Point at one to read it."
    return chart("Map", series, note=note if target.one_label else f"{note} Its colour is that of its first label.")
