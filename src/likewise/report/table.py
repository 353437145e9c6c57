"""The page about one labelled table."""

import heapq
import random
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from likewise.calls import ReportOptions
from likewise.errors import InputError
from likewise.evaluation.labelled import LabelledTable
from likewise.evaluation.scoring import Scored, own_gold
from likewise.job.language import is_english
from likewise.job.output import UNSURE_BELOW
from likewise.predictions import Item
from likewise.report.charts import GREY, Series, chart, colour, write_page
from likewise.tables.table import as_text
from likewise.targets import metrics

MAP_ROWS, LEAST_SURE, EXAMPLES = 1500, 20, 2
SHOWN_CHARACTERS = 300  # of each text


def write_report(file: Path, output: Path, options: ReportOptions) -> None:
    labelled = LabelledTable.read(file, "the table", options, options.gold)
    table, target, marks = labelled.table, labelled.layout.target, labelled.predicted
    items = labelled.layout.items(table)
    texts = [item if isinstance(item, str) else " → ".join(item or ()) for item in items]
    labels = [[] if mark is None else list(map(as_text, target.labels_in(mark))) for mark in marks]
    shown = ["" if mark is None else target.described(mark, text) for mark, text in zip(marks, texts, strict=True)]
    counts = Counter(name for some in labels for name in some).most_common()
    colours = {name: colour(i) for i, (name, _) in enumerate(counts)}
    sure, given = labelled.confidence, labelled.given
    guessed = {row: value for row, value in enumerate(sure) if value is not None and not given[row]}
    kept = [value for row, value in guessed.items() if marks[row] is not None]  # by --min-confidence
    tenths = Counter(min(9, int(10 * value)) for value in kept)
    others = labelled.cells("runner_up")
    gold = _against_gold(labelled, options)
    write_page(
        "table.html",
        output,
        title=file.name,
        tiles={
            "rows": len(table),
            "given": sum(given),
            "labelled by likewise": sum(mark is not None for mark in marks) - sum(given),
            f"unsure (below {UNSURE_BELOW})": sum(value < UNSURE_BELOW for value in kept),
            "without a label": marks.count(None),
        },
        counts=[(name, count, colours[name]) for name, count in counts],
        histogram=[tenths[tenth] for tenth in range(10)],
        least_sure=[
            (row + table.first_row, _shortened(items[row]), shown[row], others[row], guessed[row])
            for row in heapq.nsmallest(LEAST_SURE, guessed, key=guessed.__getitem__)
        ],
        map=_map(texts, list(map(_shortened, items)), labels, colours, options),
        gold=gold,
        one_label=target.one_label,
    )


def _shortened(item: Item | None) -> str:
    """Each side of a pair has its own room."""
    sides = item if isinstance(item, tuple) else [item or ""]
    return " → ".join(side if len(side) <= SHOWN_CHARACTERS else f"{side[:SHOWN_CHARACTERS]}…" for side in sides)


def _map(
    texts: list[str], tips: list[str], labels: list[list[str]], colours: dict[str, str], options: ReportOptions
) -> dict[str, Any] | None:
    rows = list({text: row for row, text in enumerate(texts) if text}.values())
    rows = sorted(random.Random(options.seed).sample(rows, min(len(rows), MAP_ROWS)))
    if len(rows) < 5:
        return None
    from sklearn.manifold import TSNE

    from likewise.backends import Backends

    sample = [texts[row] for row in rows]
    backends = Backends(options)
    backends.english = is_english(sample, backends.cache)
    vectors = backends.encoder.encode(sample).vectors
    places = TSNE(perplexity=min(30, len(rows) / 4), max_iter=500, random_state=options.seed).fit_transform(vectors)
    names = np.array([labels[row][0] if labels[row] else "" for row in rows], object)
    series = [
        Series(
            name or "none",
            places[names == name],
            tint,
            line=False,
            tips=[f"{name}: {tips[rows[i]]}" for i in np.flatnonzero(names == name)],
        )
        for name, tint in [*colours.items(), ("", GREY)]
    ]
    return chart(
        "Map", series, note=f"{len(rows):,} rows, placed so that similar texts lie close. Point at one to read it."
    )


def _against_gold(labelled: LabelledTable, options: ReportOptions) -> dict[str, Any] | None:
    try:
        scored = Scored.of(labelled, own_gold(labelled, options.missing))
    except InputError:
        if options.gold:
            raise
        return None
    figures = scored.figures()
    figures["title"] = metrics.TITLES[figures["metric"]]
    if "calibration_error" in figures:
        bins = metrics.calibration_bins(*scored.calibration())
        points = [(100 * one["confidence"], 100 * one["accuracy"]) for one in bins]
        series = [
            Series("ideal", [(0, 0), (100, 100)], GREY, dashed=True),
            Series("measured", points, colour(0), tips=[f"{one['rows']:,} rows" for one in bins]),
        ]
        figures["calibration"] = chart(
            "Calibration",
            series,
            "confidence, %",
            "accuracy, %",
            f"Calibration error {figures['calibration_error']:.3f}.",
        )
    return figures | {"mistakes": _mistakes(scored)}


def _mistakes(scored: Scored) -> list[tuple[str, str, int, list[str]]]:
    """Every wrong row, under its right label and the one that it got, the commonest pair first.

    Where a row has several labels or spans, the pair holds those that were missed and those that were added.
    """
    target, names, items = scored.labelled.layout.target, scored.labels.names, scored.labelled.items

    def listed(answer: Any, without: Any) -> str:
        parts = answer if target.one_label else tuple(part for part in answer if part not in without)
        return "; ".join(sorted({names[label] for label in target.labels_in(parts)})) or "nothing"

    pairs: dict[tuple[str, str], list[int]] = {}
    for row, said in scored.predicted.items():
        if said != (truth := scored.gold[row]):
            pairs.setdefault((listed(truth, said), listed(said, truth)), []).append(row)
    ranked = sorted(pairs.items(), key=lambda pair: -len(pair[1]))
    return [(*pair, len(rows), [_shortened(items[row]) for row in rows[:EXAMPLES]]) for pair, rows in ranked]
