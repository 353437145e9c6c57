"""Whole processes side by side, each from an empty cache: `likewise label` and the plain script."""

import sys
import tempfile
from pathlib import Path

from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import Split, arguments, read_rows, report


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--set", default="banking77")
    given = parser.parse_args()
    whole = Split.of(given.data / given.set)
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "table.jsonl"), Path(folder, "labelled.jsonl")
        label = [*LIKEWISE, "label", table, "-o", output, "--labels", ",".join(whole.labels)]

        def run(name: str, split: Split, command: list, cache: str = "", **variables: str) -> float:
            write_rows(table, split.table)
            figures = timed(command, LIKEWISE_CACHE_DIR=str(Path(folder, cache or name)), **variables)
            report(name, **figures, **split.score(read_rows(output)))
            return figures["seconds"]

        for split in (Split(whole.train[:40], whole.test[:60], 40), whole):
            name = f"{len(split.table)} rows"
            first = run(name, split, label)
            plain = run("plain script", split, [sys.executable, "-m", "benchmarks.plain_script", table, output])
            report(f"{name}, against the plain script", ratio=plain / first)
        again = run("20 more labels", Split(whole.train, whole.test, whole.kept + 20), label, cache=name)
        report("again, against the first run", ratio=first / again)
        run("float32", whole, label, LIKEWISE_DTYPE="float32")
        report("--help", **timed([*LIKEWISE, "--help"]))
        report("wrong column", **timed([*label, "--text", "nothing"], status=2))


if __name__ == "__main__":
    main()
