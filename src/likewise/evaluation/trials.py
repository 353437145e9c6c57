"""Make and score one run of a comparison, with the papers' diagnostics where the method left a trace."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import scipy.optimize  # noqa: F401 (or the first method to need these would be charged for loading them)
import sklearn.feature_extraction.text  # noqa: F401

from likewise import progress
from likewise.errors import InputError, WorkError
from likewise.evaluation.seeds import Trial
from likewise.job.run import Run, open_backends, run
from likewise.options import Options
from likewise.runtime.clock import work_clock
from likewise.runtime.hardware import find_hardware
from likewise.runtime.hub import find_model
from likewise.tables.writing import write_json_file
from likewise.targets import metrics


def run_or_recall(trial: Trial, folder: Path | None, spent: Counter[str]) -> dict[str, Any]:
    """A cap on tokens or money holds for all runs together."""

    with progress.shown(False):
        job = trial.hidden()
    caps = {name: getattr(trial.options, name) for name in ("max_tokens", "max_cost")}
    settings = replace(trial.options, examples=None, source=None, llm=trial.about["llm"], concurrency=1)
    settings = replace(settings, max_tokens=None, max_cost=None)
    request = _build(trial.options), trial.about, settings, job.task, job.items, job.given, trial.whole.given
    path = folder and folder / "runs" / f"{hashlib.sha256(ascii(request).encode()).hexdigest()[:20]}.json"
    if path and (stored := _recalled(path)):
        return stored
    left: dict[str, Any] = {name: max(0, cap - spent[name]) for name, cap in caps.items() if cap is not None}
    options = replace(trial.options, **left)
    backends = open_backends(job, options)
    spared, start = backends.cache.count_savings(), work_clock()
    done, seconds = run(job, options, backends), work_clock() - start
    used = [usage for role, usage in backends.usages().items() if role in ("llm", "proxy")]
    # Costs are those of a run with its models loaded and nothing cached.
    costs = {
        "tokens": round(sum(one.llm_tokens for one in used) + spared.tokens),
        "seconds": round(seconds + spared.seconds, 2),
    }
    scored = trial.about | _scored(done, trial.whole.given) | costs
    scored |= {"cached_answers": sum(one.cached for one in used), "models": backends.revisions}
    llm = done.stats.get("llm", {})
    spent.update(max_tokens=llm.get("prompt_tokens", 0) + llm.get("completion_tokens", 0), max_cost=llm.get("cost", 0))
    if llm.get("capped") or llm.get("halted") or (llm.get("gave_up") and llm["failures"]):
        cause = "The cap was reached" if llm["capped"] else f"Requests failed: {'; '.join(llm['failures'][:3])}"
        raise WorkError(f"{cause}. Finished runs and answers are kept; run the same command to go on.")
    if path:
        write_json_file(scored, path, vouched=True)
    return scored


def _build(options: Options) -> tuple[Any, ...]:
    """What a run's result depends on beside its input and its models: this code, and the number types."""

    code, hardware = hashlib.sha256(), find_hardware(options.device)
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        code.update(file.read_bytes())
    return (
        metadata.version("likewise"),
        code.hexdigest(),
        hardware.device.type,
        str(hardware.dtype),
        hardware.weight_bits,
    )


def _recalled(path: Path) -> dict[str, Any] | None:
    """A finished run, unless one of its models has changed since."""

    try:
        stored = json.loads(path.read_bytes())
        return (
            stored
            if all(find_model(name).revision == revision for name, revision in stored["models"].items())
            else None
        )
    except (OSError, ValueError, LookupError):
        return None


def _scored(done: Run, gold: Sequence[Any]) -> dict[str, Any]:
    """A row that copies an example or a row of the source is not tested. A missing answer is wrong."""
    job, rows, outcome = done.output.job, done.output.rows, done.outcome
    tested = [row for row, item in enumerate(job.items) if item and gold[row] is not None and item not in job.taught]
    if not tested:
        raise InputError(f"Every labelled row of {job.table.title} is also an example, so none is left to test on.")
    predicted, truth = [rows[row].answer for row in tested], [gold[row] for row in tested]
    right = [guess == answer for guess, answer in zip(predicted, truth, strict=True)]
    found, metric = (
        job.task.target.figures(predicted, truth, [job.items[row] for row in tested]),
        job.task.target.metric,
    )
    scored = {key: found[key] for key in (metric, "interval", "macro_f1", "pooled_jaccard") if key in found}
    scored |= {
        "metric": metric,
        "score": found[metric],
        "rows": len(tested),
        "invalid_rate": predicted.count(None) / len(tested),
    }
    scored |= {**outcome.figures, "tested": tested, "right": right}
    places = {item: place for place, item in enumerate(job.open_items())}
    trace = {name: [values[places[job.items[row]]] for row in tested] for name, values in outcome.trace.items()}
    if "hint" in trace:
        scored |= _hint_figures(trace, truth)
    if "cpp" in trace:
        scored |= _round_figures(trace, truth)
        scored["trace"] = {"texts": [str(item)[:300] for item in places], "labels": job.task.labels, **outcome.trace}
        scored["trace"]["source"] = [
            str(item)[:300] for item in job.task.source.items[:: len(job.task.source) // 500 + 1]
        ]
    return scored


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
