"""How time and memory grow with rows, examples and classes. Whole processes, a small encoder, an empty cache."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import SMALL_ENCODER, arguments, read_rows, report

SEEDS = 750, 150  # examples and classes, where rows grow
EXAMPLES, MORE_ROWS = [(12_500, 150), (50_000, 150), (50_000, 1000)], 5000


def made_rows(real: list[dict], rows: int, examples: int, classes: int, words: int = 4) -> Iterator[dict]:
    """Distinct texts: the end of a real one, after two words at random. The first word splits classes further."""
    chance, seen = random.Random(0), set()
    names = sorted({row["label"] for row in real})
    vocabulary = sorted({word for row in real for word in row["text"].split() if word.isalpha()})
    by_label = [[row["text"].split()[-words:] for row in real if row["label"] == name] for name in names]
    while len(seen) < rows:
        part, label = divmod(len(seen) % classes, len(names))
        text = " ".join([vocabulary[100 * part], chance.choice(vocabulary), *chance.choice(by_label[label])])
        if text not in seen:
            seen.add(text)
            yield {"text": text, "label": f"{names[label]} {part}" if len(seen) <= examples else None}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--parts", default="rows,examples,ray")
    parser.add_argument("--rows", default="100000,1000000")
    given = parser.parse_args()
    real, sizes = read_rows(given.data / "clinc150/train.jsonl"), list(map(int, given.rows.split(",")))

    def run(name: str, rows: int, *command) -> None:
        with tempfile.TemporaryDirectory() as cache:
            figures = timed([*LIKEWISE, *command, "--encoder", SMALL_ENCODER], LIKEWISE_CACHE_DIR=cache)
        report(name, rows=rows, **figures, milliseconds_per_row=1000 * figures["seconds"] / rows)

    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "table.jsonl"), Path(folder, "labelled.parquet")
        for rows in sizes if "rows" in given.parts else []:
            write_rows(table, made_rows(real, rows, *SEEDS))
            run("label", rows, "label", table, "-o", output)
            run("pick", rows, "pick", table, "-n", "300", "-o", Path(folder, "picked.csv"), "--force")
            run("report", rows, "report", output, "-o", Path(folder, "report.html"))
        for examples, classes in EXAMPLES if "examples" in given.parts else []:
            write_rows(table, made_rows(real, examples + MORE_ROWS, examples, classes))
            run(f"{examples} examples, {classes} classes", examples + MORE_ROWS, "label", table, "-o", output)
        if "ray" in given.parts:
            import pyarrow
            from pyarrow import parquet

            table = table.with_suffix(".parquet")
            parquet.write_table(pyarrow.Table.from_pylist(list(made_rows(real, sizes[0], *SEEDS))), table)
            answers = []
            for name, flags in (("--ray", ["--ray"]), ("one process", [])):
                run(name, sizes[0], "label", table, "-o", output, *flags)
                answers.append(parquet.read_table(output)["predicted"].to_pylist())
            report("agreement", percent=100 * sum(a == b for a, b in zip(*answers, strict=True)) / sizes[0])


if __name__ == "__main__":
    main()
