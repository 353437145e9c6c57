"""From a comparison's runs to its means, gaps and tests."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np
from scipy import stats

Run = dict[str, Any]
SETTING = ("encoder", "llm", "keep", "sampling")
PAPERS_AND_OURS = ("auto", "lpl", "bids")
AVERAGED = (
    "macro_f1",
    "pooled_jaccard",
    "homogeneity",
    "coherence",
    "hint_copy_rate",
    "wrong_hint_copy_rate",
    "invalid_rate",
)
# BIDS-ICL names four regimes but no cut-offs. Ours: one half for each of homogeneity and the unhinted accuracy.
REGIMES = {
    (True, False): "structure-insensitive",
    (True, True): "structure-sufficient",
    (False, False): "capability-limited",
    (False, True): "hint-dependent",
}


def grouped(rows: Iterable[Run], keys: Sequence[str]) -> list[list[Run]]:
    """In order of first appearance."""
    groups: dict[tuple[Any, ...], list[Run]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(groups.values())


def summarise(runs: list[Run]) -> dict[str, Any]:
    """A run's score is its accuracy, with a missing answer counted wrong; for entities, its F1."""
    rows = [_over_seeds(same) for same in grouped(runs, ["table", *SETTING, "method"])]
    for rivals in grouped(rows, ["table", *SETTING]):
        for row in rivals:
            if best := _best_baseline(row, rivals):
                row |= {
                    "best_baseline": best["method"],
                    "gap": row["score"] - best["score"],
                    "p_value": _paired(row, best),
                }
    for row in rows:
        del row["right"]
    across = [_across_tables(same) for same in grouped(rows, [*SETTING, "method"]) if len(same) > 1]
    return {"summary": rows, "across_tables": across, "study": _study(rows)}


def _over_seeds(runs: list[Run]) -> Run:
    scores = [run["score"] for run in runs]
    row = {key: runs[0][key] for key in ("table", *SETTING, "method", "metric", "rows")}
    row |= {key: runs[0][key] for key in ("hints", "grouping", "worker") if key in runs[0]}
    row |= {"seeds": len(runs), "score": float(np.mean(scores)), row["metric"]: float(np.mean(scores))}
    row["deviation"] = float(np.std(scores, ddof=1)) if len(runs) > 1 else None
    row["interval"] = np.mean([run["interval"] for run in runs], axis=0).tolist()
    row |= {key: float(np.mean([run[key] for run in runs if key in run])) for key in AVERAGED if key in runs[0]}
    row["tokens"], row["seconds"] = round(fmean(run["tokens"] for run in runs)), fmean(run["seconds"] for run in runs)
    by_row = sorted((place, hit) for run in runs for place, hit in zip(run["tested"], run["right"], strict=True))
    row["right"] = {
        place: np.mean([hit for _, hit in same]) for place, same in groupby(by_row, key=lambda pair: pair[0])
    }
    return row


def _best_baseline(row: Run, rivals: list[Run]) -> Run | None:
    """It may be the row itself. Where no baseline was run, the best other method stands in."""
    others = [rival for rival in rivals if rival is not row]
    baselines = [rival for rival in rivals if others and rival["method"].partition(":")[0] not in PAPERS_AND_OURS]
    return max(baselines or others, key=lambda rival: rival["score"], default=None)


def _paired(row: Run, other: Run) -> float:
    """A two-sided sign test over the rows on which the two differ; with one seed, McNemar's exact test."""
    gaps = np.array([hit - other["right"][place] for place, hit in row["right"].items() if place in other["right"]])
    return float(stats.binomtest(int((gaps > 0).sum()), int((gaps != 0).sum())).pvalue) if gaps.any() else 1.0


def _across_tables(rows: list[Run]) -> Run:
    across = {key: rows[0][key] for key in (*SETTING, "method")}
    across |= {"tables": len(rows), "score": float(np.mean([row["score"] for row in rows]))}
    if gaps := [row["gap"] for row in rows if "gap" in row]:
        p_value = float(stats.wilcoxon(gaps, alternative="greater").pvalue) if any(gaps) else 1.0
        across |= {"gap": float(np.mean(gaps)), "wilcoxon_p_value": p_value}
    return across


def _study(rows: list[Run]) -> dict[str, Any]:
    """BIDS-ICL's analyses, from the homogeneous batches with and without hints."""
    cells = []
    for same in grouped((row for row in rows if row.get("grouping") == "homogeneous"), ["table", *SETTING]):
        cell = {key: same[0][key] for key in ("table", *SETTING, "homogeneity", "coherence")}
        cell |= {"hinted" if row["hints"] else "unhinted": row["score"] for row in reversed(same)}
        if "unhinted" in cell:
            cell["regime"] = REGIMES[cell["unhinted"] >= 0.5, cell["homogeneity"] >= 0.5]
            cell |= {"hinted_minus_unhinted": cell["hinted"] - cell["unhinted"]} if "hinted" in cell else {}
        cells.append(cell)
    correlations = []
    for keys in (["llm"], ["llm", "table"]):
        for same in grouped(cells, keys):
            for kind in ("unhinted", "hinted"):
                points = np.array([(cell["homogeneity"], cell[kind]) for cell in same if kind in cell])
                if len(points) > 2 and points.std(0).all():
                    found = {"accuracy": kind, "points": len(points), "pearson": float(np.corrcoef(points.T)[0, 1])}
                    correlations.append({key: same[0][key] for key in keys} | found)
    return {"cells": cells, "correlations": correlations}
