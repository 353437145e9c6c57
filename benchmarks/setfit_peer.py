"""SetFit and `likewise label` side by side, as whole processes with the same examples and encoder."""

import tempfile
from pathlib import Path

from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import SMALL_ENCODER, Split, arguments, read_rows, report
from likewise.runtime.hub import find_model


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("python", nargs="?", help="of an environment that has SetFit; without it, only likewise runs")
    parser.add_argument("--sets", default="banking77,clinc150")
    given = parser.parse_args()
    encoder, script = find_model(SMALL_ENCODER).folder, Path(__file__).with_name("setfit_script.py")
    for name in given.sets.split(","):
        split = Split.of(given.data / name)
        with tempfile.TemporaryDirectory() as folder:
            table, output = write_rows(Path(folder, "table.jsonl"), split.table), Path(folder, "labelled.jsonl")
            options = ["--labels", ",".join(split.labels), "--encoder", encoder, "--no-cache"]
            ours = timed([*LIKEWISE, "label", table, "-o", output, *options])
            report(f"{name}, likewise", **ours, **split.score(read_rows(output)))
            if not given.python:
                continue
            theirs = timed([given.python, "-P", script, table, output, encoder], HF_HUB_OFFLINE="1")
            ratio = theirs["seconds"] / ours["seconds"]
            report(f"{name}, SetFit", **theirs, **split.score(read_rows(output)), ratio=ratio)


if __name__ == "__main__":
    main()
