"""Several labels a row: `--multi` beside balanced one-vs-rest logistic regression on the same vectors."""

import random
import secrets
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

import likewise
from benchmarks.heads import vectors
from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import SMALL_ENCODER, arguments, read_rows, report
from benchmarks.replay import replaying
from likewise.runtime.hub import find_model
from likewise.targets import metrics

EXAMPLES = {"nlupp-banking": 200, "nlupp-hotels": 100, "semeval16-restaurants": 150, "goemotions": 400, "reuters": 200}
SCALE_LABELS, SCALE_ROWS, SCALE_EXAMPLES = 1000, 100_000, 3000


def matrix(rows: list[list[str]], labels: list[str]) -> np.ndarray:
    return np.array([[label in row for label in labels] for row in rows])


def f1s(truth: np.ndarray, said: np.ndarray) -> dict[str, float]:
    seen = (truth | said).any(0)
    return {f"{kind}_f1": 100 * f1_score(truth[:, seen], said[:, seen], average=kind) for kind in ("micro", "macro")}


def read_set(data: Path, name: str) -> tuple[list[dict], list[dict], list[str]]:
    train, test = (read_rows(data / f"multi-label/{name}/{part}.jsonl") for part in ("train", "test"))
    return train, test, sorted({label for row in train + test for label in row["labels"]})


def table_of(examples: list[dict], others: list[dict]) -> list[dict]:
    return [{"text": row["text"], "label": row["labels"]} for row in examples] + [{"text": r["text"]} for r in others]


def measure(examples: list[dict], test: list[dict], labels: list[str], **options) -> dict[str, float]:
    result = likewise.label(table_of(examples, test), multi=True, labels=labels, **options)
    truth, said = matrix([row["labels"] for row in test], labels), matrix(result.predicted[len(examples) :], labels)
    sure, chances = [row["confidence"] for row in result.table[len(examples) :]], result.probabilities[len(examples) :]
    return f1s(truth, said) | {
        "set_calibration": metrics.calibration_error(sure, (said == truth).all(1)),
        "label_calibration": metrics.calibration_error(chances[chances > 0.05], truth[chances > 0.05]),
    }


def accuracy(data: Path, name: str, tune: bool) -> None:
    train, test, labels = read_set(data, name)
    examples = train[: EXAMPLES[name]]
    test = train[len(examples) : len(examples) + 800] if tune else test
    report(name, **measure(examples, test, labels, llm="none"))
    report(f"{name}, names alone", **measure([], test, labels, llm="none"))
    peer = OneVsRestClassifier(LogisticRegression(C=100, class_weight="balanced", max_iter=1000))
    peer.fit(vectors([row["text"] for row in examples]), matrix([row["labels"] for row in examples], labels))
    said = peer.predict(vectors([row["text"] for row in test])) > 0
    report(f"{name}, one-vs-rest", **f1s(matrix([row["labels"] for row in test], labels), said))


def served(data: Path) -> None:
    rows, labels = read_rows(data / "answered/nlupp-banking.jsonl"), read_set(data, "nlupp-banking")[2]
    examples, test = ([row for row in rows if row["example"] is side] for side in (True, False))
    report("the model alone", **f1s(*(matrix([row[key] for row in test], labels) for key in ("labels", "answer"))))
    with replaying(rows) as server:
        figures = measure(examples, test, labels, llm=secrets.token_hex(4), base_url=server.url, context=32000)
    report("auto", **figures, tokens_a_row=sum(bill["total_tokens"] for bill in server.bills) / len(test))


def speed(data: Path, folder: Path, setfit: str | None) -> None:
    """Whole processes with the small encoder: against one label a row, and against SetFit's one-vs-rest mode."""
    train, test, labels = read_set(data, "nlupp-banking")
    examples = train[: EXAMPLES["nlupp-banking"]]
    rows, encoder = table_of(examples, test), find_model(SMALL_ENCODER).folder
    single = [row | {"label": (row.get("label") or [None])[0]} for row in rows]
    table, output = write_rows(folder / "table.jsonl", rows), folder / "labelled.jsonl"
    command = [*LIKEWISE, "label", "-o", output, "--labels", ",".join(labels), "--encoder", encoder, "--no-cache"]

    def scores() -> dict[str, float]:
        said = [row["predicted"] for row in read_rows(output)[len(examples) :]]
        return f1s(matrix([row["labels"] for row in test], labels), matrix(said, labels))

    report("one label a row", **timed([*command, write_rows(folder / "single.jsonl", single)]))
    report("--multi", **timed([*command, table, "--multi"]), **scores())
    if setfit:
        script = Path(__file__).with_name("setfit_script.py")
        report("SetFit", **timed([setfit, "-P", script, table, output, encoder], HF_HUB_OFFLINE="1"), **scores())


def scale(folder: Path) -> None:
    """Many labels on many made-up rows."""
    chance, names = random.Random(0), [f"topic {number}" for number in range(SCALE_LABELS)]
    sets = [chance.sample(names, 2) for _ in range(SCALE_ROWS)]
    rows = [{"text": f"{' '.join(s)} {i}", "label": s if i < SCALE_EXAMPLES else None} for i, s in enumerate(sets)]
    options = ["--multi", "--encoder", SMALL_ENCODER, "-o", folder / "labelled.parquet"]
    table = write_rows(folder / "large.jsonl", rows)
    report(f"{SCALE_LABELS:,} labels", **timed([*LIKEWISE, "label", table, *options]))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default=",".join(EXAMPLES))
    parser.add_argument("--parts", default="accuracy,served,speed,scale")
    parser.add_argument("--tune", action="store_true", help="score the next train rows in place of the test rows")
    parser.add_argument("--setfit", help="the interpreter of an environment that has SetFit")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "accuracy": lambda: [accuracy(given.data, name, given.tune) for name in given.sets.split(",")],
            "served": lambda: served(given.data),
            "speed": lambda: speed(given.data, Path(folder), given.setfit),
            "scale": lambda: scale(Path(folder)),
        }
        for part in given.parts.split(","):
            parts[part]()


if __name__ == "__main__":
    main()
