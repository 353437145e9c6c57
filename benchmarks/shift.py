"""Domain shift: each task's targets, labelled from its source alone. An interrupted run resumes."""

import json
import random
from pathlib import Path

import likewise
from benchmarks.protocol import SMALL_LLM, arguments, read_rows
from likewise.cli.compare import print_results

LABELS = {
    "sentiment": ["negative", "positive", "neutral"],
    "toxicity": ["benign", "toxic"],
    "nli": ["entailment", "neutral", "contradiction"],
    "ner": ["organization", "person", "location"],
}


def skewed(path: Path, label: str, rows: int, folder: Path) -> Path:
    """A copy of a target in which nine rows in ten have this label."""
    every = read_rows(path)
    chosen = [row for row in every if row["label"] == label][: rows * 9 // 10]
    chosen += [row for row in every if row["label"] != label][: len(chosen) // 9]
    random.Random(0).shuffle(chosen)
    copy = folder / f"{path.stem}-{label}.jsonl"
    copy.write_text("".join(json.dumps(row) + "\n" for row in chosen))
    return copy


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=LABELS)
    parser.add_argument("--methods", default="auto,labeller,zero-shot,lpl:full_last_round=false")
    parser.add_argument("--targets", default="*", help="a pattern for their names")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--skew", action="store_true", help="resample each target to 90%% of each label in turn")
    parser.add_argument("--llm", default=SMALL_LLM)
    parser.add_argument("--output", type=Path, default=Path("build/shift"))
    given = parser.parse_args()
    folder, labels = given.data / given.task, LABELS[given.task]
    targets = sorted(folder.glob(f"target-{given.targets}.jsonl"))
    given.output.mkdir(parents=True, exist_ok=True)
    if given.skew:
        targets = [skewed(target, label, given.rows, given.output) for target in targets for label in labels]
    options = {"source": next(folder.glob("source-*")), "labels": labels, "entities": given.task == "ner"}
    tables = {target.stem.removeprefix("target-"): target for target in targets}
    print_results(
        likewise.compare(
            tables, given.methods, rows=given.rows, llm=given.llm, output=given.output, progress=True, **options
        )
    )


if __name__ == "__main__":
    main()
