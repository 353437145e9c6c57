"""Several labels a row: `--multi` beside balanced one-vs-rest logistic regression on the same vectors."""

import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

import likewise
from benchmarks.heads import vectors
from benchmarks.protocol import arguments, read_rows, report
from likewise.targets import metrics

EXAMPLES = {"nlupp-banking": 200, "nlupp-hotels": 100, "semeval16-restaurants": 150, "goemotions": 400, "reuters": 200}


def matrix(rows: list[list[str]], labels: list[str]) -> np.ndarray:
    return np.array([[label in row for label in labels] for row in rows])


def f1s(truth: np.ndarray, said: np.ndarray) -> dict[str, float]:
    seen = (truth | said).any(0)
    return {f"{kind}_f1": 100 * f1_score(truth[:, seen], said[:, seen], average=kind) for kind in ("micro", "macro")}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default=",".join(EXAMPLES))
    parser.add_argument("--tune", action="store_true", help="score the next train rows in place of the test rows")
    parser.add_argument("--names-only", action="store_true")
    given = parser.parse_args()
    for name in given.sets.split(","):
        train, test = (read_rows(given.data / f"multi-label/{name}/{part}.jsonl") for part in ("train", "test"))
        labels, examples = sorted({label for row in train + test for label in row["labels"]}), train[: EXAMPLES[name]]
        test = train[len(examples) : len(examples) + 800] if given.tune else test
        truth, texts = matrix([row["labels"] for row in test], labels), [row["text"] for row in test]
        table = [{"text": row["text"], "label": row["labels"]} for row in examples if not given.names_only]
        start = time.perf_counter()
        result = likewise.label(table + [{"text": text} for text in texts], multi=True, labels=labels, llm="none")
        said, chances = matrix(result.predicted[len(table) :], labels), result.probabilities[len(table) :]
        sure, likely = [row["confidence"] for row in result.table[len(table) :]], chances > 0.05
        errors = {
            "set_calibration": metrics.calibration_error(sure, (said == truth).all(1)),
            "label_calibration": metrics.calibration_error(chances[likely], truth[likely]),
        }
        report(name, **f1s(truth, said), **errors, seconds=time.perf_counter() - start)
        peer = OneVsRestClassifier(LogisticRegression(C=100, class_weight="balanced", max_iter=1000))
        peer.fit(vectors([row["text"] for row in examples]), matrix([row["labels"] for row in examples], labels))
        report(f"{name}, one-vs-rest", **f1s(truth, peer.predict(vectors(texts)) > 0))


if __name__ == "__main__":
    main()
