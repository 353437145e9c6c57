"""What a job did, as --stats writes it."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from likewise.backends import Backends
from likewise.job.output import UNSURE_BELOW, RowCounts
from likewise.job.prepare import Job
from likewise.llms.speed import expected_seconds
from likewise.predictions import CAPPED


def row_stats(job: Job, counts: RowCounts, to_label: int) -> dict[str, Any]:
    labels = sorted(range(len(job.labels.names)), key=lambda label: -counts.labels[label])
    return {
        "rows": counts.rows,
        "rows_to_label": to_label,
        "labels": {job.labels.names[label]: counts.labels[label] for label in labels},
        "decided_by": dict(counts.decided_by.most_common()),
        "unlabelled": counts.unlabelled,
        "all_failed": 0 < counts.failed == counts.open,
        "unsure": counts.unsure,
        "unsure_below": UNSURE_BELOW,
        "notes": dict(counts.notes.most_common(10)),
    }


def model_stats(backends: Backends, usages: Mapping[str, Any], counts: RowCounts) -> dict[str, Any]:
    stats: dict[str, Any] = {"device": str(backends.hardware.device), "number_type": str(backends.hardware.dtype)[6:]}
    stats |= {role: {"name": backends.in_use[role].name, **asdict(usage)} for role, usage in usages.items()}
    if usage := usages.get("llm"):
        # A failure on a trial row, or one that a second try mended, left no row unanswered.
        failures = {str(failure) for failure in counts.failures if failure != CAPPED} | {usage.halted} - {""}
        stats["llm"] |= {
            "failures": sorted(failures) if backends.asking.base_url else [],
            "capped": CAPPED in counts.failures,
        }
        if backends.asking.price_in is not None:
            stats["llm"]["cost"] = backends.asking.cost(usage.prompt_tokens, usage.completion_tokens)
    for role in {"llm", "proxy"} & usages.keys() if backends.dry_run else ():
        stats[role]["seconds"] = expected_seconds(backends.in_use[role], usages[role], backends.asking.concurrency)
    return stats
