"""What a job did, for --stats."""

from dataclasses import asdict
from typing import Any

from likewise.job.prepare import Job
from likewise.models.llm import LLM
from likewise.models.speed import served_seconds
from likewise.models.toolbox import Toolbox
from likewise.options import Options

DECODING_COST = 3  # of a written token, against one that is read


def job_stats(job: Job, options: Options, rows: int, to_label: int) -> dict[str, Any]:
    stats = {"method": options.method, "rows": rows, "rows_to_label": to_label, "examples": len(job.task.examples)}
    return stats | ({"example_files": job.example_counts} if options.examples is not None else {})


def model_stats(tools: Toolbox) -> dict[str, Any]:
    stats: dict[str, Any] = {"device": str(tools.hardware.device), "number_type": str(tools.hardware.dtype)[6:]}
    for role, encoder in zip(("encoder", "second_encoder"), tools.encoders, strict=False):
        stats[role] = {"name": encoder.name, **asdict(encoder.usage)}
    for role, llm in zip(("llm", "proxy"), tools.llms, strict=False):
        stats[role] = {"name": llm.name, **asdict(llm.usage), "failures": sorted(llm.usage.failures)}
        if tools.dry_run:
            stats[role]["seconds"] = _expected_seconds(llm, tools)
    if tools.prices and tools.llms:
        stats["llm"]["cost"] = tools.prices.cost(tools.llm.usage.prompt_tokens, tools.llm.usage.completion_tokens)
    return stats


def _expected_seconds(llm: LLM, tools: Toolbox) -> float:
    local = tools.seconds_for(llm.usage.prompt_tokens + DECODING_COST * llm.usage.completion_tokens, llm)
    return served_seconds(llm.usage, tools.options.concurrency) if local is None else local
