"""Labels that do not follow topic, with no LLM: from names, from 100 examples and from a source."""

import warnings
from pathlib import Path
from statistics import mean

from sklearn.linear_model import LogisticRegression

import likewise
from benchmarks.protocol import arguments, read_rows, report, score
from likewise.backends import Backends
from likewise.job.language import is_english
from likewise.options import ModelOptions

TARGETS = {"dynasent": "sentiment", "semeval": "sentiment", "sst": "sentiment", "toxigen": "toxicity"}
SETS = [
    *TARGETS,
    *("tweet-emotion", "tweet-irony", "counterfactual-en", "app-review-kind", "germeval18-de"),
    *("issue-type", "bbc-news"),
]
EXAMPLES, TEST_ROWS = 100, 400


def rows_of(data: Path, name: str) -> tuple[list[dict], list[dict]]:
    """Train and test rows. Of a target file, rows 101 to 500 are the test rows; with no examples, rows 1 to 500."""
    if name in TARGETS:
        rows = read_rows(data / TARGETS[name] / f"target-{name}.jsonl")
        return rows[:EXAMPLES] + rows[EXAMPLES + TEST_ROWS :], rows[EXAMPLES : EXAMPLES + TEST_ROWS]
    folder = next(data.glob(f"*/{name}"))
    return read_rows(folder / "train.jsonl"), read_rows(folder / "test.jsonl")[:TEST_ROWS]


def labelled(examples: list[dict], test: list[dict], **options: object) -> dict[str, float]:
    table = [{"text": row["text"], "label": row["label"]} for row in examples] + [{"text": row["text"]} for row in test]
    result = likewise.label(table, llm="none", **options)
    has_read = any(str(role).startswith("MoritzLaurer/") for role in result.stats)
    return score(result.table[len(examples) :], test) | {"reader": float(has_read)}


def plain(examples: list[dict], test: list[dict]) -> float:
    """The plain script's logistic regression. Its vectors are likewise's, so that no text is encoded twice."""
    texts, backends = [row["text"].strip() for row in examples + test], Backends(ModelOptions())
    backends.english = is_english(texts, backends.cache)
    vectors = backends.encoder.encode(texts).vectors
    head = LogisticRegression(C=100, max_iter=1000).fit(vectors[: len(examples)], [row["label"] for row in examples])
    return 100 * head.score(vectors[len(examples) :], [row["label"] for row in test])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--parts", default="names,examples,source")
    parser.add_argument("--draws", type=int, default=3, help="each takes the next 100 train rows as its examples")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in given.sets.split(","):
        train, test = rows_of(given.data, name)
        labels = sorted({row["label"] for row in train})
        without_examples = train[:EXAMPLES] + test if name in TARGETS else test
        if "names" in given.parts:
            report(f"{name}, names", **labelled([], without_examples, labels=labels))
        if "examples" in given.parts:
            draws = [train[draw * EXAMPLES :][:EXAMPLES] for draw in range(given.draws)]
            runs = [labelled(some, test, labels=labels) | {"plain": plain(some, test)} for some in draws]
            means = {key: mean(run[key] for run in runs) for key in runs[0]}
            report(f"{name}, {EXAMPLES} examples", **means, draws=[run["accuracy"] for run in runs])
        if "source" in given.parts and name in TARGETS:
            source = next((given.data / TARGETS[name]).glob("source-*"))
            for order in (labels, labels[::-1]):
                figures = labelled([], without_examples, labels=order, source=source)
                report(f"{name}, source, {'/'.join(order)}", **figures)


if __name__ == "__main__":
    main()
