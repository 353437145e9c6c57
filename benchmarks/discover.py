"""`discover` then `label`, against the true classes; missing labels; --about; and `pick --for`."""

import json
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import likewise
from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import SMALL_ENCODER, arguments, read_rows, report
from benchmarks.scale import made_rows

COMPANIES = ["Barclays", "Monzo", "Santander", "Revolut", "Wells Fargo", "Citibank"]
MENTIONS = ["@{handle}Help {text}", "{name}, {text}", "Hello {name} team. {text} @{handle}", "{text} thanks {lower}"]


def clustering_accuracy(found: list, truth: list) -> float:
    """The share of rows that are right under the best one-to-one match of groups to classes."""
    counts = contingency_matrix(truth, found)
    return 100 * float(counts[linear_sum_assignment(-counts)].sum()) / len(truth)


def grouped(rows: list[dict], encoder: str | None, **options) -> dict:
    texts, start = [row["text"] for row in rows], time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        found = likewise.discover(texts, output=Path(folder, "labels.csv"), encoder=encoder, **options)
        seconds = time.perf_counter() - start
        predicted = likewise.label(texts, labels=Path(folder, "labels.csv"), encoder=encoder, llm="none").predicted
    accuracy = clustering_accuracy(predicted, [row["label"] for row in rows])
    return {"labels": len(found), "accuracy": accuracy, "seconds": seconds}


def accuracy(name: str, rows: list[dict], encoder: str | None) -> None:
    report(f"{name} with -n", **grouped(rows, encoder, n=len({row["label"] for row in rows})))
    report(f"{name} without -n", **grouped(rows, encoder))


def missing(name: str, rows: list[dict], encoder: str | None) -> None:
    """Five examples of each class, but none of a tenth of them. A proposal is right if most of its examples are."""
    classes = sorted({row["label"] for row in rows})
    hidden, seen, table = set(random.Random(0).sample(classes, len(classes) // 10)), Counter(), []
    for row in random.Random(0).sample(rows, len(rows)):
        seen[row["label"]] += 1
        table.append({**row, "label": None if row["label"] in hidden or seen[row["label"]] > 5 else row["label"]})
    truth = {" ".join(row["text"].split()): row["label"] for row in rows}
    found = likewise.discover([{"text": row["text"], "label": row["label"]} for row in table], encoder=encoder)
    commonest = [Counter(map(truth.get, one["examples"])).most_common(1)[0][0] for one in found]
    figures = {"proposed": len(found), "right": sum(one in hidden for one in commonest)}
    report(f"{name} missing", hidden=len(hidden), noticed=len(hidden & set(commonest)), **figures)


def about(name: str, rows: list[dict], encoder: str | None) -> None:
    """Ten classes, with a company's name or handle put into each text at random."""
    chance, posts = random.Random(0), []
    classes = chance.sample(sorted({row["label"] for row in rows}), 10)
    for row in (row for row in rows if row["label"] in classes):
        company = chance.choice(COMPANIES)
        names = {"name": company, "handle": company.replace(" ", ""), "lower": company.lower()}
        posts.append({**row, "text": chance.choice(MENTIONS).format(text=row["text"], **names), "company": company})
    report(f"{name} with names", **grouped(posts, encoder, n=10))
    report(f"{name} about the complaint", **grouped(posts, encoder, n=10, about="the complaint"))
    by_company = [{**post, "label": post["company"]} for post in posts]
    report(f"{name} about the company", **grouped(by_company, encoder, n=len(COMPANIES), about="the company"))


def search(name: str, rows: list[dict], encoder: str | None) -> None:
    """Each of five labels is on 1% of the rows, and five more of its rows are the only examples."""
    chance, lifts = random.Random(0), []
    plentiful = sorted(label for label, count in Counter(row["label"] for row in rows).items() if count >= 20)
    for label in chance.sample(plentiful, 5):
        has, others = ([row["text"] for row in rows if (row["label"] == label) == same] for same in (True, False))
        count = min(len(has) - 5, len(others) // 99)
        has = chance.sample(has, 5 + count)
        texts, examples = has[5:] + chance.sample(others, 99 * count), dict.fromkeys(has[:5], label)
        sheet = likewise.pick(texts, count, for_=label, examples=examples, encoder=encoder)
        lifts.append(round(100 * sum(row < count for row in sheet.rows) / count, 1))
    report(f"{name} pick --for", times_chance=float(np.mean(lifts)), each=lifts)


def against_bertopic(name: str, rows: list[dict], python: str | None) -> None:
    """Whole processes with the small encoder and an empty cache. BERTopic's outliers go to their nearest topics."""
    truth = [row["label"] for row in rows]
    for count in ([str(len(set(truth)))], []):
        with tempfile.TemporaryDirectory() as folder:
            table, listed, topics = (Path(folder, file) for file in ("table.jsonl", "labels.csv", "topics.json"))
            write_rows(table, ({"text": row["text"]} for row in rows))
            flags = ["-o", listed, "--encoder", SMALL_ENCODER, *(["-n", *count] if count else [])]
            ours = timed([*LIKEWISE, "discover", table, *flags], LIKEWISE_CACHE_DIR=folder)
            predicted = likewise.label(table, labels=listed, encoder=SMALL_ENCODER, llm="none").predicted
            runs = [("likewise", predicted, ours)]
            if python:
                script = Path(__file__).with_name("bertopic_script.py")
                theirs = timed([python, script, table, SMALL_ENCODER, topics, *count])
                runs.append(("BERTopic", json.loads(topics.read_text())["placed"], theirs))
        for method, found, figures in runs:
            title = f"{name} {method} {'with' if count else 'without'} -n"
            report(title, labels=len(set(found)), accuracy=clustering_accuracy(found, truth), **figures)


def scale(real: list[dict], sizes: list[int]) -> None:
    """Whole processes, a small encoder, an empty cache."""
    for rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_rows(
                table := Path(folder, "table.jsonl"), made_rows(real, rows, 0, len({row["label"] for row in real}))
            )
            commands = {"discover": [], "pick": ["--for", "weather", "--labels", "weather", "-n", "300"]}
            for name, flags in commands.items():
                command = [
                    *LIKEWISE,
                    name,
                    table,
                    *flags,
                    "-o",
                    Path(folder, f"{name}.csv"),
                    "--encoder",
                    SMALL_ENCODER,
                ]
                report(name, rows=rows, **timed(command, LIKEWISE_CACHE_DIR=str(Path(folder, name))))


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, missing, about, search)}
    parser = arguments(__doc__)
    parser.add_argument("--sets", default="banking77,clinc150,massive-intent,reddit")
    parser.add_argument("--parts", default=",".join(parts), help="and scale, bertopic")
    parser.add_argument("--python", help="of an environment that has BERTopic")
    parser.add_argument("--encoder")
    parser.add_argument("--tune", type=int, metavar="ROWS", help="use the first train rows in place of the test rows")
    parser.add_argument("--rows", default="100000,1000000", help="for scale")
    given = parser.parse_args()
    for part in given.parts.split(","):
        if part == "scale":
            scale(read_rows(given.data / "clinc150/train.jsonl"), list(map(int, given.rows.split(","))))
        for name in given.sets.split(",") if part != "scale" else []:
            rows = read_rows(given.data / name / ("train.jsonl" if given.tune else "test.jsonl"))
            if part == "bertopic":
                against_bertopic(name, rows[: given.tune], given.python)
            else:
                parts[part](name, rows[: given.tune], given.encoder)


if __name__ == "__main__":
    main()
