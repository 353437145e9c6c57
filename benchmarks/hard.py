"""Tables as people really have them: skewed, tiny, long, about tone, or with wrong examples."""

import random
import statistics
from pathlib import Path

import likewise
from benchmarks import heads
from benchmarks.protocol import Split, arguments, read_rows, report

LONG_WORDS, LONG_TEXTS = 250, 240
TEST_ROWS, EXAMPLES = 500, 100  # of a target
DRAWS, TINY_DRAWS = 3, 10


def zipf(folder: Path, draw: int) -> Split:
    """The class of rank r keeps 1/r of its rows, and at least three."""
    whole = Split.of(folder, draw)
    labels = random.Random(draw).sample(whole.labels, len(whole.labels))

    def thinned(rows):
        groups = [[row for row in rows if row["label"] == label] for label in labels]
        kept = [row for rank, group in enumerate(groups, 1) for row in group[: max(3, len(group) // rank)]]
        return random.Random(draw).sample(kept, len(kept))

    train = thinned(whole.train)
    return Split(train, thinned(whole.test), len(train) // 3)


def tiny(folder: Path, draw: int) -> Split:
    """Fifty rows of five classes, with two examples of each."""
    whole = Split.of(folder, draw)
    labels = random.Random(draw).sample(whole.labels, 5)

    def first(rows, count):
        return [row for label in labels for row in [row for row in rows if row["label"] == label][:count]]

    return Split(first(whole.train, 2), first(whole.test, 8), 10)


def own_examples(path: Path, draw: int) -> Split:
    """A target's first rows, with examples from its later ones."""
    rows = read_rows(path)
    return Split(random.Random(draw).sample(rows[TEST_ROWS:], EXAMPLES), rows[:TEST_ROWS], EXAMPLES)


def long_texts(path: Path, draw: int) -> Split:
    """Each text is reviews of one label, joined until it has some hundreds of words. A quarter are examples."""
    texts, growing = [], {}
    for row in read_rows(path):
        growing[row["label"]] = f"{growing.get(row['label'], '')} {row['text']}"
        if len(growing[row["label"]].split()) >= LONG_WORDS:
            texts.append({"text": growing.pop(row["label"]), "label": row["label"]})
    rows, kept = random.Random(draw).sample(texts[:LONG_TEXTS], LONG_TEXTS), LONG_TEXTS // 4
    return Split(rows[:kept], rows[kept:], kept)


def mislabelled(split: Split, draw: int) -> Split:
    chance, train = random.Random(draw), list(split.train)
    for i in chance.sample(range(split.kept), split.kept // 10):
        train[i] = train[i] | {"label": chance.choice([label for label in split.labels if label != train[i]["label"]])}
    return Split(train, split.test, split.kept)


def auto(split: Split) -> dict[str, float]:
    return split.score(likewise.label(split.table, labels=split.labels).table)


def compare(name: str, splits: list[Split], figure: str, baseline) -> None:
    means = {way.__name__: statistics.mean(way(split)[figure] for split in splits) for way in (auto, baseline)}
    report(f"{name}, {figure}", **means)


def main() -> None:
    data, draws = arguments(__doc__).parse_args().data, range(DRAWS)
    for name in ("banking77", "clinc150"):
        compare(f"{name}, Zipf", [zipf(data / name, draw) for draw in draws], "macro_f1", heads.ridge)
        compare(f"{name}, 50 rows", [tiny(data / name, draw) for draw in range(TINY_DRAWS)], "accuracy", heads.plain)
        clean = [Split.of(data / name, draw) for draw in draws]
        wrong = [mislabelled(split, draw) for draw, split in enumerate(clean)]
        compare(f"{name}, a tenth mislabelled", wrong, "accuracy", heads.plain)
    reviews = data / "sentiment/source-amazon.jsonl"
    compare("long reviews", [long_texts(reviews, draw) for draw in draws], "accuracy", heads.plain)
    for path in sorted([*data.glob("sentiment/target-*"), *data.glob("toxicity/target-*")]):
        compare(path.stem, [own_examples(path, draw) for draw in draws], "accuracy", heads.plain)


if __name__ == "__main__":
    main()
