"""Flip a tenth of the labels, and count the flipped rows among as many suspects. Whole processes, an empty cache."""

import json
import resource
import tempfile
from pathlib import Path

import numpy as np

import likewise
from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import SMALL_ENCODER, arguments, read_rows, report
from likewise.backends import Backends
from likewise.options import ModelOptions

ROWS = 3000


def flipped(rows: list[dict], kind: str, encoder: str) -> tuple[list[dict], set[int]]:
    """The nearest class is the one whose mean vector is closest."""
    names, labels = np.unique([row["label"] for row in rows], return_inverse=True)
    random = np.random.default_rng(0)
    wrong = random.permutation(len(rows))[: len(rows) // 10]
    if kind == "random":
        labels[wrong] = (labels[wrong] + random.integers(1, len(names), len(wrong))) % len(names)
    else:
        vectors = Backends(ModelOptions(encoder=encoder)).encoder.encode([row["text"] for row in rows]).vectors
        centres = np.array([vectors[labels == label].mean(0) for label in range(len(names))])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        labels[wrong] = (centres @ centres.T - 9 * np.eye(len(names))).argmax(1)[labels[wrong]]
    table = [{"id": i, "text": row["text"], "label": str(names[labels[i]])} for i, row in enumerate(rows)]
    return table, set(wrong.tolist())


def seconds(command: list, **variables: str) -> dict[str, float]:
    """Processor time is the steadier figure on a busy machine."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    figures = timed(command, **variables)
    return figures | {"processor_seconds": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default="banking77,clinc150,massive-intent")
    parser.add_argument("--encoder", default=SMALL_ENCODER)
    parser.add_argument("--cleanlab", help="a Python that has cleanlab and sentence-transformers")
    given = parser.parse_args()
    for name in given.sets.split(","):
        rows = read_rows(given.data / name / "test.jsonl")[:ROWS]
        with tempfile.TemporaryDirectory() as folder:
            file, ranks, vectors = (Path(folder, one) for one in ("table.jsonl", "ranks.json", "vectors.npy"))
            peer = [given.cleanlab, Path(__file__).with_name("cleanlab_script.py"), file, ranks, given.encoder, vectors]
            for kind in ("random", "nearest"):
                table, wrong = flipped(rows, kind, given.encoder)
                write_rows(file, table)
                sheet = likewise.check(table, len(wrong), encoder=given.encoder)
                found = len(wrong.intersection(sheet.rows))
                report(f"{name} {kind} check", flipped=len(wrong), found=found, estimated=sheet.estimated_wrong)
                if kind == "random":
                    ours = [*LIKEWISE, "check", file, "-o", Path(folder, "sheet.csv"), "--encoder", given.encoder]
                    report(f"{name} check", **seconds(ours, LIKEWISE_CACHE_DIR=str(Path(folder, "cache"))))
                    if given.cleanlab:
                        report(f"{name} cleanlab", **seconds([*peer, "10"]))
                if given.cleanlab:
                    timed([*peer, "1", "10", "100"])
                    rankings = json.loads(ranks.read_text()).items()
                    best = max((len(wrong.intersection(order[: len(wrong)])), score) for score, order in rankings)
                    report(f"{name} {kind} cleanlab", found=best[0], best_score=best[1])


if __name__ == "__main__":
    main()
