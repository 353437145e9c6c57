"""What a job did, for --stats."""

from dataclasses import asdict
from typing import Any

from likewise.backends import Backends
from likewise.job.prepare import Job
from likewise.llms.protocol import LLM
from likewise.llms.speed import served_seconds
from likewise.options import Options

DECODING_COST = 3  # of a written token, against one that is read


def job_stats(job: Job, options: Options, rows: int, to_label: int) -> dict[str, Any]:
    stats = {"method": options.method, "rows": rows, "rows_to_label": to_label, "examples": len(job.task.examples)}
    return stats | ({"example_files": job.example_counts} if options.examples is not None else {})


def model_stats(backends: Backends) -> dict[str, Any]:
    stats: dict[str, Any] = {"device": str(backends.hardware.device), "number_type": str(backends.hardware.dtype)[6:]}
    for role, encoder in zip(("encoder", "second_encoder"), backends.encoders, strict=False):
        stats[role] = {"name": encoder.name, **asdict(encoder.usage)}
    for role, llm in zip(("llm", "proxy"), backends.llms, strict=False):
        stats[role] = {"name": llm.name, **asdict(llm.usage), "failures": sorted(llm.usage.failures)}
        if backends.dry_run:
            stats[role]["seconds"] = _expected_seconds(llm, backends)
    if backends.prices and backends.llms:
        stats["llm"]["cost"] = backends.prices.cost(
            backends.llm.usage.prompt_tokens, backends.llm.usage.completion_tokens
        )
    return stats


def _expected_seconds(llm: LLM, backends: Backends) -> float:
    local = backends.seconds_for(llm.usage.prompt_tokens + DECODING_COST * llm.usage.completion_tokens, llm)
    return served_seconds(llm.usage, backends.options.concurrency) if local is None else local
