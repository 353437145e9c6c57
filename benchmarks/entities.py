"""Entity F1 from names alone, and as examples are added."""

import time
from pathlib import Path

import likewise
from benchmarks.protocol import arguments, read_rows, report
from likewise.targets.metrics import calibration_error
from likewise.targets.spans import entity_figures

SETS = ["bc5cdr", "music", "conll2003", "wnut17", "ener"]
REPORTED_ROWS = 500  # of a target file; its examples come from the rest


def train_and_test(data: Path, name: str) -> tuple[list[dict], list[dict]]:
    if (folder := data / "own-entities" / name).is_dir():
        return read_rows(folder / "train.jsonl"), read_rows(folder / "test.jsonl")
    rows = read_rows(data / "ner" / f"target-{name}.jsonl")
    return rows[REPORTED_ROWS:], rows[:REPORTED_ROWS]


def spans_of(cell: list[dict]) -> set[tuple]:
    return {(span["start"], span["end"], span["type"]) for span in cell}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--examples", default="0,5,15,50,200")
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--source", action="store_true", help="add the CrossNER source")
    parser.add_argument("--method", default="auto")
    given = parser.parse_args()
    options = {"entities": True, "llm": "none", "method": given.method}
    options["source"] = given.data / "ner/source-crossner.jsonl" if given.source else None
    for name in given.sets.split(","):
        train, test = train_and_test(given.data, name)
        labels = sorted({span["type"] for row in train for span in row["entities"]})
        texts, gold = zip(*((row["text"], spans_of(row["entities"])) for row in test[: given.rows]), strict=True)
        for count in map(int, given.examples.split(",")):
            began = time.process_time()
            result = likewise.label(list(texts), labels=labels, examples=train[:count] or None, **options)
            seconds, said = time.process_time() - began, list(map(spans_of, result.predicted))
            right = [one == spans for one, spans in zip(said, gold, strict=True)]
            error = calibration_error([row["confidence"] for row in result.table], right)
            f1 = 100 * entity_figures(said, gold, texts)["f1"]
            report(name, examples=count, f1=f1, calibration_error=error, cpu_seconds=seconds)


if __name__ == "__main__":
    main()
