"""Score one run of a comparison, with the papers' diagnostics where the method left a trace."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likewise.errors import InputError
from likewise.job.prepare import Job
from likewise.targets import metrics
from likewise.task import Outcome, Prediction


def score_run(
    job: Job, gold: Sequence[Any], rows: Sequence[Prediction], outcome: Outcome, stats: dict[str, Any]
) -> dict[str, Any]:
    """A row that copies an example or a row of the source is not tested. A missing answer is wrong."""
    tested = [row for row, item in enumerate(job.items) if item and gold[row] is not None and item not in job.taught]
    if not tested:
        raise InputError(f"Every labelled row of {job.table.title} is also an example, so none is left to test on.")
    predicted, truth = [rows[row].answer for row in tested], [gold[row] for row in tested]
    right = [guess == answer for guess, answer in zip(predicted, truth, strict=True)]
    if job.layout.kind == "entities":
        found = metrics.entity_figures(
            [spans or () for spans in predicted], truth, [str(job.items[row]) for row in tested]
        )
        run = {"metric": "f1", "score": found["f1"]} | {
            key: found[key] for key in ("interval", "macro_f1", "pooled_jaccard")
        }
    else:
        run = {
            "metric": "accuracy",
            "score": sum(right) / len(right),
            "interval": metrics.interval(sum(right), len(right)),
        }
        run["macro_f1"] = metrics.macro_f1(metrics.per_class(predicted, truth))
    llms = [stats[role] for role in ("llm", "proxy") if role in stats]
    run |= {run["metric"]: run["score"], "rows": len(tested), "invalid_rate": predicted.count(None) / len(tested)}
    tokens = sum(llm["prompt_tokens"] + llm["completion_tokens"] for llm in llms)
    run |= {
        "tokens": round(tokens + stats["spared"]["tokens"]),
        "seconds": round(stats["work_seconds"] + stats["spared"]["seconds"], 2),
    }
    run |= {"cached_answers": sum(llm["cached"] for llm in llms), **outcome.figures, "tested": tested, "right": right}
    places = {item: place for place, item in enumerate(job.open_items())}
    trace = {name: [values[places[job.items[row]]] for row in tested] for name, values in outcome.trace.items()}
    if "hint" in trace:
        run |= _hint_figures(trace, truth)
    if "cpp" in trace:
        run |= _round_figures(trace, truth)
        run["trace"] = {"texts": [str(item)[:300] for item in places], "labels": job.task.labels, **outcome.trace}
        run["trace"]["source"] = [str(item)[:300] for item in job.task.source.items[:: len(job.task.source) // 500 + 1]]
    return run


def _hint_figures(trace: dict[str, list[Any]], truth: list[Any]) -> dict[str, float]:
    wrong = [i for i, (hint, answer) in enumerate(zip(trace["hint"], truth, strict=True)) if hint != answer]
    figures = {"homogeneity": 1 - len(wrong) / len(truth)}
    if "said" in trace and wrong:
        figures["wrong_hint_copy_rate"] = sum(trace["said"][i] == trace["hint"][i] for i in wrong) / len(wrong)
    return figures


def _round_figures(trace: dict[str, list[Any]], truth: list[Any]) -> dict[str, Any]:
    rough = [guess == answer for guess, answer in zip(trace["rough"], truth, strict=True)]
    rounds = []
    for done in range(len(trace["pooled"][0])):
        pooled = [
            some[done] == answer for some, answer in zip(trace["pooled"], truth, strict=True) if some[done] is not None
        ]
        asked = [some[done] == answer for some, answer in zip(trace["answers"], truth, strict=True) if len(some) > done]
        accuracy = float(np.mean(asked)) if len(asked) == len(truth) else None
        rounds.append({"accuracy": accuracy, "pool_accuracy": float(np.mean(pooled)) if pooled else None})
    bins = {}
    for name in ("conf", "cpp"):
        scored = [(min(1.0, score), hit) for score, hit in zip(trace[name], rough, strict=True) if score is not None]
        bins[name] = metrics.calibration_bins([score for score, _ in scored], [hit for _, hit in scored])
    return {"rough_accuracy": float(np.mean(rough)), "rounds": rounds, "score_bins": bins}
