"""Coverage and width of `shares` over simulated audits, and of the missed rows that `audit --for` measures."""

import csv
import random
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import likewise
from benchmarks.processes import LIKEWISE, timed, write_rows
from benchmarks.protocol import SMALL_ENCODER, arguments, read_rows, report

AUDIT_ROWS, EXAMPLES = 200, 100
GROUPS = {"a": 50, "b": 25, "c": 15, "d": 7, "e": 3}


def skewed_table(folder: Path, encoder: str) -> list[dict]:
    """The test rows, labelled. The k-th commonest class is thinned, and each class favours one group threefold."""
    rows, chance = read_rows(folder / "test.jsonl"), random.Random(0)
    names = [name for name, _ in Counter(row["label"] for row in rows).most_common()]
    table = []
    for row in rows:
        rank = names.index(row["label"])
        weights = [weight * (3 if rank % len(GROUPS) == i else 1) for i, weight in enumerate(GROUPS.values())]
        if chance.random() < 3 / (rank + 1):
            table.append({"text": row["text"], "gold": row["label"], "group": chance.choices([*GROUPS], weights)[0]})
    chance.shuffle(table)
    table = [row | {"label": row["gold"] if i < EXAMPLES else None} for i, row in enumerate(table)]
    return likewise.label(table, labels=names, encoder=encoder, llm="none", probabilities=True).table


def filled(table: list[dict], seed: int, label: str | None = None) -> list[dict]:
    return [row | {"label": row["gold"]} for row in likewise.audit(table, AUDIT_ROWS, seed=seed, for_=label).table]


def true_shares(table: list[dict]) -> dict[tuple, float]:
    counts = Counter((group, row["gold"]) for row in table for group in (None, row["group"]))
    sizes = Counter(group for row in table for group in (None, row["group"]))
    return {(group, label): counts[group, label] / sizes[group] for group in sizes for _, label in counts}


def coverage(name: str, table: list[dict], audits: int) -> None:
    """The audit alone has Wilson's interval."""
    truth, wilson, runs = true_shares(table), {}, {key: [] for key in true_shares(table)}
    for seed in range(audits):
        sheet = filled(table, seed)
        found = likewise.shares(table, audit=sheet, by="group")
        for one in found["overall"] + found["shares"]:
            key = one["group"], one["label"]
            seen = [row["gold"] == one["label"] for row in sheet if one["group"] in (None, row["group"])]
            if (counts := (sum(seen), len(seen))) not in wilson:
                wilson[counts] = np.ptp(binomtest(*counts).proportion_ci(method="wilson")) if seen else 1.0
            covers = one["low"] - 1e-9 <= truth[key] <= one["high"] + 1e-9
            runs[key].append((covers, one["high"] - one["low"], wilson[counts]))
    kinds = {
        "overall": lambda group, label: group is None,
        "overall, labels under 2%": lambda group, label: group is None and truth[None, label] < 0.02,
        "groups": lambda group, label: group is not None,
        "the two smallest groups": lambda group, label: group in list(GROUPS)[-2:],
    }
    for kind, belongs in kinds.items():
        if not (means := [np.mean(some, 0) for key, some in runs.items() if belongs(*key)]):
            continue
        covers, ours, alone = np.array(means).T
        figures = {"covers": covers.mean(), "least": covers.min(), "width_to_audit_alone": ours.sum() / alone.sum()}
        report(f"{name}: {kind}", shares=len(covers), **figures, widest=(ours / alone).max())


def missed(table: list[dict], audits: int) -> None:
    """For the label whose share is nearest to 2%."""
    truth = true_shares(table)
    label = min((label for group, label in truth if group is None), key=lambda label: abs(truth[None, label] - 0.02))
    true = sum(row["gold"] == label != row["predicted"] for row in table)
    runs = [likewise.evaluate(filled(table, seed, label), against=table) for seed in range(audits)]
    estimate, low, high = np.array([list(one["for"][label]["missed"].values()) for one in runs]).T
    figures = {"estimate": estimate.mean(), "low": low.mean(), "high": high.mean()}
    report("audit --for", label=label, missed=true, **figures, covers=np.mean((low <= true) & (true <= high)))


def scale(table: list[dict], rows: int, as_csv: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        many = (table[i % len(table)] | {"text": f"row {i}"} for i in range(rows))
        file, sheet = Path(folder, "table.csv" if as_csv else "table.jsonl"), Path(folder, "sheet.jsonl")
        if as_csv:
            with file.open("w", newline="") as opened:
                writer = csv.DictWriter(opened, list(table[0]))
                writer.writeheader()
                writer.writerows(many)
        else:
            write_rows(file, many)
        report("audit", rows=rows, **timed([*LIKEWISE, "audit", file, "-n", "200", "-o", sheet]))
        answers = write_rows(Path(folder, "filled.jsonl"), (row | {"label": row["gold"]} for row in read_rows(sheet)))
        report("shares", rows=rows, **timed([*LIKEWISE, "shares", file, "--audit", answers, "--by", "group"]))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--set", default="massive-scenario")
    parser.add_argument("--encoder", default=SMALL_ENCODER)
    parser.add_argument("--audits", type=int, default=200)
    parser.add_argument("--rows", help="time tables of these sizes instead, such as 100000,1000000")
    parser.add_argument("--csv", action="store_true", help="time CSV files, and not JSONL")
    given = parser.parse_args()
    warnings.simplefilter("ignore", likewise.Remark)
    table = skewed_table(given.data / given.set, given.encoder)
    if given.rows:
        for rows in given.rows.split(","):
            scale(table, int(rows), given.csv)
        return
    truth, counted = true_shares(table), Counter(row["predicted"] for row in table)
    errors = [
        (one["share"] - truth[None, one["label"]], counted[one["label"]] / len(table) - truth[None, one["label"]])
        for one in likewise.shares(table)["shares"]
    ]
    worst, accuracy = np.abs(errors).max(0), np.mean([row["predicted"] == row["gold"] for row in table[EXAMPLES:]])
    report("table", rows=len(table), accuracy=accuracy, worst_error=worst[0], worst_error_of_counting=worst[1])
    coverage("with p_ columns", table, given.audits)
    coverage("without", [{k: v for k, v in row.items() if not k.startswith("p_")} for row in table], given.audits)
    missed(table, given.audits)


if __name__ == "__main__":
    main()
