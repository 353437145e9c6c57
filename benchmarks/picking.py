"""Picked examples beside random ones; --other on out-of-scope rows; and a saved model on rows that it never saw."""

import random
import statistics
import tempfile
import time

import likewise
from benchmarks.protocol import SMALL_TRAIN, Split, arguments, read_rows, report

TIMED_ROWS, DRAWS = 50, 3


def picked(split: Split, count: int, rounds: int) -> Split:
    """Picks are made among train rows only."""
    rows: list[int] = []
    for done in range(1, rounds + 1):
        known = set(rows)
        table = [
            {"text": row["text"], "label": row["label"] if i in known else None} for i, row in enumerate(split.train)
        ]
        rows += likewise.pick(table, count * done // rounds - len(rows), labels=split.labels).rows
    return split.labelling(rows)


def scored(split: Split) -> dict[str, float]:
    return split.score(likewise.label(split.table, labels=split.labels).table)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default="banking77,clinc150")
    parser.add_argument("--parts", default="random,once,half,rounds,saved,other")
    given = parser.parse_args()
    parts = given.parts.split(",")
    for name in given.sets.split(","):
        split = Split.of(given.data / name)
        if len(split.train) < SMALL_TRAIN:
            split = Split(split.train, split.test, len(split.train) // 4)
        plans = {"once": (split.kept, 1), "half": (split.kept // 2, 1), "rounds": (split.kept, 5)}
        if "random" in parts:
            report(f"{name}, {split.kept} random", **scored(split))
        for count, rounds in (plans[part] for part in parts if part in plans):
            report(f"{name}, {count} picked in {rounds}", **scored(picked(split, count, rounds)))
        if "saved" in parts:
            saved_model(name, split)
    if "other" in parts:
        out_of_scope(given.data / "clinc150")


def saved_model(name: str, split: Split) -> None:
    with tempfile.TemporaryDirectory() as folder:
        likewise.label(split.table[: len(split.train)], labels=split.labels, save=folder)
        figures = split.score(likewise.load(folder, no_cache=False).label([row["text"] for row in split.test]).table)
        model, timings = likewise.load(folder), []
    for row in random.Random(0).sample(split.test, TIMED_ROWS):
        start = time.perf_counter()
        model.predict([row["text"]])
        timings.append(1000 * (time.perf_counter() - start))
    report(f"{name}, saved model", **figures, agreement=model.agreement, milliseconds=statistics.median(timings))


def out_of_scope(folder) -> None:
    strangers = [row["text"] for row in read_rows(folder / "oos-test.jsonl")]
    for draw in range(DRAWS):
        whole = Split.of(folder, draw)
        split = whole.short(len(whole.test))
        table = [*({"text": text} for text in strangers), *split.table]
        before, after = (likewise.label(table, labels=whole.labels, other=other) for other in (None, "other"))
        cost = split.score(before.table)["accuracy"] - split.score(after.table)["accuracy"]
        report(
            f"--other, draw {draw}", found=after.predicted[: len(strangers)].count("other") / len(strangers), cost=cost
        )


if __name__ == "__main__":
    main()
