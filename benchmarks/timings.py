"""Every command and method, through the command and through Python, on short and long texts.

Each command starts with an empty cache. Python's time is a call in a process that has done its imports.
"""

import os
import random
import tempfile
import time
from pathlib import Path

import likewise
from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import SMALL_ENCODER, arguments, read_rows, report
from benchmarks.scale import made_rows
from likewise.papers.registry import METHODS

TINY_LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOPICS = "alarm", "music", "weather"
LONG_TEXTS = 30  # short ones in each
REDUCED = {"dricl": [f"retriever={SMALL_ENCODER}", "queries=10", "candidates=4"], "mdl": ["sets=3"]}
REDUCED |= {name: ["max_tokens=32"] for name in ("cot", "self-consistency", "self-refine")}


def both(name: str, folder: str, command: list, call) -> None:
    figures = timed([*LIKEWISE, *command], LIKEWISE_CACHE_DIR=tempfile.mkdtemp(dir=folder))
    os.environ["LIKEWISE_CACHE_DIR"], start = tempfile.mkdtemp(dir=folder), time.perf_counter()
    call()
    report(name, seconds=figures["seconds"], python_seconds=time.perf_counter() - start)


def commands(name: str, folder: str, rows: list[dict]) -> None:
    table, labelled, model, out = (Path(folder, file) for file in ("t.jsonl", "labelled.csv", "model", "out.csv"))
    write_rows(
        table, (row | {"label": row["label"] if i < max(30, len(rows) // 100) else None} for i, row in enumerate(rows))
    )
    flags, given = ["--encoder", SMALL_ENCODER], {"encoder": SMALL_ENCODER}
    steps = {
        "label": ([table, "-o", labelled, *flags], lambda: likewise.label(table, output=out, **given)),
        "pick": ([table, "-n", "50", "-o", out, "--force", *flags], lambda: likewise.pick(table, 50, **given)),
        "audit": ([labelled, "-n", "50", "-o", out, "--force"], lambda: likewise.audit(labelled, 50)),
        "evaluate": ([labelled, "--gold", "gold"], lambda: likewise.evaluate(labelled, gold="gold")),
    }
    for step, (command, call) in steps.items():
        both(f"{name}, {step}", folder, [step, *command], call)
    out.unlink()
    page = ["report", labelled, "-o", Path(folder, "page.html"), "--no-cache", *flags]
    report(f"{name}, report", seconds=timed([*LIKEWISE, *page])["seconds"])
    likewise.label(read_rows(table)[:300], save=model, **given)
    both(f"{name}, predict", folder, ["predict", model, table, "-o", out], lambda: likewise.load(model).label(table))


def methods(folder: str, rows: list[dict], names: list[str]) -> None:
    table = [row | {"label": row["label"] if i < 30 else None} for i, row in enumerate(rows)]
    path, given = write_rows(Path(folder, "t.jsonl"), table), {"encoder": SMALL_ENCODER, "llm": TINY_LLM}
    for name in names:
        settings = REDUCED.get(name, [])
        command = ["label", path, "-o", Path(folder, "o.csv"), "--method", name, "--encoder", SMALL_ENCODER]
        command += ["--llm", TINY_LLM, "--no-cache", *(f"--set={one}" for one in settings)]
        figures, start = timed([*LIKEWISE, *command]), time.perf_counter()
        likewise.label(table, method=name, set=settings, no_cache=True, **given)
        report(name, seconds=figures["seconds"], python_seconds=time.perf_counter() - start)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", default="commands,methods")
    parser.add_argument("--methods", default=",".join(METHODS))
    parser.add_argument("--method-rows", type=int, default=100)
    parser.add_argument("--short", default="100,10000", help="numbers of rows")
    parser.add_argument("--long", default="100,1000", help="numbers of rows")
    given = parser.parse_args()
    real = read_rows(given.data / "massive-scenario/train.jsonl")
    likewise.label(real[:30] + [{"text": "warm up"}], encoder=SMALL_ENCODER)
    with tempfile.TemporaryDirectory() as folder:
        for count in map(int, given.short.split(",") if "commands" in given.parts else []):
            rows = [
                row | {"gold": row["label"]}
                for row in made_rows(real, count, count, len({one["label"] for one in real}), words=8)
            ]
            commands(f"{count} short", folder, rows)
        for count in map(int, given.long.split(",") if "commands" in given.parts else []):
            chance = random.Random(0)
            rows = [{"text": ". ".join(one["text"] for one in chance.sample(real, LONG_TEXTS))} for _ in range(count)]
            commands(f"{count} long", folder, [r | dict.fromkeys(["label", "gold"], i % 3) for i, r in enumerate(rows)])
        if "methods" in given.parts:
            methods(
                folder,
                [row for row in real if row["label"] in TOPICS][: given.method_rows],
                given.methods.split(","),
            )


if __name__ == "__main__":
    main()
