"""The page about a comparison, with the papers' plots wherever its runs hold what they need."""

import math
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.decomposition import TruncatedSVD

from likewise.auto.teachers.retrieval import tfidf
from likewise.evaluation.summary import SETTING, Run, grouped
from likewise.report.charts import GREY, Series, chart, colour, write_page
from likewise.targets.metrics import TITLES

MAP_ROWS = 1000


def write_comparison(results: dict[str, Any], runs: list[Run], path: Path) -> None:
    rows, cells = results["summary"], results["study"]["cells"]
    traced = [same[0] for same in grouped((run for run in runs if "trace" in run), ["table"])]
    write_page(
        "comparison.html",
        path,
        title="Comparison",
        keys=[key for key in SETTING if len({row[key] for row in rows}) > 1],
        contests=[_contest(rivals, runs) for rivals in grouped(rows, ["table", *SETTING])],
        metric=TITLES[rows[0]["metric"]].replace("Accuracy", "accuracy"),
        version=metadata.version("likewise"),
        across=[sorted(same, key=lambda row: -row["score"]) for same in grouped(results["across_tables"], SETTING)],
        lpl=[
            {
                "name": f"{run['method']} on {run['table']}",
                "charts": list(_lpl_charts(run)),
                "row": _one_row(run["trace"]),
            }
            for run in traced
        ],
        sweeps=list(_sweeps(runs)),
        homogeneity=_homogeneity(cells) if cells else None,
        hints=[cell for cell in cells if "hinted_minus_unhinted" in cell],
    )


def _contest(rivals: list[Run], runs: list[Run]) -> dict[str, Any]:
    """The methods on one table in one setting, the best first, each with its seeds' scores."""
    own = [run for run in runs if all(run[key] == rivals[0][key] for key in ("table", *SETTING))]
    ranked: list[Run] = [
        row | {"scores": [run["score"] for run in own if run["method"] == row["method"]]}
        for row in sorted(rivals, key=lambda row: -row["score"])
    ]
    winners = [row for row in ranked if math.isclose(row["score"], ranked[0]["score"])]
    first, second = ranked[0], next(iter(ranked[len(winners) :]), None)
    pairs = [(first, second), (second, first)] if second else []
    drawn = [score for row in ranked for score in (*row["scores"], *row["interval"])]
    return rivals[0] | {
        "axis": (min(math.floor(20 * min(drawn)), 19) / 20, max(math.ceil(20 * max(drawn)), 1) / 20),
        "ranked": ranked,
        "winners": winners,
        "second": second,
        "lead_p": next((one["p_value"] for one, other in pairs if one.get("best_baseline") == other["method"]), None),
        "models": sorted({name for run in own for name in run["models"]}),
    }


def _lpl_charts(run: Run) -> Iterator[dict[str, Any]]:
    bins = [
        Series(name, [(one["confidence"], 100 * one["accuracy"]) for one in run["score_bins"][name.lower()]], colour(i))
        for i, name in enumerate(["Conf", "CPP"])
    ]
    yield chart("Rough labels by score", bins, "score", "right, %")
    series = [
        Series(name, [(n, 100 * one[key]) for n, one in enumerate(run["rounds"], 1) if one[key] is not None], colour(i))
        for i, (name, key) in enumerate([("answers", "accuracy"), ("pool", "pool_accuracy")])
    ]
    vote = Series("vote", [(1, 100 * run["score"]), (len(run["rounds"]), 100 * run["score"])], GREY, dashed=True)
    yield chart("Accuracy per round", [*series, vote], "round", "right, %")
    yield chart("Pool per round", [Series("pool", list(enumerate(run["pool_sizes"], 1)), colour(1))], "round", "rows")
    trace = run["trace"]
    texts = trace["texts"][:MAP_ROWS]
    words = tfidf([*texts, *trace["source"]])
    if min(words.shape) < 3:
        return
    target, source = np.split(TruncatedSVD(2, random_state=0).fit_transform(words), [len(texts)])
    joined = np.array([sum(label is None for label in labels) for labels in trace["pooled"][:MAP_ROWS]])
    names = [*(f"from round {n + 1}" for n in range(len(run["rounds"]))), "never"]
    series = [
        Series(
            name,
            target[joined == n],
            GREY if name == "never" else colour(n),
            line=False,
            tips=[texts[i] for i in np.flatnonzero(joined == n)],
        )
        for n, name in enumerate(names)
    ]
    yield chart("The pool on the map", series[::-1], note="TF-IDF in two dimensions.")
    if len(source):
        sides = [Series("source", source, colour(1), line=False), Series("target", target, colour(0), line=False)]
        yield chart("Source and target", sides, note=_overlap(source, target))


def _overlap(source: np.ndarray, target: np.ndarray) -> str:
    both = np.vstack([source, target])
    grid = np.reshape(np.meshgrid(*np.linspace(both.min(0), both.max(0), 50).T), (2, -1))
    try:
        densities = [gaussian_kde(side.T)(grid) for side in (source, target)]
    except ValueError:  # too few rows, or all on one line
        return ""
    return f"Their densities overlap by {np.minimum(*(one / one.sum() for one in densities)).sum():.0%}."


def _one_row(trace: dict[str, Any]) -> dict[str, Any]:
    """The row whose demonstrations changed most."""

    def name(answer: Any) -> str:
        return (
            "no answer"
            if answer is None
            else trace["labels"][answer]
            if isinstance(answer, int)
            else f"{len(answer)} entities"
        )

    row = max(
        range(len(trace["texts"])), key=lambda row: len({i for some in trace["demonstrations"][row] for i in some})
    )
    rounds = [
        {"answer": name(answer), "shown": [(trace["texts"][i], name(trace["pooled"][i][n])) for i in shown[:12]]}
        for n, (shown, answer) in enumerate(zip(trace["demonstrations"][row], trace["answers"][row], strict=True))
    ]
    return {"text": trace["texts"][row], "rounds": rounds}


def _sweeps(runs: list[Run]) -> Iterator[dict[str, Any]]:
    for same in grouped((run for run in runs if "tau" in run), ["table", *SETTING]):
        cells = grouped(sorted(same, key=lambda run: (run["gamma"], run["tau"])), ["gamma", "tau"])
        means = [cell[0] | {"score": np.mean([run["score"] for run in cell])} for cell in cells]
        if len(means) > 1:
            series = [
                Series(f"γ = {line[0]['gamma']:g}", [(one["tau"], 100 * one["score"]) for one in line], colour(i))
                for i, line in enumerate(grouped(means, ["gamma"]))
            ]
            yield chart(f"Thresholds on {same[0]['table']}", series, "τ", "right, %")


def _homogeneity(cells: list[dict[str, Any]]) -> dict[str, Any]:
    series = []
    for i, kind in enumerate(["unhinted", "hinted"]):
        some = [cell for cell in cells if kind in cell]
        points = [(100 * cell["homogeneity"], 100 * cell[kind]) for cell in some]
        series.append(
            Series(
                kind,
                points,
                colour(i),
                line=False,
                tips=[", ".join(str(cell[key]) for key in ("table", *SETTING)) for cell in some],
            )
        )
    return chart("Accuracy against homogeneity", series, "homogeneity (the encoder's accuracy), %", "right, %")
