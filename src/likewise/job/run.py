"""Run a prepared job."""

import time
from dataclasses import asdict, dataclass
from typing import Any

from likewise import progress
from likewise.backends import Backends
from likewise.errors import InputError
from likewise.job.language import is_english
from likewise.job.output import count_rows, row_predictions
from likewise.job.prepare import Job
from likewise.job.stats import job_stats, model_stats
from likewise.llms.protocol import CAPPED
from likewise.options import Options, assignments
from likewise.papers.registry import checked_settings, run_method
from likewise.remarks import remark
from likewise.runtime.clock import work_clock
from likewise.task import LLM, Outcome, Prediction


@dataclass(frozen=True)
class Run:
    rows: list[Prediction]
    outcome: Outcome
    stats: dict[str, Any]
    backends: Backends


def open_backends(job: Job, options: Options, *, dry_run: bool = False) -> Backends:
    """The encoder is chosen for the table's language, unless the user named one."""
    backends = Backends(options, dry_run=dry_run)
    backends.english = is_english(
        [item for item, keep in zip(job.items, job.chosen, strict=True) if item and keep], backends.cache
    )
    backends.check()
    if not backends.english and not options.encoder:
        remark("Much of this table is not in English, so a multilingual encoder is used.")
    if options.effort == "high" and job.task.kind != "classes":
        remark("--effort high changes nothing for pairs or entities.")
    return backends


def run(job: Job, options: Options, *, dry_run: bool = False, costed: bool = False) -> Run:
    """`costed` adds what the job would have taken with its models loaded and nothing cached."""
    start, items = time.perf_counter(), job.open_items()
    settings = checked_settings(options.method, assignments(options.set, "--set"), job.task)
    if options.llm_rows is not None and options.method != "auto":
        raise InputError(f"{options.method} has no use for --llm-rows. To limit its cost, use --where or --max-tokens.")
    backends = open_backends(job, options, dry_run=dry_run)
    spared, begun = backends.cache.count_savings() if costed else None, work_clock()
    outcome = run_method(options.method, settings, job.task, items, backends)
    rows = row_predictions(
        job, dict(zip(items, outcome.predictions, strict=True)), options.min_confidence, outcome.doubted
    )
    stats, counts = job_stats(job, options, len(rows), len(items)), count_rows(job, rows)
    if dry_run:
        stats |= {"dry_run": True, "llm_rows": sum(one.decided_by == LLM for one in outcome.predictions)}
    else:
        stats |= counts | {"figures": outcome.figures}
    stats |= model_stats(backends) | {"seconds": round(time.perf_counter() - start, 2)}
    if spared:
        stats |= {"work_seconds": work_clock() - begun, "spared": asdict(spared)}
    if llm := stats.get("llm"):  # a failure on a trial row, or one that a second try mended, left no row unanswered
        notes = "".join({row.note for row in rows})
        llm["failures"] = [cause for cause in llm["failures"] if cause in notes or cause == llm["halted"]]
        llm["capped"] = CAPPED in notes
        if llm["failures"] and not progress.is_shown():  # the command ends with this as its error
            remark(f"The LLM left some rows unanswered ({'; '.join(llm['failures'][:3])}). Their notes say so.")
    return Run(rows, outcome, stats, backends)
