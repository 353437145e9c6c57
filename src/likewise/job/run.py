"""Run a prepared job."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from likewise import progress
from likewise.auto.labelling import auto
from likewise.auto.spending import spending
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.job.language import is_english
from likewise.job.output import Output, RowCounts
from likewise.job.prepare import Job
from likewise.job.stats import model_stats, row_stats
from likewise.options import LLMOptions, ModelOptions, Options, assignments
from likewise.predictions import LLM, Item, Outcome
from likewise.remarks import remark
from likewise.task import Task

Method = Callable[[Task, Sequence[Item], Backends], Outcome]


@dataclass(frozen=True)
class Run:
    output: Output
    outcome: Outcome
    stats: dict[str, Any]
    backends: Backends


def open_backends(job: Job, options: ModelOptions, *, dry_run: bool = False) -> Backends:
    """The encoder is chosen for the table's language, unless the user named one."""
    backends = Backends(options, options if isinstance(options, LLMOptions) else LLMOptions(llm="none"), dry_run)
    backends.cache.rereads = job.task.other is not None or bool(getattr(options, "save", None))
    items = [item for item, keep in zip(job.items, job.chosen, strict=True) if item and keep]
    backends.english = is_english(items, backends.cache)
    backends.check()
    if not backends.english and not options.encoder:
        remark("Much of this table is not in English, so a multilingual encoder is used.")
    if options.effort == "high" and (job.task.paired or job.task.target.has_offsets):
        remark("--effort high changes nothing for pairs or entities.")
    return backends


def find_method(options: Options, task: Task) -> Method:
    if options.method == "auto":
        if options.set:
            raise InputError("The method auto has no settings. Leave out --set, or name a method with --method.")
        return auto
    if options.llm_rows is not None:
        raise InputError(f"{options.method} has no use for --llm-rows. To limit its cost, use --where or --max-tokens.")
    from likewise.papers.registry import configured

    return configured(options.method, assignments(options.set, "--set"), task)


def run(job: Job, options: Options, backends: Backends | None = None, *, dry_run: bool = False) -> Run:
    start, items, method = time.perf_counter(), job.open_items(), find_method(options, job.task)
    backends = backends or open_backends(job, options, dry_run=dry_run)
    outcome = method(job.task, items, backends) if items else Outcome([])
    output = Output.of(job, items, outcome, options)
    stats = job_stats(job, options, backends, backends.usages(), output.counts(), len(items))
    if dry_run:
        stats = {
            name: value for name, value in stats.items() if name not in ("labels", "decided_by", "notes", "unsure")
        }
        stats |= {"dry_run": True, "llm_rows": sum(one.decided_by == LLM for one in outcome.predictions)}
        if options.base_url and "most_llm_rows" in outcome.figures:
            stats["llm"]["at_most"] = _at_most(stats, outcome.figures, options)
    return Run(
        output,
        outcome,
        stats | {"figures": outcome.figures, "seconds": round(time.perf_counter() - start, 2)},
        backends,
    )


def _at_most(stats: dict[str, Any], figures: dict[str, Any], options: Options) -> dict[str, float]:
    """Were every allowed row asked, with a quarter to spare for another tokenizer; within the caps."""
    rows, likely = figures["most_llm_rows"], stats["llm"]["prompt_tokens"] + stats["llm"]["completion_tokens"]
    tokens = 1.25 * (likely + (rows - stats["llm_rows"]) * figures["tokens_a_row"])
    caps = {"tokens": options.max_tokens, "cost": options.max_cost}
    spent = spending(min(tokens, options.affordable_tokens), rows, options)
    return {"rows": rows} | {name: min(value, caps[name] or value) for name, value in spent.items()}


def job_stats(
    job: Job, options: Options, backends: Backends, usages: Mapping[str, Any], counts: RowCounts, to_label: int
) -> dict[str, Any]:
    backends.remark_on_unused_options()
    stats = {"method": options.method, "examples": len(job.task.examples), **row_stats(job, counts, to_label)}
    stats |= {} if options.examples is None else {"example_files": job.example_counts}
    stats |= model_stats(backends, usages, counts)
    if (failures := stats.get("llm", {}).get("failures")) and not progress.is_shown():  # the command's own last word
        remark(f"The LLM left some rows unanswered ({'; '.join(failures[:3])}). Their notes say so.")
    return stats
