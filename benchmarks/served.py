"""A simulation: Banking77's test rows and 500 examples, against a scripted server that is right 95% of the time."""

import os
import tempfile

import likewise
from benchmarks.protocol import SMALL_LLM, Split, arguments, report
from likewise.encoders.embedders import read_tokenizer
from likewise.papers.bids.method import WORDS
from likewise.runtime.hub import find_model
from likewise.targets.forms import shorten
from tests.scripted_server import ScriptedServer, knowing

LATENCY, CONCURRENCY = 0.2, 8


def main() -> None:
    whole = Split.of(arguments(__doc__).parse_args().data / "banking77")
    split, tokenizer = whole.short(len(whole.test)), read_tokenizer(find_model(SMALL_LLM))
    gold = {shorten(row["text"], words): row["label"] for row in split.train + split.test for words in (100, WORDS)}
    with (
        tempfile.TemporaryDirectory() as cache,
        ScriptedServer(knowing(gold, 0.95), count=lambda text: len(tokenizer.encode(text))) as server,
    ):
        os.environ["LIKEWISE_CACHE_DIR"] = cache
        report("no LLM", **split.score(likewise.label(split.table, labels=whole.labels).table))
        for method in ("auto", "bids", "zero-shot"):
            options = {"labels": whole.labels, "method": method, "llm": "scripted", "base_url": server.url}
            expected = likewise.estimate(split.table, **options)["llm"]["prompt_tokens"]
            server.latency = LATENCY * (method == "bids")
            result = likewise.label(split.table, concurrency=CONCURRENCY, **options)
            used = result.stats["llm"]
            figures = {"requests": used["requests"], "prompt_tokens": used["prompt_tokens"], "dry_run_tokens": expected}
            if server.latency:
                figures["share_of_allowed_throughput"] = (
                    (used["requests"] - 1) * LATENCY / CONCURRENCY / used["seconds"]
                )
            report(method, **split.score(result.table), **figures)


if __name__ == "__main__":
    main()
