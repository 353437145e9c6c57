"""`lpl` and `auto` beside LPL's plain loop, on a sentiment target. The source labeller's time is left out of all.

Set LIKEWISE_DTYPE=float32 to check that the predictions are the same.
"""

import time
from collections.abc import Callable
from typing import Any

from benchmarks.plain_loop import PlainLoop
from benchmarks.protocol import SMALL_LLM, arguments, read_rows, report
from likewise.auto.labelling import auto
from likewise.backends import Backends
from likewise.job.prepare import read_job
from likewise.options import Options
from likewise.papers.lpl.labeller import rough_labels
from likewise.papers.lpl.method import LplSettings, run_rounds
from likewise.targets.classes import ClassForm


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--target", default="dynasent")
    parser.add_argument("--rows", type=int, default=500)
    given = parser.parse_args()
    rows = read_rows(given.data / f"sentiment/target-{given.target}.jsonl")[: given.rows]
    source = given.data / "sentiment/source-amazon.jsonl"
    options = Options(source=source, labels=["negative", "positive", "neutral"], llm=SMALL_LLM, no_cache=True)
    job = read_job([row["text"] for row in rows], options)
    task, items, form, settings = job.task, job.items, ClassForm(job.task), LplSettings()

    def accuracy(answers: list[int]) -> float:
        return 100 * sum(task.labels[a] == row["label"] for a, row in zip(answers, rows, strict=True)) / len(rows)

    def loaded() -> Backends:
        backends = Backends(options, options)
        _ = backends.llm.runner
        return backends

    backends = loaded()
    rough, labeller_seconds = timed(lambda: rough_labels(task, items, backends, settings))
    loop = PlainLoop(SMALL_LLM, backends.hardware.dtype, form)
    plain, baseline = timed(lambda: loop.run(items, [r.answer for r in rough], [r.likelihood for r in rough]))
    report("plain loop", seconds=baseline, accuracy=accuracy(plain.predictions), tokens=plain.tokens)
    fresh = loaded()
    for name, used, work in [
        ("lpl", backends, lambda: run_rounds(form, items, rough, backends.llm, backends.llm, settings, 0)),
        ("auto", fresh, lambda: auto(task, items, fresh)),
    ]:
        outcome, seconds = timed(work)
        seconds -= labeller_seconds * (name == "auto")
        answers = [prediction.answer for prediction in outcome.predictions]
        same = sum(a == b for a, b in zip(answers, plain.predictions, strict=True))
        figures = {"accuracy": accuracy(answers), "tokens": used.llm.usage.prompt_tokens, "same_as_plain": same}
        report(name, seconds=seconds, ratio=baseline / seconds, **figures)


if __name__ == "__main__":
    main()
