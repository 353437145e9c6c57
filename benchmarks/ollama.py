"""`bids` in this process beside the same batches through Ollama, with the same weights. Needs `ollama` on the PATH."""

import likewise
from benchmarks.protocol import SMALL_LLM, Split, arguments, installed, report
from tests.real_servers import ollama


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--llm", default=SMALL_LLM)
    parser.add_argument("--auto", action="store_true", help="in its place, `auto` without the model and with it")
    given = parser.parse_args()
    whole = Split.of(given.data / "banking77")
    split = whole.short(given.rows)
    options = {
        "labels": whole.labels,
        "method": "bids",
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "no_cache": True,
    }
    if given.auto:
        options["method"] = "auto"
        report("no LLM", **split.score(likewise.label(split.table, **options).table))
        if not installed("ollama"):
            return
        with ollama(given.llm) as (address, name):
            served = likewise.label(split.table, llm=name, base_url=address, **options)
        report("Ollama", **split.score(served.table), usage=served.stats["llm"], decided_by=served.stats["decided_by"])
        return
    local = likewise.label(split.table, llm=given.llm, **options)
    report("local", seconds=local.stats["llm"]["seconds"], **split.score(local.table))
    if not installed("ollama"):
        return
    with ollama(given.llm) as (address, name):
        served = likewise.label(split.table, llm=name, base_url=address, concurrency=2, **options)
    seconds = served.stats["llm"]["seconds"]  # on neither side does this include loading the model
    figures = {
        "invalid_rate": served.stats["figures"]["invalid_rate"],
        "ratio": seconds / local.stats["llm"]["seconds"],
    }
    report("Ollama", seconds=seconds, **split.score(served.table), **figures)


if __name__ == "__main__":
    main()
